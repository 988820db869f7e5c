"""Fitted Q evaluation, with one value for each pair. For a table, that is the learned model.

Q(s,a) = the mean, over the steps that take a in s, of r + γ Σ π(a'|s') Q(s',a')

Le, Voloshin & Yue 2019. The equations are linear, so they are solved and not iterated.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from rlsuite.arrays import Bools, Floats, Ints, distinct
from rlsuite.models.graphs import can_reach

_DENSE_BELOW = 200
_ROUNDING = 1e-9


class Steps(NamedTuple):
    """A pair is a cell and an action. Each distinct observation is a point, in one cell."""

    point: Ints
    pair: Ints
    reward: Floats
    next_point: Ints
    terminated: Bools
    beginnings: Bools
    piece: Ints  # what is resampled: an episode, or a stretch of one
    policy: sparse.csr_array  # (points, pairs): π, without the pairs that are never logged
    cell: Ints  # of each point
    starts: Ints  # the first points of all the log's episodes, even those not among these steps
    gamma: float

    @property
    def n_pieces(self) -> int:
        return int(self.piece.max()) + 1

    def probabilities(self) -> Floats:
        """π(a|s), for each step."""
        return np.asarray(self.policy[self.point, self.pair])


class Values(NamedTuple):
    """Each has two columns: the rewards until the policy leaves the log, and the discounted
    probability that it does.
    """

    q: Floats  # for each pair
    v: Floats  # for each point


class FittedQEvaluation:
    def __init__(self, steps: Steps) -> None:
        self._gamma, self._n_pairs = steps.gamma, steps.policy.shape[1]
        self._used = np.unique(steps.policy.indices)  # no other pair's value matters
        self._policy = steps.policy[:, self._used]
        self._unknown = _rest(self._policy.sum(axis=1))
        rows = np.isin(steps.pair, self._used)
        pair, piece = np.searchsorted(self._used, steps.pair[rows]), steps.piece[rows]
        goes_on, n_used = ~steps.terminated[rows], len(self._used)

        def by_piece(amount: np.ndarray, place: np.ndarray, n: int) -> sparse.csr_array:
            return sparse.csr_array((amount, (place, piece)), (n, steps.n_pieces))

        self._counts = by_piece(np.ones(len(pair)), pair, n_used)
        self._rewards = by_piece(steps.reward[rows], pair, n_used)
        firsts, outcome = distinct(np.column_stack([pair, steps.next_point[rows]]))
        self._outcomes = by_piece(1.0 * goes_on, outcome, len(firsts))
        self._from, self._to = pair[firsts], steps.next_point[rows][firsts]
        self._offsets = np.searchsorted(self._from, np.arange(n_used + 1))
        self._guess = np.zeros((n_used, 2))
        # Setting up sparse products would take most of a small model's time.
        self._is_dense = max(self._policy.shape) < _DENSE_BELOW
        if self._is_dense:
            self._policy = self._policy.toarray()

    def values(self, weights: np.ndarray) -> Values:
        """With each piece of the log counted `weights` times."""
        count, gamma = self._counts @ weights, self._gamma
        share = 1 / np.maximum(count, 1)
        probabilities = (self._outcomes @ weights) * share[self._from]
        arrivals = self._arrivals(probabilities)
        moves = gamma * (arrivals @ self._policy)
        leaves = gamma * (arrivals @ self._unknown) + (count == 0)
        known = np.column_stack([(self._rewards @ weights) * share, leaves])
        if gamma == 1 and len(count):
            # A loop that the log never leaves has no value that it could tell.
            is_stuck = ~_can_reach(moves, _rest(moves.sum(axis=1)) > 0)
            if is_stuck.any():
                moves, known[is_stuck] = sparse.diags_array(1.0 * ~is_stuck) @ moves, (0, 1)
        self._guess = self._solve(moves, known)
        q, v = np.zeros((self._n_pairs, 2)), self._policy @ self._guess
        q[self._used] = self._guess
        v[:, 1] += self._unknown
        return Values(q, v)

    def _arrivals(self, probabilities: Floats) -> Any:
        """(pairs, points)"""
        shape = self._policy.shape[::-1]
        if not self._is_dense:
            return sparse.csr_array((probabilities, self._to, self._offsets), shape)
        arrivals = np.zeros(shape)
        arrivals[self._from, self._to] = probabilities
        return arrivals

    def _solve(self, moves: Any, known: Floats) -> Floats:
        """Q = known + moves Q"""
        if len(known) < _DENSE_BELOW:
            return np.linalg.solve(np.eye(len(known)) - moves, known)
        system = sparse.eye_array(len(known), format="csr") - moves
        found = [
            linalg.bicgstab(system, column, guess, rtol=1e-7, maxiter=200)
            for column, guess in zip(known.T, self._guess.T, strict=True)
        ]
        q = np.column_stack([column for column, _ in found])
        # Iteration is slow on a long chain, whose factors stay sparse.
        is_solved = np.abs(system @ q - known).max() <= 1e-5 * np.abs(known).max()
        return q if is_solved else linalg.splu(system.tocsc()).solve(known)


def _can_reach(moves: Any, targets: Bools) -> Bools:
    if sparse.issparse(moves):
        return can_reach(moves > 0, targets)
    while ((more := targets | (moves @ targets > 0)) != targets).any():
        targets = more
    return targets


def _rest(probabilities: Floats) -> Floats:
    return np.where(probabilities < 1 - _ROUNDING, 1 - probabilities, 0.0)
