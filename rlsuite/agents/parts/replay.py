"""Remembered steps."""

import sys
from typing import Any, NamedTuple

import numpy as np

from rlsuite.approx.vectors import copy
from rlsuite.arrays import MAX_TABLE_ENTRIES, Bools, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, lanes, rule

Action = int | np.ndarray  # a discrete action's number, or a continuous one's coordinates
NO_STEP = -1
_FIRST_SIZE = 64


class Batch(NamedTuple):
    """An array for each part of a step, with observations as coordinates."""

    x: Floats
    action: np.ndarray
    reward: Floats
    x_next: Floats
    terminated: Bools
    legal: Bools
    legal_next: Bools


class ReplayBuffer(Struct):
    """Has the arrays of `Batch`. Past `capacity`, the oldest step makes way.

    `following` is the row of the next step of the same episode, if that has been taken. So the
    steps of several streams may lie among one another.
    """

    growing = (*Batch._fields, "following")
    per_stream = ("previous",)
    _unsaved = ("capacity",)

    def __init__(self, size: int, n_actions: int, capacity: int = sys.maxsize) -> None:
        self.capacity, self.added = capacity, 0
        self.previous = NO_STEP  # how many were added before the open episode's latest step
        self.x, self.x_next = np.zeros((2, _FIRST_SIZE, size))
        self.legal, self.legal_next = np.zeros((2, _FIRST_SIZE, n_actions), np.bool_)
        self.action: np.ndarray = np.zeros(_FIRST_SIZE, np.int64)
        self.reward, self.following = np.zeros(_FIRST_SIZE), np.zeros(_FIRST_SIZE, np.int64)
        self.terminated = np.zeros(_FIRST_SIZE, np.bool_)

    @rule
    def size(self) -> int:
        return self.added if self.added < self.capacity else self.capacity

    @rule
    def is_full(self) -> bool:
        return len(self.reward) == self.added < self.capacity

    @compiled
    def add(
        self,
        x: Floats,
        action: Action,
        reward: float,
        x_next: Floats,
        terminated: bool,
        legal: Bools,
        legal_next: Bools,
    ) -> None:
        i = self.added if self.added < self.capacity else self.added % self.capacity
        copy(x, self.x[i])
        copy(x_next, self.x_next[i])
        copy(legal, self.legal[i])
        copy(legal_next, self.legal_next[i])
        self.put_action(i, action)
        self.reward[i], self.terminated[i], self.following[i] = reward, terminated, NO_STEP
        ago = self.added - self.previous
        if self.previous != NO_STEP and ago < self.capacity:
            self.following[i - ago if ago <= i else i - ago + self.capacity] = i
        self.previous = self.added
        self.added += 1

    @rule
    def put_action(self, i: int, action: Action) -> None:
        self.action[i] = action

    @rule
    def end_episode(self) -> None:
        self.previous = NO_STEP

    @rule
    def clear(self) -> None:
        self.added, self.previous = 0, NO_STEP

    @rule
    def draw(self, rows: Ints, rng: np.random.Generator) -> None:
        for k in range(len(rows)):
            rows[k] = int(rng.random() * self.size())

    @rule
    def span(self, first: int, n: int, gamma: float) -> tuple[int, float, float]:
        """Of up to n steps from a row: the last one's row, their return, and γ to their number."""
        last, total, discount = first, self.reward[first], gamma
        for _ in range(n - 1):
            if self.following[last] == NO_STEP:
                break
            last = self.following[last]
            total += discount * self.reward[last]
            discount *= gamma
        return last, total, discount

    @compiled
    def spans(
        self, first: Ints, n: int, gamma: float, last: Ints, total: Floats, discount: Floats
    ) -> None:
        """`span` for each of the `first` rows, into the three arrays."""
        for k in range(len(first)):
            last[k], total[k], discount[k] = self.span(first[k], n, gamma)
            # Rows drawn at random are seldom in the cache, and are best sent for all at once.
            lanes.prefetch(self.x, first[k])
            lanes.prefetch(self.action, first[k])
            lanes.prefetch(self.x_next, last[k])
            lanes.prefetch(self.legal_next, last[k])
            lanes.prefetch(self.terminated, last[k])

    def fill(self, steps: Batch, beginnings: Bools) -> None:
        """Hold just these steps, whose episodes are all over."""
        own = dict(self.fields())
        for name, values in steps._asdict().items():
            setattr(self, name, np.array(values, own[name].dtype, order="C"))
        self.added, self.previous = len(beginnings), NO_STEP
        is_last = np.append(beginnings[1:], True)
        self.following = np.where(is_last, NO_STEP, np.arange(self.added) + 1)

    def forget_steps(self) -> None:
        own = dict(self.fields())
        for name in self.growing:
            setattr(self, name, np.zeros_like(own[name][:1]))
        self.clear()

    def take(self) -> Batch:
        own = dict(self.fields())
        return Batch(*(own[name][: self.size()].copy() for name in Batch._fields))


class ContinuousReplayBuffer(ReplayBuffer):
    """An action is `n_actions` numbers."""

    def __init__(self, size: int, n_actions: int, capacity: int = sys.maxsize) -> None:
        super().__init__(size, n_actions, capacity)
        self.action = np.zeros((_FIRST_SIZE, n_actions))

    @rule
    def put_action(self, i: int, action: Any) -> None:
        copy(action, self.action[i])


def check_room(setting: str, steps: int, width: int) -> None:
    if steps * width > MAX_TABLE_ENTRIES:
        raise RlsuiteError(
            f"{steps:,} steps of {width:,} numbers each are over the limit of "
            f"{MAX_TABLE_ENTRIES:,} numbers; lower {setting}, or choose smaller features"
        )
