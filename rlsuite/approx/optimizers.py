"""Steps up a gradient. Each leaves the gradient at zero, ready for the next sum."""

import math

from rlsuite.arrays import Singles
from rlsuite.jit import Struct, compiled, lanes, rule
from rlsuite.jit.lanes import LANES, Lanes, load, multiply_add, square_root, store, where_above

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
_NEGLIGIBLE = 1e-30


class PlainStep(Struct):
    """w ← w + α g"""

    def __init__(self) -> None:
        self.updates = 0

    @compiled
    def ascend(self, weights: Singles, gradient: Singles, alpha: float) -> None:
        self.updates += 1
        for i in range(len(weights)):
            weights[i] += alpha * gradient[i]
            gradient[i] = 0.0


@rule
def _flushed(x: Lanes) -> Lanes:
    """A number that keeps decaying would end subnormal, where arithmetic is many times slower."""
    return where_above(_NEGLIGIBLE, x, where_above(x, -_NEGLIGIBLE, 0.0, x), x)


class Adam(Struct):
    """Each weight's step is its gradient's recent mean over its recent size. Kingma & Ba 2015."""

    def __init__(self, size: int) -> None:
        self.mean, self.square = lanes.zeros(size), lanes.zeros(size)
        self.updates = 0

    @compiled
    def ascend(self, weights: Singles, gradient: Singles, alpha: float) -> None:
        mean, square, n = self.mean, self.square, len(weights)
        if len(gradient) != n or len(mean) != n or len(square) != n:
            raise IndexError
        self.updates += 1
        t = float(self.updates)
        size = alpha * math.sqrt(1 - math.pow(_BETA2, t)) / (1 - math.pow(_BETA1, t))
        for i in range(0, n, LANES):
            left = n - i
            g = load(gradient, i, left)
            m = _flushed(multiply_add(_BETA1, load(mean, i, left), (1 - _BETA1) * g))
            v = _flushed(multiply_add(_BETA2, load(square, i, left), (1 - _BETA2) * g * g))
            step = m / (square_root(v) + _EPSILON)
            store(weights, i, left, multiply_add(size, step, load(weights, i, left)))
            store(mean, i, left, m)
            store(square, i, left, v)
            store(gradient, i, left, 0.0)
