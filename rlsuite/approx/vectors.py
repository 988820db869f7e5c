"""Feature vectors, kept sparse."""

import numpy as np

from rlsuite.arrays import Floats, Singles
from rlsuite.jit import Struct, compiled, rule


@rule
def copy(source: np.ndarray, into: np.ndarray) -> None:
    """`into[:] = source`, which takes seconds to compile."""
    # Comparing lengths first lets the compiler drop the bounds checks, and so vectorise.
    if len(source) != len(into):
        raise IndexError
    for i in range(len(into)):
        into[i] = source[i]


class Vectors(Struct):
    """A row is the `width` features that may be nonzero: their `indices`, and their `values`."""

    def __init__(self, rows: int, width: int, dense: bool = False) -> None:
        """`dense` promises that every row lists all the features, in order."""
        self.scratch_singles = np.zeros(rows * width * dense, np.float32)
        self.indices = np.tile(np.arange(width), (rows, 1))
        self.values = np.zeros((rows, width))

    @rule
    def is_dense(self, n_features: int) -> bool:
        return len(self.scratch_singles) == len(self.values) * n_features

    @rule
    def in_single_precision(self, first: int, count: int) -> Singles:
        """Some dense rows, end to end."""
        width, singles = self.values.shape[1], self.scratch_singles
        if count > len(self.values):  # both slices would be cut short alike
            raise IndexError
        copy(self.values[first : first + count].ravel(), singles[: count * width])
        return singles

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
