"""What a network does between its layers: ReLU or tanh."""

from rlsuite.approx.matrices import Matrix
from rlsuite.jit import rule
from rlsuite.jit.lanes import LANES, Lanes, load, multiply_add, store, where_above


@rule
def tanh(x: Lanes) -> Lanes:
    """A ratio of polynomials, fitted to be within 2·10⁻⁶ of tanh."""
    x = where_above(x, 7.0, 7.0, where_above(-7.0, x, -7.0, x))
    u = x * x
    above = multiply_add(multiply_add(3.99376722e-6, u, 0.00229268157), u, 0.123217134)
    below = multiply_add(multiply_add(1.43937373e-4, u, 0.0211499131), u, 0.456543758)
    return x * multiply_add(above, u, 1.0) / multiply_add(below, u, 1.0)


@rule
def activate(signals: Matrix, m: int, n: int, is_tanh: bool) -> None:
    xs, start, row = signals
    for column in range(0, n, LANES):
        for r in range(m):
            at = start + r * row + column
            x = load(xs, at, n - column)
            store(xs, at, n - column, tanh(x) if is_tanh else where_above(0.0, x, 0.0, x))


@rule
def pass_back(slopes: Matrix, signals: Matrix, m: int, n: int, is_tanh: bool) -> None:
    """Multiply each slope by the activation's derivative, which its output gives."""
    (ds, start, row), ys = slopes, signals[0]
    for column in range(0, n, LANES):
        for r in range(m):
            at = start + r * row + column
            d, y = load(ds, at, n - column), load(ys, at, n - column)
            store(ds, at, n - column, d * (1.0 - y * y) if is_tanh else where_above(y, 0.0, d, 0.0))
