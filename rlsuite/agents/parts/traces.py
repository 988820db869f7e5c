"""Eligibility traces for a linear agent's weights, or for a table's entries."""

import numpy as np

from rlsuite.approx.vectors import Vectors
from rlsuite.arrays import Floats
from rlsuite.jit import Struct, compiled, rule

_NEGLIGIBLE = 1e-20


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
