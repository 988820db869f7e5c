"""Adam: gradient descent with a step scaled for each weight. Kingma & Ba 2015."""

import math

import numpy as np

from rlsuite.approx.kernels import flushed
from rlsuite.arrays import Floats
from rlsuite.jit import Struct, compiled

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8


class Adam(Struct):
    def __init__(self, size: int) -> None:
        self.mean, self.square = np.zeros(size), np.zeros(size)
        self.updates = 0

    @compiled
    def descend(self, weights: Floats, gradient: Floats, alpha: float) -> None:
        mean, square, n = self.mean, self.square, len(weights)
        # Comparing lengths first lets the compiler drop the bounds checks, and so vectorise.
        if len(gradient) != n or len(mean) != n or len(square) != n:
            raise IndexError
        self.updates += 1
        size = alpha * math.sqrt(1 - _BETA2**self.updates) / (1 - _BETA1**self.updates)
        for i in range(n):
            m = flushed(_BETA1 * mean[i] + (1 - _BETA1) * gradient[i])
            v = flushed(_BETA2 * square[i] + (1 - _BETA2) * gradient[i] * gradient[i])
            mean[i], square[i] = m, v
            weights[i] -= size * m / (math.sqrt(v) + _EPSILON)

    def ascend(self, weights: Floats, gradient: Floats, alpha: float) -> None:
        self.descend(weights, -gradient, alpha)
