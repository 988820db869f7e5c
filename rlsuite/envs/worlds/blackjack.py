"""Blackjack with a deck that never runs out: as a table, and as Gymnasium's Blackjack-v1."""

import bisect
import collections
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import blackjack

from rlsuite.arrays import Ints
from rlsuite.envs.description import SpaceLabels, WorldDescription
from rlsuite.envs.world import TableWorld
from rlsuite.jit import Struct, rule
from rlsuite.models.mdp import MDP
from rlsuite.settings import Gamma

_LABELS = SpaceLabels(("player_sum", "dealer_card", "usable_ace"), ("stick", "hit"), (0, 1))
_DECK = [*range(1, 11), 10, 10, 10]
# The functions in which Gymnasium keeps the rules.
_DEALING = ("draw_card", "draw_hand")
_SCORING = ("cmp", "usable_ace", "sum_hand", "is_bust", "score", "is_natural")
_PLAYER, _DEALER = 0, 1
_SUITS, _FACES = "CDHS", "JQK"
_NATURAL = 22  # a dealer's final hand; 0 is bust

# An observation: the player's sum, the dealer's card, and whether an ace counts 11. Where the
# rules favour a natural, it is a state of its own that looks like any other soft 21.
State = tuple
Counts = tuple[int, int]  # how many cards the player and the dealer hold


def _hit(total: int, soft: int, card: int) -> tuple[int, int]:
    hard = total - 10 * soft + card
    return (hard + 10, 1) if (soft or card == 1) and hard <= 11 else (hard, 0)


@functools.cache
def _dealer(total: int, soft: int, cards: int) -> dict[int, float]:
    """The probability of each final hand. Only whether `cards` is 1, 2 or more matters."""
    if total >= 17:
        return {0 if total > 21 else _NATURAL if (total, cards) == (21, 2) else total: 1.0}
    ends: dict[int, float] = collections.defaultdict(float)
    for card in _DECK:
        for end, probability in _dealer(*_hit(total, soft, card), min(cards + 1, 3)).items():
            ends[end] += probability / len(_DECK)
    return ends


@dataclasses.dataclass(frozen=True)
class Game:
    natural: bool
    sab: bool

    def state(self, hand: Sequence[int], shown: int) -> State:
        total = soft = 0
        for card in hand:
            total, soft = _hit(total, soft, card)
        is_favoured = sorted(hand) == [1, 10] and (self.natural or self.sab)
        return (total, shown, soft, *["natural"] * is_favoured)

    def start(self, rng: np.random.Generator) -> State:
        first, second, shown = (_DECK[rng.integers(len(_DECK))] for _ in range(3))
        return self.state([first, second], shown)

    def step(
        self, state: State, action: str, rng: np.random.Generator
    ) -> tuple[State, float, bool]:
        total, shown, soft, *is_natural = state
        if action == "hit":
            total, soft = _hit(total, soft, _DECK[rng.integers(len(_DECK))])
            return (state, -1, True) if total > 21 else ((total, shown, soft), 0, False)
        ends = _dealer(*_hit(0, 0, shown), 1)
        end = int(rng.choice(list(ends), p=list(ends.values())))
        reward = float(np.sign(total - min(end, 21)))
        if is_natural:
            reward = float(end != _NATURAL) if self.sab else 1.5 * reward
        return state, reward, True


class _Observation:
    space = gym.spaces.Tuple([gym.spaces.Discrete(n) for n in (32, 11, 2)])

    def __init__(self, states: Sequence[State]) -> None:
        self._states = states

    def __call__(self, s: int) -> State:
        return self._states[s][:3]


@functools.cache
def _model_of(game: Game) -> MDP:
    mdp = MDP.from_function(game.step, game.start, _LABELS.actions)
    return dataclasses.replace(mdp, observation=_Observation(mdp.states), state_parts=_LABELS.parts)


class Blackjack(TableWorld):
    """Blackjack as a table, so that a hand can start in any state (Sutton & Barto, example 5.1)."""

    gamma: Gamma = 1.0

    def model(self) -> MDP:
        return _model_of(Game(natural=False, sab=False))  # `build` replaces its observations


