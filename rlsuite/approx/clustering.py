"""k-means, soft k-means and Gaussian mixtures. MacKay 2003, chapters 20 and 22."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Floats, Ints

# Keeps a cluster of identical points from becoming infinitely narrow.
MIN_VARIANCE = 1e-6
_CROWD = 5


class Mixture(NamedTuple):
    """k Gaussians with axis-aligned covariances: (k, d), (k, d) and (k,)."""

    centres: Floats
    variances: Floats
    weights: Floats

    def responsibilities(self, points: Floats) -> Floats:
        """(n, k): the probability that each Gaussian made each point, ∝ wₖ N(x; μₖ, σₖ²)."""
        precision = 1 / self.variances
        constant = (self.centres**2 * precision + np.log(2 * np.pi * self.variances)).sum(axis=1)
        varying = points @ (self.centres * precision).T - 0.5 * points**2 @ precision.T
        logs = varying + (np.log(self.weights) - 0.5 * constant)
        # The floor keeps products of these clear of subnormal numbers, which are slow.
        odds = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -100))
        return odds / odds.sum(axis=1, keepdims=True)


def kmeans(points: Floats, k: int, rng: np.random.Generator, restarts: int = 3) -> Mixture:
    """The best of several runs of Lloyd's algorithm. All clusters share one variance."""
    runs = [lloyd(points, _spread_out(points, k, rng)) for _ in range(restarts)]
    errors = [np.mean((points - centres[_nearest(points, centres)]) ** 2) for centres in runs]
    best = runs[np.argmin(errors)]
    return Mixture(best, np.full(best.shape, min(errors) + MIN_VARIANCE), np.full(k, 1 / k))


def lloyd(points: Floats, centres: Floats, iterations: int = 50) -> Floats:
    """Give each point to its nearest centre, move each centre to its points' mean, and repeat."""
    k = len(centres)
    for _ in range(iterations):
        owner = _nearest(points, centres)
        counts = np.bincount(owner, minlength=k)[:, None]
        sums = np.stack([np.bincount(owner, column, k) for column in points.T], axis=1)
        before, centres = centres, np.where(counts > 0, sums / np.maximum(counts, 1), centres)
        if np.array_equal(before, centres):
            break
    return centres


def _nearest(points: Floats, centres: Floats) -> Ints:
    closeness = points @ centres.T
    closeness -= 0.5 * (centres**2).sum(axis=1)
    return closeness.argmax(axis=1)


def hiding_points(centres: Floats, points: Floats) -> Floats:
    """A centre of very few points would give them away, so it moves to the mean of a few more."""
    hidden, sizes = centres.copy(), np.bincount(_nearest(points, centres), minlength=len(centres))
    for k in np.flatnonzero(sizes < _CROWD):
        distances = ((points - centres[k]) ** 2).sum(axis=1)
        hidden[k] = points[distances.argsort()[:_CROWD]].mean(axis=0)
    return hidden


def _spread_out(points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """k-means++: a point is drawn by its squared distance from those already drawn."""
    chosen = [points[rng.integers(len(points))]]
    distance = np.full(len(points), np.inf)
    while len(chosen) < k:
        distance = np.minimum(distance, ((points - chosen[-1]) ** 2).sum(axis=1))
        total = distance.cumsum()
        chosen.append(points[total.searchsorted(rng.random() * total[-1])])
    return np.array(chosen)


def expectation_maximisation(
    points: Floats, mixture: Mixture, iterations: int = 30, *, centres_only: bool = False
) -> Mixture:
    for _ in range(iterations):
        share = mixture.responsibilities(points)
        mass = share.sum(axis=0)
        share /= mass
        centres = share.T @ points
        if centres_only:
            mixture = mixture._replace(centres=centres)
        else:
            variances = np.maximum(share.T @ points**2 - centres**2, 0) + MIN_VARIANCE
            mixture = Mixture(centres, variances, mass / len(points))
    return mixture


def soft_kmeans(points: Floats, k: int, rng: np.random.Generator) -> Mixture:
    """Points are shared in proportion to exp(−β distance² / 2); 1/β is k-means' variance."""
    return expectation_maximisation(points, kmeans(points, k, rng), centres_only=True)


def gaussian_mixture(points: Floats, k: int, rng: np.random.Generator) -> Mixture:
    """Each cluster also learns its own weight and widths."""
    return expectation_maximisation(points, kmeans(points, k, rng))


METHODS: dict[str, Callable[[Floats, int, np.random.Generator], Mixture]] = {
    "kmeans": kmeans,
    "soft-kmeans": soft_kmeans,
    "gmm": gaussian_mixture,
}
