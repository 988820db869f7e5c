"""A log and a policy, reduced to what the estimators need."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rlsuite.arrays import Bools, Floats, Ints


class Steps(NamedTuple):
    """A pair is a cell and an action. Each distinct observation is a point, in one cell."""

    point: Ints
    pair: Ints
    reward: Floats
    next_point: Ints
    terminated: Bools
    piece: Ints  # what is resampled: an episode, or a stretch of one
    policy: sparse.csr_array  # (points, pairs): π, less its chance of a pair that is never logged

    @property
    def n_pieces(self) -> int:
        return int(self.piece.max()) + 1

    def chances(self) -> Floats:
        """π(a|s), for each step."""
        return np.asarray(self.policy[self.point, self.pair])
