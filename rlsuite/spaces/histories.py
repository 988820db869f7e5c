"""Numbers the last k observations and actions as they are met, for an agent with `memory=k`."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from rlsuite.arrays import MAX_TABLE_ENTRIES, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, rule
from rlsuite.spaces.growing import MAX_OBSERVATIONS

_FIRST_ROWS = 64
_SPARE_ROWS = 3  # for both ends of the next step, and for a history that is only asked about
_FREE = -1


class Histories(Struct):
    """Stands in for a `Numbering`. Tables need `n` rows, of which the first `count` are taken.

    A history is a whole number of k digits. A digit is an observation with the action that led to
    it, or 0 for a step before the episode began.
    """

    growing = ("history",)

    def __init__(self, k: Any, observations: Any, actions: Any) -> None:
        self._observations, self._actions = observations, actions
        self.n_actions, self.base = actions.n, 1 + observations.n * (actions.n + 1)
        longest = next(i for i in range(64) if self.base ** (i + 1) >= 2**63)
        if isinstance(k, bool) or not isinstance(k, int | np.integer) or not 0 <= k <= longest:
            raise RlsuiteError(
                f"memory is {k!r:.40}; with {observations.n:,} observations and {actions.n:,} "
                f"actions it must be a whole number from 0 to {longest}"
            )
        self.oldest_digit = self.base ** (int(k) - 1)
        self.n, self.count, self.history = _FIRST_ROWS, 0, np.zeros(_FIRST_ROWS, np.int64)
        self.scratch_asked = 0
        self.reindex()

    @rule
    def extended(self, history: int, a: int, o: int) -> int:
        """After one more step. The first observation of an episode follows action −1."""
        return history % self.oldest_digit * self.base + 1 + o * (self.n_actions + 1) + a + 1

    @compiled
    def current(self, row: int, o: int) -> int:
        """The history in `row` if it ends with `o`, or else that of an episode that begins so."""
        if row >= 0 and (self.history[row] % self.base - 1) // (self.n_actions + 1) == o:
            return self.history[row]
        return self.extended(0, -1, o)

    @rule
    def _slot(self, history: int) -> int:
        rows = self.scratch_rows
        slot = history % 2_147_483_629 * 2_654_435_761 % len(rows)
        while rows[slot] != _FREE and self.history[rows[slot]] != history:
            slot = slot + 1 if slot + 1 < len(rows) else 0
        return slot

    @compiled
    def find(self, history: int) -> int:
        """One that has not been met gets the first spare row, and does not keep it."""
        row, self.scratch_asked = self.scratch_rows[self._slot(history)], history
        return self.count if row == _FREE else row

    @compiled
    def meet(self, history: int) -> int:
        slot = self._slot(history)
        if self.scratch_rows[slot] == _FREE:
            self.scratch_rows[slot], self.history[self.count] = self.count, history
            self.count += 1
        return self.scratch_rows[slot]

    @rule
    def is_crowded(self) -> bool:
        return self.count + _SPARE_ROWS > self.n

    def enlarge(self) -> None:
        most = min(MAX_OBSERVATIONS, MAX_TABLE_ENTRIES // self.n_actions)
        if self.n >= most:
            raise RlsuiteError(
                f"the agent has met {self.count:,} different histories, the limit for its tables; "
                "give it a shorter memory, or use latent-model"
            )
        self.n = min(2 * self.n, most)
        self.history = np.pad(self.history, (0, self.n - len(self.history)))
        self.reindex()

    def reindex(self) -> None:
        """Make the hash table, which a checkpoint leaves out."""
        if not 0 <= self.count < self.n == len(self.history):
            raise ValueError("its histories do not match its rows")
        self.scratch_rows = np.full(2 * self.n + 1, _FREE)
        met, self.count = self.count, 0
        for history in self.history[:met].tolist():
            self.meet(history)

    def index(self, obs: Any) -> int:
        """The number of the observation alone."""
        return self._observations.index(obs)

    def watch(self, obs: Any) -> None:
        self._observations.watch(obs)

    def element(self, row: int) -> tuple[tuple[Any, Any], ...]:
        """Pairs of an action and the next observation, oldest first. The first action is None."""
        history, steps = self.scratch_asked if row == self.count else int(self.history[row]), []
        while history:
            history, digit = divmod(history, self.base)
            o, a = divmod(digit - 1, self.n_actions + 1)
            steps.append(
                (self._actions.element(a - 1) if a else None, self._observations.element(o))
            )
        return tuple(reversed(steps))


class HistoryController:
    """A tabular agent with a memory, whose node is its history."""

    cost = 1

    def __init__(self, agent: Any) -> None:
        self._agent, self._met = agent, agent._histories

    def first(self, obs: Any) -> int:
        return self._met.extended(0, -1, self._met.index(obs))

    def after(self, node: int, action: Any, obs: Any) -> int:
        return self._met.extended(node, self._agent._actions.index(action), self._met.index(obs))

    def key(self, node: int) -> Hashable:
        return node

    def predict(self, node: int, mask: Any = None) -> Any:
        return self._agent._predict_in(self._met.find(node), mask)

    def action_probabilities(self, node: int, mask: Any = None) -> Floats:
        return self._agent._probabilities_in(self._met.find(node), mask)