class BlackjackSimulator(Struct):
    """Deals card by card, as Gymnasium does. They lie in `hands`, so it serves one stream."""

    def __init__(self, mdp: MDP, deck: list[int], visits: Ints | None) -> None:
        self.deck = np.array(deck)
        self.hands = np.zeros((2, 22), np.int64)
        self.suit = self.face = 0  # of the card shown, for its picture
        self.natural = self.sab = False
        self.visits = np.zeros((0, 2), np.int64) if visits is None else visits
        # The model's number for a sum, a card shown, a usable ace and a natural.
        self.numbers = np.zeros((22, 11, 2, 2), np.int64)
        for number, (total, shown, soft, *favoured) in enumerate(mdp.states):
            self.numbers[total, shown, soft, len(favoured) :] = number

    @rule
    def deal(self, whose: int, held: int, rng: np.random.Generator) -> int:
        self.hands[whose, held] = self.deck[rng.integers(0, len(self.deck))]
        return held + 1

    @rule
    def count(self, whose: int, held: int) -> tuple[int, int]:
        """A hand's sum, and 1 if an ace in it counts 11."""
        total, has_ace = 0, False
        for i in range(held):
            total, has_ace = total + self.hands[whose, i], has_ace or self.hands[whose, i] == 1
        return (total + 10, 1) if has_ace and total <= 11 else (total, 0)

    @rule
    def start(self, rng: np.random.Generator) -> Counts:
        for card in range(4):
            self.deal(_DEALER if card < 2 else _PLAYER, card % 2, rng)
        self.suit = int(rng.integers(0, 4))
        if self.hands[_DEALER, 0] == 10:
            self.face = int(rng.integers(0, 3))
        return 2, 2

    @rule
    def transition(
        self, s: Counts, hits: int, rng: np.random.Generator
    ) -> tuple[Counts, float, bool]:
        mine, theirs = s
        total, soft = self.count(_PLAYER, mine)
        is_natural = total == 21 and mine == 2
        if len(self.visits):
            number = self.numbers[total, self.hands[_DEALER, 0], soft, int(is_natural)]
            self.visits[number, hits] += 1
        if hits:
            mine = self.deal(_PLAYER, mine, rng)
            is_bust = self.count(_PLAYER, mine)[0] > 21
            return (mine, theirs), -1.0 if is_bust else 0.0, is_bust

        while self.count(_DEALER, theirs)[0] < 17:
            theirs = self.deal(_DEALER, theirs, rng)
        rival = self.count(_DEALER, theirs)[0]
        reward = 1.0 if rival > 21 or total > rival else -1.0 if total < rival else 0.0
        if is_natural and self.sab:
            reward = 0.0 if rival == 21 and theirs == 2 else 1.0
        elif is_natural and self.natural:
            reward *= 1.5
        return (mine, theirs), reward, True

    @rule
    def observe(self, s: Counts) -> tuple[float, float, float]:
        total, soft = self.count(_PLAYER, s[0])
        return float(total), float(self.hands[_DEALER, 0]), float(soft)

    def read_from(self, core: Any) -> Counts:
        self.natural, self.sab = bool(core.natural), bool(core.sab)
        mine, theirs = len(core.player), len(core.dealer)
        self.hands[_PLAYER, :mine], self.hands[_DEALER, :theirs] = core.player, core.dealer
        self.suit = _SUITS.index(core.dealer_top_card_suit)
        self.face = max(_FACES.find(core.dealer_top_card_value_str), 0)
        return mine, theirs

    def write_to(self, core: Any, s: Counts, action: int) -> None:
        core.player, core.dealer = (self.hands[whose, :n].tolist() for whose, n in enumerate(s))
        shown, core.dealer_top_card_suit = core.dealer[0], _SUITS[self.suit]
        core.dealer_top_card_value_str = {1: "A", 10: _FACES[self.face]}.get(shown, str(shown))


class BlackjackDescription(WorldDescription):
    """Gymnasium's has no table, and holds cards in place of a state's number."""

    state_attributes = ("player", "dealer", "dealer_top_card_suit", "dealer_top_card_value_str")
    _has_model, _follow_model = True, ("step", "reset", "_get_obs")
    is_explorable = False  # since each order of cards would be a state

    def state(self, obs: object = None) -> int | None:
        """That of the present hand, or of the last one before a bust."""
        if self.why_no_model:
            return None
        game, hand, shown = self._game, self.core.player, self.core.dealer[0]
        if (state := game.state(hand, shown))[0] > 21:
            state = game.state(hand[:-1], shown)
        return bisect.bisect_left(self._model.states, state)

    def simulator(self, visits: Ints | None) -> BlackjackSimulator:
        return BlackjackSimulator(self._model, blackjack.deck, visits)

    @property
    def _game(self) -> Game:
        return Game(bool(self.core.natural), bool(self.core.sab))

    @property
    def _model(self) -> MDP:
        return _model_of(self._game)

    def _why_rules_differ(self) -> str | None:
        if sorted(blackjack.deck) != _DECK:
            return "its deck has been changed"
        replaced = self._replaced(*_DEALING, *_SCORING)
        return replaced and f"its {replaced} has been replaced"

    def _labels(self) -> SpaceLabels:
        return _LABELS
