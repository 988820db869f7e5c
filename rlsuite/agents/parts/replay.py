"""Remembered steps."""

from typing import Any

import numpy as np

from rlsuite.agents.approximate import Step
from rlsuite.approx.kernels import VECTOR, fast
from rlsuite.arrays import MAX_TABLE_ENTRIES, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, rule

_FIRST_SIZE = 64
_OUTCOME = ("x_next", "terminated", "legal_next")


class Memory(Struct):
    """An array for each part of a `Step`. Past `capacity`, the oldest step makes way."""

    growing = Step._fields

    def __init__(self, capacity: int, size: int, n_actions: int, continuous: bool = False) -> None:
        self._capacity, self.added = capacity, 0
        self.x, self.x_next = np.zeros((2, _FIRST_SIZE, size))
        self.legal, self.legal_next = np.zeros((2, _FIRST_SIZE, n_actions), np.bool_)
        self.action: np.ndarray = (
            np.zeros((_FIRST_SIZE, n_actions)) if continuous else np.zeros(_FIRST_SIZE, np.int64)
        )
        self.reward, self.terminated = np.zeros(_FIRST_SIZE), np.zeros(_FIRST_SIZE, np.bool_)

    def __len__(self) -> int:
        return min(self.added, self._capacity)

    def add(self, step: Step) -> None:
        added = self.added
        i = added % self._capacity
        if i == len(self.reward):
            for name in self.growing:
                array = getattr(self, name)
                setattr(self, name, np.concatenate([array, np.zeros_like(array)]))
        self.x[i], self.action[i], self.reward[i], self.x_next[i] = step[:4]
        self.terminated[i], self.legal[i], self.legal_next[i] = step[4:]
        self.added = added + 1

    def take(self, rows: Any = None) -> Any:
        """A `Step` of arrays: these rows, or all of them."""
        rows = np.arange(len(self)) if rows is None else rows
        return Step(*(getattr(self, name).take(rows, axis=0) for name in Step._fields))

    def spans(self, rows: Ints, n: int, gamma: float) -> tuple[Any, Floats]:
        """Each row's step merged with up to n − 1 that followed it, and γ to the number merged."""
        last, rewards, discounts = rows.copy(), np.zeros(len(rows)), np.ones(len(rows))
        self._follow(last, rewards, discounts, n, gamma, len(self), (self.added - 1) % len(self))
        ends = {name: getattr(self, name).take(last, axis=0) for name in _OUTCOME}
        return self.take(rows)._replace(reward=rewards, **ends), discounts

    @rule
    def follow(
        self,
        at: Ints,
        total: Floats,
        discount: Floats,
        n: int,
        gamma: float,
        size: int,
        newest: int,
    ) -> None:
        for k in range(len(at)):
            for taken in range(1, n + 1):
                i, after = at[k], (at[k] + 1) % size
                total[k] += discount[k] * self.reward[i]
                discount[k] *= gamma
                if taken == n or i == newest or not self.leads_to(i, after):
                    break
                at[k] = after

    _follow = fast("follow", np.empty(0, np.int64), VECTOR, VECTOR, 0, 0.0, 0, 0)

    @rule
    def leads_to(self, i: int, j: int) -> bool:
        for c in range(self.x.shape[1]):
            if self.x_next[i, c] != self.x[j, c]:
                return False
        return not self.terminated[i]

    def clear(self) -> None:
        self.added = 0


def check_room(setting: str, steps: int, width: int) -> None:
    if steps * width > MAX_TABLE_ENTRIES:
        raise RlsuiteError(
            f"{steps:,} steps of {width:,} numbers each are over the limit of "
            f"{MAX_TABLE_ENTRIES:,} numbers; lower {setting}, or choose smaller features"
        )
