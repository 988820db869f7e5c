import itertools

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from rlsuite import RlsuiteError
from rlsuite.approx.features import (
    MAX_TILES,
    Fourier,
    FromFunction,
    OneHot,
    Polynomial,
    RadialBasis,
    Tiles,
)
from rlsuite.approx.scaler import Scaler

POINTS = np.random.default_rng(0).random((200, 3))


def unit_cube(size=3):
    return Scaler(np.zeros(size), np.ones(size))


def endless(size=3):
    return Scaler(np.full(size, -np.inf), np.full(size, np.finfo(np.float32).max))


def test_running_and_batch_scaling_match_scikit_learn():
    points = POINTS * [1e-4, 1, 1e4] + [0, 50, -3]
    running, batch = endless(), endless()
    for x in points:
        running.watch(x)
    batch.fit(points)
    for scaler in running, batch:
        assert np.allclose(scaler.transform(points), StandardScaler().fit_transform(points))


def test_a_bounded_coordinate_keeps_the_scale_of_its_bounds():
    scaler = Scaler(np.array([2.0, 5.0]), np.array([4.0, 5.0]))
    scaler.fit(POINTS[:, :2])
    assert np.allclose(scaler.transform(np.array([[4.0, 5.0]])), [[3**0.5, 0]])


@pytest.mark.parametrize("degree", [1, 4])
def test_polynomials_match_scikit_learn(degree):
    features = Polynomial(endless(), degree)
    features.fit(POINTS)
    expected = PolynomialFeatures(degree).fit_transform(StandardScaler().fit_transform(POINTS))
    assert np.allclose(features.transform(POINTS), expected)


def test_one_hot_matches_scikit_learn():
    points = np.array(list(itertools.product([-1, 0, 1], [5, 6])), float)
    expected = OneHotEncoder(sparse_output=False).fit_transform(points @ [[10], [1]])
    assert np.array_equal(OneHot(points[0], points[-1]).transform(points), expected)


def test_fourier_features_are_the_cosines_of_the_definition():
    frequencies = np.array(list(itertools.product(range(4), repeat=3)))
    expected = np.cos(np.pi * POINTS @ frequencies.T)
    assert np.allclose(Fourier(unit_cube(), 3).transform(POINTS), expected)


def test_points_share_fewer_tiles_the_farther_apart_they_are():
    # Tiles are 1/5 wide and shifted by 1/20, so every 1/20 moved loses one of the four.
    phi = Tiles(unit_cube(1), 4, 5).transform(0.01 + np.arange(6)[:, None] / 20)
    assert (phi @ phi[0]).tolist() == [4, 3, 2, 1, 0, 0]


def test_hashed_tiles_spread_over_the_whole_table():
    tiles = Tiles(unit_cube(8), 8, 8)
    phi = tiles.transform(np.random.default_rng(0).random((400, 8)))
    assert (tiles.n, set(phi.sum(axis=1))) == (MAX_TILES, {8})
    by_chance = MAX_TILES * (1 - np.exp(-400 * 8 / MAX_TILES))
    assert phi.any(axis=0).sum() == pytest.approx(by_chance, rel=0.05)


@pytest.mark.parametrize("method", ["kmeans", "soft-kmeans", "gmm"])
def test_radial_features_are_normalised_gaussians_twice_as_wide_as_the_clusters(method):
    basis = RadialBasis(unit_cube(), 5, method, np.random.default_rng(0))
    basis.fit(POINTS)
    z = basis.scaler.transform(POINTS)
    bumps = zip(basis.centres, basis.precisions, basis.log_heights, strict=True)
    logs = np.transpose(
        [
            multivariate_normal(c, 4 / p).logpdf(z)
            - multivariate_normal(c, 4 / p).logpdf(c)
            + h / 4
            for c, p, h in bumps
        ]
    )
    assert np.allclose(basis.transform(POINTS), softmax(logs, axis=1))
    assert [basis.cell_of(x) for x in POINTS] == logs.argmax(axis=1).tolist()


def test_radial_features_are_placed_once_from_a_stream():
    basis = RadialBasis(endless(1), 2, "kmeans", np.random.default_rng(0))
    for x in [[-3.0], [7.0]] * 500:
        assert len(basis.sample) and not basis.is_full()
        basis.watch(np.array(x))
    assert basis.is_full()
    basis.place()
    basis.watch(np.array([1e6]))
    assert sorted(basis.middle(k)[0] for k in range(2)) == pytest.approx([-3, 7])


def test_too_many_features_and_a_function_that_misbehaves_are_refused():
    with pytest.raises(RlsuiteError, match="fourier:9 would make over 100,000"):
        Fourier(unit_cube(30), 9)
    for function in (lambda x: [np.nan], lambda x: [1] * int(x[0] * 9 + 1), lambda x: "text"):
        with pytest.raises(RlsuiteError, match="finite numbers"):
            FromFunction(function, POINTS[0]).transform(POINTS)
