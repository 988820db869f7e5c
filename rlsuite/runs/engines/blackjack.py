"""Gymnasium's Blackjack as a `Simulator`. It deals card by card, which its table cannot."""

import sys
from typing import Any

import numpy as np

from rlsuite.arrays import Ints
from rlsuite.jit import Struct, rule
from rlsuite.models import blackjack
from rlsuite.models.mdp import MDP

_PLAYER, _DEALER = 0, 1
_SUITS, _FACES = "CDHS", "JQK"

State = tuple[int, int]  # how many cards the player and the dealer hold


class BlackjackSimulator(Struct):
    """The cards themselves lie in `hands`, so it serves one stream."""

    def __init__(self, mdp: MDP, visits: Ints | None) -> None:
        self.deck = np.array(sys.modules[blackjack.CLASS.rpartition(".")[0]].deck)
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
    def start(self, rng: np.random.Generator) -> State:
        for card in range(4):
            self.deal(_DEALER if card < 2 else _PLAYER, card % 2, rng)
        self.suit = int(rng.integers(0, 4))
        if self.hands[_DEALER, 0] == 10:
            self.face = int(rng.integers(0, 3))
        return 2, 2

    @rule
    def transition(self, s: State, hits: int, rng: Any) -> tuple[State, float, bool]:
        mine, theirs = s
        total, soft = self.count(_PLAYER, mine)
        is_natural = total == 21 and mine == 2
        if len(self.visits):
            self.visits[
                self.numbers[total, self.hands[_DEALER, 0], soft, int(is_natural)], hits
            ] += 1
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
    def observe(self, s: State) -> tuple[float, float, float]:
        total, soft = self.count(_PLAYER, s[0])
        return float(total), float(self.hands[_DEALER, 0]), float(soft)

    def read_from(self, core: Any) -> State:
        self.natural, self.sab = bool(core.natural), bool(core.sab)
        mine, theirs = len(core.player), len(core.dealer)
        self.hands[_PLAYER, :mine], self.hands[_DEALER, :theirs] = core.player, core.dealer
        self.suit = _SUITS.index(core.dealer_top_card_suit)
        self.face = max(_FACES.find(core.dealer_top_card_value_str), 0)
        return mine, theirs

    def write_to(self, core: Any, s: State, action: int) -> None:
        core.player, core.dealer = (self.hands[whose, :n].tolist() for whose, n in enumerate(s))
        shown, core.dealer_top_card_suit = core.dealer[0], _SUITS[self.suit]
        core.dealer_top_card_value_str = {1: "A", 10: _FACES[self.face]}.get(shown, str(shown))
