"""The vector kernels against NumPy, compiled and as plain Python.

Each matrix lies among NaNs, which a stray read would spread and a stray write would replace. Small
whole numbers keep the arithmetic exact.
"""

import itertools
from typing import Any

import numpy as np
import pytest

from rlsuite.approx import matrices
from rlsuite.approx.network import Adam, Network, PlainStep
from rlsuite.approx.vectors import Vectors
from rlsuite.jit import Struct, compiled
from rlsuite.jit.lanes import (
    LANES,
    load,
    multiply_add,
    spread,
    square_root,
    store,
    total,
    where_above,
)
from tests.approx.reference import outputs, randomise, vectors
from tests.helpers import same, uncompiled

FENCE = 1e6
WIDTHS = 1, 3, 16, 17, 64, 65, 130
SHAPES = [*itertools.product(range(1, 10), [3], WIDTHS), *itertools.product([5], WIDTHS, [1, 17])]


class Kernels(Struct):
    """A way in to each. Only a method with annotations can be one."""

    @compiled
    def lanes(self, out: Any, xs: Any, n: Any):
        x, y = load(xs, 1, n), spread(xs, 2)
        store(out[0], 1, n, multiply_add(x, y, 3.0))
        store(out[1], 1, n, (x + y) * (1 - x) / 4.0)
        store(out[2], 1, n, where_above(x, y, square_root(x * x), -1.0))
        store(out[3], 1, n, total(x))

    @compiled
    def multiply(self, out: Any, c: Any, a: Any, a_step: Any, b: Any, shape: Any):
        matrices.multiply(out, c, a, a_step, b, shape)

    @compiled
    def multiply_transposed(self, out: Any, bias: Any, a: Any, b: Any, shape: Any):
        matrices.multiply_transposed(out, bias, a, b, shape)

    @compiled
    def multiply_sparse(self, out: Any, c: Any, phi: Any, first: Any, b: Any, shape: Any):
        matrices.multiply_sparse(out, c, phi, first, b, shape)

    @compiled
    def add_sparse(self, out: Any, phi: Any, b: Any, shape: Any):
        matrices.add_sparse(out, phi, b, shape)

    @compiled
    def transpose(self, out: Any, a: Any, m: Any):
        matrices.transpose(out, a, m)

    @compiled
    def activate(self, signals: Any, m: Any, n: Any, is_tanh: Any):
        matrices.activate(signals, m, n, is_tanh)

    @compiled
    def pass_back(self, slopes: Any, signals: Any, m: Any, n: Any, is_tanh: Any):
        matrices.pass_back(slopes, signals, m, n, is_tanh)


@pytest.fixture(params=["compiled", "plain"])
def made(request):
    return uncompiled if request.param == "plain" else lambda struct: struct


@pytest.fixture
def whole():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.integers(-4, 5, shape).astype(float)


@pytest.fixture
def kernels(made, monkeypatch):
    """As plain Python they fail on reading outside a matrix, even if they drop what they read."""

    def watched(array, at, n):
        lanes = load(array, at, n)
        assert (abs(lanes) < FENCE).all()
        return lanes

    if made is uncompiled:
        monkeypatch.setattr(matrices, "load", watched)
    return made(Kernels())


def laid(matrix):
    m, n = matrix.shape
    array = np.full((m + 2, n + 2), np.nan, np.float32)
    array[1:-1, 1:-1] = matrix
    return np.append(array, np.full(4 * LANES, np.nan, np.float32)), n + 3, n + 2


def sparse(dense_width, rows, whole):
    """Three entries a row, whose indices may repeat, and the matrix that they stand for."""
    phi, dense = Vectors(rows, 3), np.zeros((rows, dense_width))
    phi.indices[:], phi.values[:] = (37 * whole(rows, 3)) % dense_width, whole(rows, 3)
    np.add.at(dense, (np.arange(rows)[:, None], phi.indices), phi.values)
    return phi, dense


