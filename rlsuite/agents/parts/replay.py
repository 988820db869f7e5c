"""Remembered steps."""

import sys
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import MAX_TABLE_ENTRIES, Bools, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled

_FIRST_SIZE = 64
_OUTCOME = ("x_next", "terminated", "legal_next")


class Step(NamedTuple):
    """One step of experience, with observations as coordinates."""

    x: Floats
    action: Any
    reward: float
    x_next: Floats
    terminated: bool
    legal: Bools
    legal_next: Bools


class ReplayBuffer(Struct):
    """An array for each part of a `Step`. Past `capacity`, the oldest step makes way."""

    growing = (*Step._fields, "is_last")

    def __init__(
        self, size: int, n_actions: int, capacity: int = sys.maxsize, continuous: bool = False
    ) -> None:
        self._capacity, self.added = capacity, 0
        self.x, self.x_next = np.zeros((2, _FIRST_SIZE, size))
        self.legal, self.legal_next = np.zeros((2, _FIRST_SIZE, n_actions), np.bool_)
        self.action: np.ndarray = (
            np.zeros((_FIRST_SIZE, n_actions)) if continuous else np.zeros(_FIRST_SIZE, np.int64)
        )
        self.reward = np.zeros(_FIRST_SIZE)
        self.terminated, self.is_last = np.zeros((2, _FIRST_SIZE), np.bool_)

    def __len__(self) -> int:
        return min(self.added, self._capacity)

    def add(self, step: Step) -> None:
        added = self.added
        i = added % self._capacity
        if i == len(self.reward):
            self._double()
        self.x[i], self.action[i], self.reward[i], self.x_next[i] = step[:4]
        self.terminated[i], self.legal[i], self.legal_next[i] = step[4:]
        self.is_last[i], self.added = False, added + 1

    def end_episode(self) -> None:
        """No span runs on past the newest step."""
        self.is_last[(self.added - 1) % self._capacity] = True

    def take(self, rows: Any = None) -> Any:
        """A `Step` of arrays: these rows, or all of them."""
        rows, arrays = np.arange(len(self)) if rows is None else rows, vars(self)
        return Step(*(arrays[name].take(rows, axis=0) for name in Step._fields))

    def drain(self) -> Any:
        """Take every step, and leave none."""
        steps, self.added = self.take(), 0
        return steps

    def spans(self, rows: Ints, n: int, gamma: float) -> tuple[Any, Floats]:
        """Each row's step merged with up to n − 1 that followed it, and γ to the number merged."""
        last, rewards, discounts = rows.copy(), np.zeros(len(rows)), np.ones(len(rows))
        self._follow(last, rewards, discounts, n, gamma, len(self))
        ends = {name: vars(self)[name].take(last, axis=0) for name in _OUTCOME}
        return self.take(rows)._replace(reward=rewards, **ends), discounts

    @compiled
    def _follow(
        self, at: Ints, total: Floats, discount: Floats, n: int, gamma: float, size: int
    ) -> None:
        newest = (self.added - 1) % size
        for k in range(len(at)):
            for taken in range(1, n + 1):
                i = at[k]
                total[k] += discount[k] * self.reward[i]
                discount[k] *= gamma
                if taken == n or i == newest or self.is_last[i]:
                    break
                at[k] = (i + 1) % size


def check_room(setting: str, steps: int, width: int) -> None:
    if steps * width > MAX_TABLE_ENTRIES:
        raise RlsuiteError(
            f"{steps:,} steps of {width:,} numbers each are over the limit of "
            f"{MAX_TABLE_ENTRIES:,} numbers; lower {setting}, or choose smaller features"
        )
