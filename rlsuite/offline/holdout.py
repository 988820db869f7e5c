"""Cuts a log into pieces that are nearly independent, to hold some back or to resample them."""

import math
from typing import Any

import numpy as np

from rlsuite.arrays import Bools, Ints
from rlsuite.offline.coverage import never_succeeds
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.policies.support import summary_of

FEWEST = 10  # pieces, for an interval to mean anything
_ENOUGH, _SHORTEST = 50, 20


def pieces_of(data: Dataset, may_cut: bool) -> Ints:
    """Each row's episode. A task that never ends may have few, so those are cut into stretches."""
    begins = data.beginnings
    if may_cut and data.episodes < _ENOUGH and not data.terminated.any():
        begins = begins | (time_steps(begins) % max(len(data) // _ENOUGH, _SHORTEST) == 0)
    return np.cumsum(begins, dtype=np.int64) - 1


def time_steps(beginnings: Bools) -> Ints:
    rows = np.arange(len(beginnings))
    return rows - np.maximum.accumulate(rows * beginnings)


def hold_back(data: Dataset, share: float, may_cut: bool, rng: np.random.Generator) -> Bools:
    """Which rows to keep from the agent: none, if they would be too few to judge it by."""
    piece = pieces_of(data, may_cut)
    n_pieces = int(piece[-1]) + 1
    n_held = min(round(share * n_pieces), n_pieces - 1)
    return np.isin(piece, rng.permutation(n_pieces)[: n_held * (n_held >= FEWEST)])


def least_share(data: Dataset, may_cut: bool) -> float | None:
    """One that holds back enough to judge by, or None if that would be over half of the log."""
    share = math.ceil(100 * FEWEST / (pieces_of(data, may_cut)[-1] + 1)) / 100
    return share if share <= 0.5 and not never_succeeds(data) else None


def held_back(agent: Any, data: Dataset) -> Bools | None:
    """The rows that `fit` kept from the agent. None if this is not the log that it was given."""
    summary = summary_of(agent)
    if not summary or summary.fingerprint != data.fingerprint:
        return None
    return np.unpackbits(summary.held_back, count=len(data)).astype(np.bool_)
