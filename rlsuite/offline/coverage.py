"""Which actions a log has tried where, and which of them a policy may rely on."""

import numpy as np

from rlsuite.approx.clustering import hiding_points, kmeans
from rlsuite.approx.features import MAX_FEATURES
from rlsuite.arrays import Bools, Floats, Ints, check_table_size, distinct
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.planning.estimate import Coverage
from rlsuite.policies.support import SUPPORTED, TRIED, Partition
from rlsuite.spaces.coordinates import Coordinates

_BY_CHANCE = 3.0  # standard deviations
_STEPS_A_CELL, _MOST_CELLS, _SAMPLE_A_CELL = 50, 200, 50


def is_finite(seen: Coordinates) -> bool:
    return seen.count <= MAX_FEATURES or (seen.whole and seen.size == 1)


def cells_for(x: Floats, seen: Coordinates, rng: np.random.Generator) -> Partition:
    """The states or, where they are not finite, clusters of them."""
    if seen.size == 1 and seen.count <= MAX_FEATURES:
        return Partition(np.arange(seen.low[0], seen.high[0] + 1)[:, None])
    if is_finite(seen):
        return Partition(x[distinct(x)[0]])
    k = int(np.clip(len(x) // _STEPS_A_CELL, 1, _MOST_CELLS))
    spread = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)
    sample = rng.choice(x, min(len(x), _SAMPLE_A_CELL * k), replace=False)
    middle = sample.mean(axis=0)
    sample = (sample - middle) / spread
    centres = hiding_points(kmeans(sample, k, rng, restarts=1).centres, sample)
    return Partition(centres * spread + middle, spread)


def counts_of(cell: Ints, action: Ints, n_cells: int, n_actions: int) -> Ints:
    """N(s,a)"""
    check_table_size(n_cells, n_actions)
    return np.bincount(cell * n_actions + action, minlength=n_cells * n_actions).reshape(
        n_cells, -1
    )


def often_tried(counts: Ints, enough: int) -> Bools:
    """An action needs enough tries, as in SPIBB (Laroche et al. 2019), unless chance alone could
    have left it behind the commonest.
    """
    most = counts.max(axis=1, keepdims=True)
    may_be_usual = most - counts <= _BY_CHANCE * np.sqrt(most + counts)
    return (counts >= enough) | (may_be_usual & (counts > 0))


def trust_in(counts: Ints, is_supported: Bools, are_in_order: bool) -> np.ndarray:
    """Where the log has never acted, the usual action of the nearest state is all there is to go
    by or, if the states have no order, that of the whole log.
    """
    is_visited: Bools = counts.any(axis=1)
    like = counts.sum(axis=0, keepdims=True)
    if are_in_order:
        visited = np.flatnonzero(is_visited)
        halfway = (visited[1:] + visited[:-1]) / 2
        like = counts[visited[halfway.searchsorted(np.arange(len(counts)))]]
    elsewhere = np.where(
        like == like.max(axis=1, keepdims=True), SUPPORTED, TRIED * counts.any(axis=0)
    )
    trust = np.where(is_supported, SUPPORTED, TRIED * (counts > 0))
    return np.where(is_visited[:, None], trust, elsewhere).astype(np.int8)


def coverage_of(data: Dataset, seen: Coordinates, taken: Coordinates) -> Coverage | None:
    """None for continuous actions. Continuous observations are counted in clusters."""
    if not taken.whole:
        return None
    x = data.parts["obs"]
    cells = cells_for(x, seen, np.random.default_rng(0))
    cell = cells.of(x)
    counts = np.bincount(distinct(np.column_stack([cell, data.parts["action"]]))[1])
    visited = len(np.unique(cell))
    states = int(seen.count) if is_finite(seen) else visited
    pairs = visited * int(taken.count)
    return Coverage(len(data), states, visited, pairs, len(counts), int((counts >= 10).sum()))
