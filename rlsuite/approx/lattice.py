"""Numbers the points of a box of whole numbers."""

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.jit import Struct, rule


class Lattice(Struct):
    """It counts like an odometer: the last coordinate runs fastest."""

    _is_saved = False

    def __init__(self, low: Floats, high: Floats) -> None:
        self.low, self.sizes = low, high - low + 1

    @rule
    def index(self, x: Floats) -> int:
        index = 0.0
        for i in range(len(x)):
            index = index * self.sizes[i] + x[i] - self.low[i]
        return int(index)

    def indices(self, points: Floats) -> Ints:
        strides = np.append(np.cumprod(self.sizes[:0:-1])[::-1], 1.0)
        return ((points - self.low) @ strides).astype(np.int64)
