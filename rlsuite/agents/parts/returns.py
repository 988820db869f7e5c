"""What agents keep of an episode, to assign credit: its steps, its last n steps, or traces."""

from typing import ClassVar

import numpy as np

from rlsuite.approx.vectors import Vectors
from rlsuite.arrays import Floats
from rlsuite.jit import Struct, compiled, rule

LARGEST_RHO = 1e150  # a product of importance sampling ratios must stay finite
_NEGLIGIBLE = 1e-20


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

    def forget_steps(self) -> None:
        for name, array in self.fields():
            if name in self.growing:
                array[:] = 0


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


class NStepWindow(Struct):
    """Holds up to n steps, the oldest first, each with the step size of its visit."""

    def __init__(self, n: int) -> None:
        self.states, self.actions = np.zeros(n, np.int64), np.zeros(n, np.int64)
        self.rewards, self.alphas = np.zeros(n), np.zeros(n)
        self.length = 0

    @rule
    def add(self, s: int, a: int, reward: float, alpha: float) -> None:
        k = self.length
        self.states[k], self.actions[k], self.rewards[k], self.alphas[k] = s, a, reward, alpha
        self.length += 1

    @rule
    def has_n_steps(self) -> bool:
        return self.length == len(self.states)

    @rule
    def discounted(self, gamma: float, future: float) -> float:
        """r₁ + γ r₂ + … + γᵏ future, over the k steps held."""
        for k in range(self.length - 1, -1, -1):
            future = self.rewards[k] + gamma * future
        return future

    @rule
    def pop(self) -> tuple[int, int, float]:
        """Remove the oldest step. Returns its state, action and step size."""
        oldest = self.states[0], self.actions[0], self.alphas[0]
        self.length -= 1
        for k in range(self.length):
            self.states[k], self.actions[k] = self.states[k + 1], self.actions[k + 1]
            self.rewards[k], self.alphas[k] = self.rewards[k + 1], self.alphas[k + 1]
        return oldest

    def forget_steps(self) -> None:
        self.states[:] = self.actions[:] = self.rewards[:] = self.alphas[:] = 0


class Traces(Struct):
    """Only the entries that are not 0 are visited. They are the first `count` of `active`."""

    per_stream = ("values", "active", "count")
    _unsaved = ("n_features", "active", "count")

    def __init__(self, n_actions: int, n_features: int) -> None:
        self.n_features, size = n_features, n_actions * n_features
        self.values, self.active, self.count = np.zeros(size), np.zeros(size, np.uint32), 0

    def relist(self) -> None:
        """Call when `values` has been restored."""
        active = np.flatnonzero(self.values)
        self.active[: len(active)], self.count = active, len(active)

    @compiled
    def fade(self, factor: float) -> None:
        """e ← factor · e"""
        values, active, kept = self.values, self.active, 0
        for k in range(self.count):
            i = active[k]
            values[i] *= factor
            if abs(values[i]) > _NEGLIGIBLE:
                active[np.uint64(kept)] = i
                kept += 1
            else:
                values[i] = 0.0
        self.count = kept

    @compiled
    def add(self, phi: Vectors, row: int, a: int) -> None:
        """eₐ ← eₐ + φ. It must follow a `fade`, which drops any entry that has cancelled out."""
        self.add_times(1.0, phi, row, a)

    @rule
    def add_times(self, factor: float, phi: Vectors, row: int, a: int) -> None:
        for k in range(phi.values.shape[1]):
            i, value = a * self.n_features + phi.indices[row, k], factor * phi.values[row, k]
            if self.values[i] == 0 and value != 0:
                self.active[self.count] = i
                self.count += 1
            self.values[i] += value

    @rule
    def visit(self, i: int, accumulates: bool) -> None:
        """eᵢ ← 1, or eᵢ + 1"""
        if self.values[i] == 0:
            self.active[self.count] = i
            self.count += 1
        self.values[i] = self.values[i] + 1 if accumulates else 1.0

    @rule
    def dot(self, weights: Floats) -> float:
        total = 0.0
        for k in range(self.count):
            total += weights[self.active[k]] * self.values[self.active[k]]
        return total

    @compiled
    def move(self, weights: Floats, step: float) -> None:
        """w ← w + step · e"""
        w, values, active = weights.ravel(), self.values, self.active
        for k in range(self.count):
            w[active[k]] += step * values[active[k]]
