"""The steps of the episode so far, for agents that learn from whole returns."""

from typing import ClassVar

import numpy as np

from rlsuite.jit import Struct, rule


class Trajectory(Struct):
    """An entry is whatever the agent keeps a value for: a state, or a state and an action."""

    growing: ClassVar[tuple[str, ...]] = ("entries", "returns", "counts")

    def __init__(self, n_entries: int, every_visit: bool) -> None:
        self.every_visit = every_visit
        self.seen = np.zeros(n_entries, np.bool_)
        self.entries = np.zeros(256, np.int64)
        self.returns = np.zeros(256)  # holds each step's reward until `close`
        self.counts = np.zeros(256, np.bool_)  # whether the step's return is to be learned from
        self.length = 0

    @rule
    def add(self, entry: int, reward: float) -> None:
        t = self.length
        self.entries[t], self.returns[t] = entry, reward
        self.counts[t] = self.every_visit or not self.seen[entry]
        self.seen[entry] = True
        self.length += 1

    @rule
    def close(self, gamma: float, future: float) -> int:
        """G_t = r_t + γ G_(t+1), from `future` at the end. Returns the number of steps."""
        steps, self.length = self.length, 0
        for t in range(steps - 1, -1, -1):
            future = self.returns[t] = self.returns[t] + gamma * future
            self.seen[self.entries[t]] = False
        return steps

    @rule
    def is_full(self) -> bool:
        return self.length == len(self.entries)


class OffPolicyTrajectory(Trajectory):
    """Also keeps a factor of the importance sampling ratio for each step."""

    growing = (*Trajectory.growing, "ratios")

    def __init__(self, n_entries: int, every_visit: bool) -> None:
        super().__init__(n_entries, every_visit)
        self.ratios = np.zeros(len(self.entries))

    @rule
    def add_weighted(self, entry: int, reward: float, ratio: float) -> None:
        self.ratios[self.length] = ratio
        self.add(entry, reward)