@pytest.mark.parametrize("n", [0, 1, 3, LANES - 1, LANES, LANES + 1, 2**32 + 1])
def test_lanes_work_on_the_first_n_numbers_and_no_more(n, made, whole):
    xs, out = whole(2 * LANES).astype(np.float32), np.full((4, 2 * LANES), np.nan, np.float32)
    x, y, expected = xs[1 : 1 + min(n, LANES)], xs[2], out.copy()
    each = x * y + 3, (x + y) * (1 - x) / 4, np.where(x > y, abs(x), -1), x.sum() + 0 * x
    expected[:, 1 : 1 + len(x)] = each
    made(Kernels()).lanes(out, xs, n)
    assert same(out, expected)


def test_a_product_is_added_to_a_matrix_or_to_one_row_over_and_over(kernels, whole):
    for m, k, n in SHAPES:
        a, b, c = whole(m, k), whole(k, n), whole(m, n)
        out = laid(c)
        kernels.multiply(out, out, laid(a), 1, laid(b), (m, k, n))
        assert same(out, laid(c + a @ b))

        array, at, row = laid(a.T)
        kernels.multiply(out, (*laid(c[:1])[:2], 0), (array, at, 1), row, laid(b), (m, k, n))
        assert same(out, laid(c[0] + a @ b))


def test_a_product_with_a_transposed_matrix(kernels, whole):
    for m, n, k in SHAPES:
        a, b, bias, out = whole(m, k), whole(n, k), whole(n).astype(np.float32), laid(whole(m, n))
        kernels.multiply_transposed(out, bias, laid(a), laid(b), (m, k, n))
        assert same(out, laid(bias + a @ b.T))


def test_products_with_sparse_rows(kernels, whole):
    for m, k, n in SHAPES:
        (phi, a), b, bias, out = sparse(k, m + 2, whole), whole(k, n), whole(1, n), whole(m, n)
        found = laid(out)
        kernels.multiply_sparse(found, laid(bias), phi, 2, laid(b), (m, k, n))
        assert same(found, laid(bias + a[2:] @ b))

        found = laid(b)
        kernels.add_sparse(found, phi, laid(out), (k, m, n))
        assert same(found, laid(b + a[:m].T @ out))


def test_a_transpose_by_blocks_leaves_out_no_edge(kernels, whole):
    for m, _, n in SHAPES:
        a, out = np.r_[np.nan, whole(m * n)].astype(np.float32), np.full(m * n + 9, 99, np.float32)
        kernels.transpose(out, (a, 1, n), m)
        assert same(out, np.r_[a[1:].reshape(m, n).T.ravel(), [99] * 9])


def test_activations_and_their_derivatives(kernels, whole):
    for m, _, n in SHAPES:
        x, d = whole(m, n), whole(m, n)
        for is_tanh, y, slope in (False, x.clip(0), x > 0), (True, np.tanh(x), 1 - x * x):
            signals, slopes = laid(x), laid(d)
            kernels.pass_back(slopes, signals, m, n, is_tanh)
            assert same(slopes, laid(d * slope))
            signals[0][np.isnan(signals[0])] = -FENCE  # an activation would leave a NaN as it is
            kernels.activate(signals, m, n, is_tanh)
            assert np.allclose(signals[0], np.nan_to_num(laid(y)[0], nan=-FENCE), 0, 2e-6)


def test_tanh_is_within_its_stated_error_everywhere_and_hides_no_nan(made):
    far = np.geomspace(1e-30, 1e38, 1000)
    x = np.r_[np.linspace(-9, 9, 100_001), far, -far, np.inf, -np.inf, np.nan].astype(np.float32)
    y = x.copy()
    made(Kernels()).activate((y, 0, 0), 1, len(y), True)
    assert np.allclose(y, np.tanh(x.astype(float)), rtol=0, atol=2e-6, equal_nan=True)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("dense", [False, True])
def test_a_network_gives_a_point_the_same_outputs_in_any_batch(width, dense, made, whole):
    sizes, points = [5, width, 17, width], whole(9, 5)
    network = made(randomise(Network(sizes, np.random.default_rng(0), True, rows=9), spread=0.2))
    alone = np.array([network.output(vectors(points), row).copy() for row in range(9)])
    assert np.allclose(alone, outputs(network, points), atol=1e-5)
    for first in range(9):
        network.forward(vectors(points, dense), first, 9 - first)
        assert same([network.outputs(row) for row in range(9 - first)], list(alone[first:]))


