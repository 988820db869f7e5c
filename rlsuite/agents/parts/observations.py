"""The few observations that an agent on features has in hand."""

import numpy as np

from rlsuite.approx.kernels import copy
from rlsuite.arrays import Floats
from rlsuite.jit import Struct, compiled


class Observations(Struct):
    """A row of `x` is an observation's coordinates."""

    per_stream = ("x",)

    def __init__(self, rows: int, size: int) -> None:
        self.x = np.zeros((rows, size))

    @compiled
    def holds(self, row: int, x: Floats) -> bool:
        differences = 0
        for i in range(len(x)):
            differences += self.x[row, i] != x[i]
        return not differences

    @compiled
    def put(self, row: int, x: Floats) -> None:
        copy(x, self.x[row])
