"""Feature vectors, kept sparse."""

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.jit import Struct, compiled


class Vectors(Struct):
    """A row is the `width` features that may be nonzero: their `indices`, and their `values`."""

    def __init__(self, rows: int, width: int) -> None:
        self.indices = np.tile(np.arange(width), (rows, 1))
        self.values = np.zeros((rows, width))

    @compiled
    def dot(self, row: int, weights: Floats) -> float:
        total = 0.0
        for k in range(self.values.shape[1]):
            total += weights[self.indices[row, k]] * self.values[row, k]
        return total

    @compiled
    def square(self, row: int) -> float:
        """‖φ‖²"""
        total = 0.0
        for k in range(self.values.shape[1]):
            total += self.values[row, k] * self.values[row, k]
        return total

    @compiled
    def add_to(self, total: Floats, factor: float, row: int) -> None:
        """total += factor · φ"""
        for k in range(self.values.shape[1]):
            total[self.indices[row, k]] += factor * self.values[row, k]

    @compiled
    def take(self, other: "Vectors", row: int) -> None:
        """Make the first row a copy of one of another's."""
        for k in range(self.values.shape[1]):
            self.indices[0, k], self.values[0, k] = other.indices[row, k], other.values[row, k]