@pytest.mark.parametrize(("tanh", "variance"), [(False, 2 / 200), (True, 1 / 200)])
def test_a_hidden_layer_starts_with_the_variance_of_he_or_of_lecun(tanh, variance):
    hidden = Network([200, 100, 1], np.random.default_rng(0), tanh).weights[: 200 * 100]
    assert np.mean(hidden**2) == pytest.approx(variance, rel=0.05)


def test_a_network_checks_every_size_that_its_kernels_trust(made):
    network = made(Network([3, 4, 2], np.random.default_rng(0), rows=2))
    phi, gradient, short = Vectors(3, 3), np.zeros_like(network.weights), Vectors(1, 3)

    def refused(phi, count):
        with pytest.raises(IndexError):
            network.forward(phi, 0, count)
        with pytest.raises(IndexError):
            network.backward(phi, count, gradient)

    refused(phi, 3)
    refused(short, 2)
    refused(Vectors(1, 3, dense=True), 2)
    for index in -1, 3:
        short.indices[0, 1] = index
        refused(short, 1)
    with pytest.raises(IndexError):
        network.backward(phi, 1, gradient[:-1])
    network.weights, gradient = network.weights[:-1], gradient[:-1]
    refused(phi, 1)


@pytest.mark.parametrize("n", WIDTHS)
def test_adam_follows_its_definition_and_clears_the_gradient(n, made, whole):
    adam, w, mean, square = made(Adam(n)), whole(n), 0, 0
    weights, gradient = room = np.full((2, n + LANES), 99, np.float32)
    weights[:n] = w
    for t in range(1, 6):
        g = gradient[:n] = whole(n)
        adam.ascend(weights[:n], gradient[:n], 0.1)
        mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
        w = w + 0.1 * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
        assert np.allclose(weights[:n], w, rtol=0, atol=1e-5)
        assert not gradient[:n].any()
    assert (room[:, n:] == 99).all()


def test_adam_halves_its_step_where_the_gradient_is_as_small_as_epsilon(made):
    weights, gradient = np.array([[0], [1e-8 / np.sqrt(0.001)]], np.float32)  # so √v = ε
    made(Adam(1)).ascend(weights, gradient, 0.1)
    assert weights[0] == pytest.approx(0.05, rel=1e-4)


def test_adam_lets_no_mean_become_subnormal(made):
    adam, weights = made(Adam(2)), np.zeros(2, np.float32)
    adam.mean[:], adam.square[:] = [1e-29, -1e-29], 1.01e-30
    for steps, is_left in (1, True), (30, False):
        for _ in range(steps):
            adam.ascend(weights, np.zeros(2, np.float32), 0.1)
        assert (np.r_[adam.mean, adam.square] != 0).tolist() == [is_left] * 4


@pytest.mark.parametrize("short", range(4))
def test_adam_refuses_arrays_of_unequal_lengths(short, made):
    adam, arrays = made(Adam(5)), [np.ones(5 - (i == short), np.float32) for i in range(4)]
    adam.mean, adam.square, weights, gradient = arrays
    with pytest.raises(IndexError):
        adam.ascend(weights, gradient, 0.1)


def test_a_plain_step_is_alpha_times_the_gradient(made):
    step, (weights, gradient) = made(PlainStep()), np.array([[1, 2], [6, -4]], np.float32)
    step.ascend(weights, gradient, 0.5)
    assert (weights.tolist(), gradient.tolist(), step.updates) == ([4, 0], [0, 0], 1)


def test_sparse_vectors_act_as_the_dense_ones_that_they_stand_for(whole):
    (phi, dense), w, first = sparse(7, 4, whole), whole(7), Vectors(1, 3)
    for row in range(4):
        first.take(phi, row)
        assert phi.dot(row, w) == first.dot(0, w) == dense[row] @ w
        phi.add_to(found := w.copy(), 3.0, row)
        assert same(found, w + 3 * dense[row])
    assert vectors([[1, 1], [3, -4]]).square(1) == 25


def test_vectors_are_dense_only_when_promised_and_as_wide_as_the_features():
    assert Vectors(4, 3, dense=True).is_dense(3)
    assert not Vectors(4, 3, dense=True).is_dense(5)
    assert not Vectors(4, 3).is_dense(3)
