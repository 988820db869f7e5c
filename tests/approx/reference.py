"""A network's forward pass in double precision, and gradients by finite differences."""

import itertools

import numpy as np

from rlsuite.approx.vectors import Vectors


def forward(sizes, weights, points, tanh=False, *, last_is_transposed=True):
    """Format 1 stored the last matrix as it did the others."""
    rest, x = np.array(weights, np.float64), np.array(points, np.float64)
    if len(sizes) == 2:
        return x @ rest.reshape(sizes)
    for m, n in itertools.pairwise(sizes):
        matrix, bias, rest = np.split(rest, [m * n, m * n + n])
        if not len(rest):
            return (
                x @ (matrix.reshape(n, m).T if last_is_transposed else matrix.reshape(m, n)) + bias
            )
        x = x @ matrix.reshape(m, n) + bias
        x = np.tanh(x) if tanh else np.maximum(x, 0)
    raise ValueError("there are weights left over")


def outputs(network, points, weights=None):
    weights = network.weights if weights is None else weights
    return forward(network.sizes, weights, points, network.tanh)


def randomise(network, seed=1, spread=0.5):
    network.weights[:] = spread * np.random.default_rng(seed).standard_normal(len(network.weights))
    return network


def check_gradient(found, objective, weights):
    steps, at = 1e-6 * np.eye(len(weights)), weights.astype(np.float64)
    expected = np.array([objective(at + step) - objective(at - step) for step in steps]) / 2e-6
    assert np.abs(expected).max() > 0.1
    assert np.allclose(found, expected, atol=1e-4, rtol=1e-4)


def vectors(points, dense=False):
    phi = Vectors(*np.shape(points), dense)
    phi.values[:] = points
    return phi
