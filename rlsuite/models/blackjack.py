"""The exact model of Gymnasium's Blackjack-v1, whose deck never runs out."""

import bisect
import collections
import dataclasses
import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

CLASS = "gymnasium.envs.toy_text.blackjack.BlackjackEnv"
PARTS = ("player_sum", "dealer_card", "usable_ace")
_DECK = [*range(1, 11), 10, 10, 10]
_RULES = (
    "cmp",
    "draw_card",
    "draw_hand",
    "usable_ace",
    "sum_hand",
    "is_bust",
    "score",
    "is_natural",
)
_NATURAL = 22  # a dealer's final hand; 0 is bust

# An observation: the player's sum, the dealer's card, and whether an ace counts 11. Where the
# rules favour a natural, it is a state of its own that looks like any other soft 21.
State = tuple[Any, ...]


def why_not_the_usual_game() -> str | None:
    module = sys.modules[CLASS.rpartition(".")[0]]
    if sorted(module.deck) != _DECK:
        return "its deck has been changed"
    for name in _RULES:
        if getattr(vars(module).get(name), "__globals__", None) is not vars(module):
            return f"its {name} has been replaced"
    return None


def _hit(total: int, soft: int, card: int) -> tuple[int, int]:
    hard = total - 10 * soft + card
    return (hard + 10, 1) if (soft or card == 1) and hard <= 11 else (hard, 0)


@functools.cache
def _dealer(total: int, soft: int, cards: int) -> dict[int, float]:
    """The chance of each final hand. Only whether `cards` is 1, 2 or more matters."""
    if total >= 17:
        return {0 if total > 21 else _NATURAL if (total, cards) == (21, 2) else total: 1.0}
    ends: dict[int, float] = collections.defaultdict(float)
    for card in _DECK:
        for end, chance in _dealer(*_hit(total, soft, card), min(cards + 1, 3)).items():
            ends[end] += chance / len(_DECK)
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
    def __init__(self, states: Sequence[State]) -> None:
        self._states = states

    def __call__(self, s: int) -> State:
        return self._states[s][:3]


def model_of(cls: Any, core: Any) -> Any:
    """`cls` is `MDP`."""
    return table_of(cls, Game(bool(core.natural), bool(core.sab)))


@functools.cache
def table_of(cls: Any, game: Game) -> Any:
    mdp = cls.from_function(game.step, game.start, ["stick", "hit"])
    return dataclasses.replace(mdp, observation=_Observation(mdp.states), state_parts=PARTS)


def state_of(mdp: Any, core: Any) -> int:
    """The number of the present hand, or of the last one before a bust."""
    game = Game(bool(core.natural), bool(core.sab))
    if (state := game.state(core.player, core.dealer[0]))[0] > 21:
        state = game.state(core.player[:-1], core.dealer[0])
    return bisect.bisect_left(mdp.states, state)
