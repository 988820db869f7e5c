"""Products and activations of small float32 matrices, each a stretch of a flat array.

A call to BLAS would take longer than many of these products do. Only `Network` calls them, and it
checks that the arrays are long enough.
"""

import numpy as np

from rlsuite.approx.vectors import Vectors
from rlsuite.jit import rule
from rlsuite.jit.lanes import (
    LANES,
    SIDE,
    Lanes,
    flip,
    load,
    multiply_add,
    spread,
    store,
    total,
    where_above,
)

# The array, where the matrix starts, and the step to a next row.
Matrix = tuple[np.ndarray, int, int]
Shape = tuple[int, int, int]  # m, k and n


@rule
def multiply(out: Matrix, c: Matrix, a: Matrix, a_step: int, b: Matrix, shape: Shape) -> None:
    """out = c + a b, where a is m × k and b is k × n. `a_step` leads to a's next column.

    Four rows are summed at once, so that none has to wait for its last addition.
    """
    (outs, out_at, out_row), (cs, c_at, c_row) = out, c
    (xs, a_at, a_row), (ys, b_at, b_row), (m, k, n) = a, b, shape
    for column in range(0, n, LANES):
        left = n - column
        for r in range(0, m - 3, 4):
            at = c_at + r * c_row + column
            sum0, sum1 = load(cs, at, left), load(cs, at + c_row, left)
            sum2, sum3 = load(cs, at + 2 * c_row, left), load(cs, at + 3 * c_row, left)
            for i in range(k):
                y, at = load(ys, b_at + i * b_row + column, left), a_at + r * a_row + i * a_step
                sum0 = multiply_add(spread(xs, at), y, sum0)
                sum1 = multiply_add(spread(xs, at + a_row), y, sum1)
                sum2 = multiply_add(spread(xs, at + 2 * a_row), y, sum2)
                sum3 = multiply_add(spread(xs, at + 3 * a_row), y, sum3)
            at = out_at + r * out_row + column
            store(outs, at, left, sum0)
            store(outs, at + out_row, left, sum1)
            store(outs, at + 2 * out_row, left, sum2)
            store(outs, at + 3 * out_row, left, sum3)
        for r in range(m - m % 4, m):
            sums = load(cs, c_at + r * c_row + column, left)
            for i in range(k):
                y, at = load(ys, b_at + i * b_row + column, left), a_at + r * a_row + i * a_step
                sums = multiply_add(spread(xs, at), y, sums)
            store(outs, out_at + r * out_row + column, left, sums)


@rule
def multiply_transposed(out: Matrix, bias: np.ndarray, a: Matrix, b: Matrix, shape: Shape) -> None:
    """out = bias + a bᵀ, where a is m × k and b is n × k. It suits a small n."""
    (outs, out_at, out_row), (xs, a_at, a_row), (ys, b_at, b_row), (m, k, n) = out, a, b, shape
    for r in range(m):
        for j in range(n):
            products = load(xs, 0, 0)
            for i in range(0, k, LANES):
                x, y = load(xs, a_at + r * a_row + i, k - i), load(ys, b_at + j * b_row + i, k - i)
                products = multiply_add(x, y, products)
            outs[out_at + r * out_row + j] = bias[j] + total(products)


@rule
def multiply_sparse(
    out: Matrix, c: Matrix, phi: Vectors, first: int, b: Matrix, shape: Shape
) -> None:
    """out = c + a b, where a is m rows of `phi`, from the `first`."""
    (outs, out_at, out_row), (cs, c_at, _), (ys, b_at, b_row), (m, k, n) = out, c, b, shape
    for column in range(0, n, LANES):
        for r in range(m):
            indices, values = phi.indices[first + r], phi.values[first + r]
            sums = load(cs, c_at + column, n - column)
            for i in range(len(values)):
                if not 0 <= indices[i] < k:
                    raise IndexError
                y = load(ys, b_at + indices[i] * b_row + column, n - column)
                sums = multiply_add(values[i], y, sums)
            store(outs, out_at + r * out_row + column, n - column, sums)


@rule
def add_sparse(out: Matrix, phi: Vectors, b: Matrix, shape: Shape) -> None:
    """out += aᵀ b, where a is the first k rows of `phi`."""
    (outs, out_at, out_row), (ys, b_at, b_row), (m, k, n) = out, b, shape
    for column in range(0, n, LANES):
        for r in range(k):
            indices, values = phi.indices[r], phi.values[r]
            y = load(ys, b_at + r * b_row + column, n - column)
            for i in range(len(values)):
                if not 0 <= indices[i] < m:
                    raise IndexError
                at = out_at + indices[i] * out_row + column
                store(outs, at, n - column, multiply_add(values[i], y, load(outs, at, n - column)))


@rule
def transpose(out: np.ndarray, a: Matrix, m: int) -> None:
    xs, at, n = a
    whole_m, whole_n = m - m % SIDE, n - n % SIDE
    for i in range(0, whole_m, SIDE):
        for j in range(0, whole_n, SIDE):
            flip(out, j * m + i, m, xs, at + i * n + j, n)
    for i in range(m):
        for j in range(whole_n if i < whole_m else 0, n):
            out[j * m + i] = xs[at + i * n + j]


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
