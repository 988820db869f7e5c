"""A sparse model of the world, counted from experience."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Bools, Floats
from rlsuite.jit import Struct, rule
from rlsuite.models.mdp import MDP

END = 0  # entry 0 is never used, so zeros are empty lists
_COLUMNS = "state", "action", "next_state", "probability", "reward", "terminated"


class LearnedModel(Struct):
    """P(s'|s,a) = N(s,a,s') / N(s,a), with the mean reward of each outcome.

    Each distinct outcome has one entry, which is on two linked lists: the outcomes of its action
    (`first`, `sibling`), and the ways into its next state (`first_into`, `other_way_in`).
    """

    growing = (
        *("state", "action", "next_state", "sibling", "other_way_in"),
        *("terminated", "count", "reward", "reward_variance"),
    )

    def __init__(self, n_states: int, n_actions: int, window: float | None = None) -> None:
        self.window = window or math.inf
        self.total = np.zeros((n_states, n_actions))
        self.tried = np.zeros((n_states, n_actions), np.bool_)
        self.first = np.zeros((n_states, n_actions), np.int64)
        self.first_into = np.zeros(n_states, np.int64)
        self.starts = np.zeros(n_states, np.int64)
        self.known = np.zeros(n_states, np.int64)  # the first `n_known` have been acted in
        self.n_known = 0
        self._make_entries(256)
        self.size = 1

    def _make_entries(self, n: int) -> None:
        self.state, self.action, self.next_state = np.zeros((3, n), np.int64)
        self.sibling, self.other_way_in = np.zeros((2, n), np.int64)
        self.count, self.reward, self.reward_variance = np.zeros((3, n))
        self.terminated = np.zeros(n, np.bool_)

    def fill(self, outcomes: Floats) -> None:
        """Take a known model's rows, sorted by state and action. Probabilities serve as counts."""
        self.size = len(outcomes) + 1
        self._make_entries(self.size + 1)
        ours = self.state, self.action, self.next_state, self.count, self.reward, self.terminated
        for array, column in zip(ours, outcomes.T, strict=True):
            array[1:-1] = column
        entries = np.arange(1, self.size)
        s, a = self.state[entries], self.action[entries]
        is_first = np.diff(s * self.tried.shape[1] + a, prepend=-1) != 0
        self.first[s[is_first], a[is_first]] = entries[is_first]
        self.sibling[entries[:-1]] = np.where(is_first[1:], END, entries[1:])
        self.tried[s, a], self.total[s, a] = True, 1.0

    @rule
    def record(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        if self.total[s, a] + 1 > self.window:
            self.fade(s, a, (self.window - 1) / self.total[s, a])
        i = self.entry(s, a, s_next, terminated)
        self.total[s, a] += 1
        self.count[i] += 1
        surprise = reward - self.reward[i]
        self.reward[i] += surprise / self.count[i]
        spread = surprise * (reward - self.reward[i])
        self.reward_variance[i] += (spread - self.reward_variance[i]) / self.count[i]

    @rule
    def entry(self, s: int, a: int, s_next: int, terminated: bool) -> int:
        """The entry of an outcome, which is added if it is new."""
        for i in self.outcomes(s, a):
            if self.next_state[i] == s_next and self.terminated[i] == terminated:
                return i
        if not self.tried[s].any():
            self.known[self.n_known] = s
            self.n_known += 1
        new = self.size
        self.size += 1
        self.tried[s, a] = True
        self.state[new], self.action[new] = s, a
        self.next_state[new], self.terminated[new] = s_next, terminated
        self.sibling[new], self.first[s, a] = self.first[s, a], new
        if not terminated:
            self.other_way_in[new], self.first_into[s_next] = self.first_into[s_next], new
        return new

    @rule
    def outcomes(self, s: int, a: int) -> Iterator[int]:
        """The entries of what an action has led to."""
        i = self.first[s, a]
        while i != END:
            yield i
            i = self.sibling[i]

    @rule
    def ways_into(self, s: int) -> Iterator[int]:
        i = self.first_into[s]
        while i != END:
            yield i
            i = self.other_way_in[i]

    @rule
    def fade(self, s: int, a: int, factor: float) -> None:
        self.total[s, a] *= factor
        for i in self.outcomes(s, a):
            self.count[i] *= factor

    @rule
    def future(self, i: int, values: Floats) -> float:
        """The value of an outcome's next state, and 0 if the episode ends there."""
        return 0.0 if self.terminated[i] else values[self.next_state[i]]

    @rule
    def sample(self, s: int, a: int, rng: np.random.Generator) -> int:
        """The entry of an outcome of a tried action, drawn as often as it was seen."""
        left, i = rng.random() * self.total[s, a], self.first[s, a]
        while left >= self.count[i] and self.sibling[i] != END:
            left -= self.count[i]
            i = self.sibling[i]
        return i

    @rule
    def is_full(self) -> bool:
        return self.size == len(self.count)

    def to_mdp(
        self, gamma: float, assume_ends: Bools | None = None, among: Bools | None = None
    ) -> MDP:
        """Untried actions are illegal, except those in `assume_ends`, which end at no reward.

        So are any tried ones that are not `among` those given.
        """
        s, a = np.nonzero(~self.tried & (False if assume_ends is None else assume_ends))
        return self.with_guesses(gamma, (s, a, s, 1.0, 0.0, True), len(self.tried), among)

    def with_guesses(
        self, gamma: float, guesses: Sequence[ArrayLike], n_states: int, among: Bools | None = None
    ) -> MDP:
        """The first `n_states`, with further outcomes, given as `_COLUMNS`."""
        used = np.arange(1, self.size)
        if among is not None:
            used = used[among[self.state[used], self.action[used]]]
        s, a = self.state[used], self.action[used]
        probability = self.count[used] / self.total[s, a]
        seen = s, a, self.next_state[used], probability, self.reward[used], self.terminated[used]
        joined = map(np.append, seen, np.broadcast_arrays(*guesses))
        columns: dict[str, Any] = dict(zip(_COLUMNS, joined, strict=True))
        start = self.starts[:n_states] / self.starts.sum() if self.starts.any() else None
        return MDP.from_outcomes(n_states, self.tried.shape[1], **columns, start=start, gamma=gamma)
