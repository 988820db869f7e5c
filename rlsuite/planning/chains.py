"""Solves V = r + P V for one Markov chain, with each state accurate on its own scale."""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import linalg

from rlsuite.arrays import Bools, Floats
from rlsuite.models.graphs import can_reach

_DENSE_BELOW, _LARGE = 100, 1000
_MOST_MOVES = 1e13  # in a longer episode, the chance of ending is lost in the rounding of 1 − P
_MOST_REFINEMENTS = 10
_DIAGONAL = 1 + 1e-15  # keeps a pivot from rounding to 0; refinement takes the excess out again

_Solver = Callable[[Floats, bool], Floats]  # the flag asks for the transposed system


class Chain:
    """A chain that is sure to end. `leak` is each state's chance of ending, discounting included.

    The leak is given because 1 − ΣP would round a small one to nothing. For the same reason, the
    chance of staying put is never read: it is whatever the other chances leave.
    """

    def __init__(self, transitions: sparse.csr_array, leak: Floats) -> None:
        n, self._target, self._leak = len(leak), transitions.indices, leak
        self._source = np.repeat(np.arange(n, dtype=np.int32), np.diff(transitions.indptr))
        self._chance = np.where(self._source == self._target, 0.0, transitions.data)
        self._leaving = leak + np.bincount(self._source, self._chance, n)
        jumps = self._chance / self._leaving[self._source], self._target, transitions.indptr
        self._jumps = sparse.csr_array(jumps, (n, n))
        self._factors: _Solver | None = None

    def total(self, reward: Floats) -> Floats:
        """The expected sum of rewards. NaN where a large chain takes too long to end."""
        gains, losses = self.gains_and_losses(reward)
        return gains - losses

    def gains_and_losses(self, reward: Floats) -> tuple[Floats, Floats]:
        """The positive and the negative rewards summed apart, so that nothing cancels."""
        with np.errstate(all="ignore"):
            return self._sum(np.maximum(reward, 0.0)), self._sum(np.maximum(-reward, 0.0))

    def occupancy(self) -> Floats:
        """Roughly, the steps spent in each state, if about one episode starts from each."""
        # Equal starts would make the iterative solver break down on its first step.
        starts = 1.5 + np.sin(np.arange(len(self._leak))) / 2
        with np.errstate(all="ignore"):
            return self._roughly(starts, transposed=True) / self._leaving

    def _sum(self, reward: Floats) -> Floats:
        if not reward.any():
            return np.zeros(len(reward))
        if not self.too_long.any():
            return self._refined(reward)
        if len(reward) <= _LARGE:
            leak = self._leak / self._leaving
            return _eliminate(self._jumps.toarray(), leak, reward / self._leaving)
        values, kept = np.full(len(reward), np.nan), ~can_reach(self._jumps > 0, self.too_long)
        rest = Chain(self._jumps[kept][:, kept], (self._leak / self._leaving)[kept])
        values[kept] = rest._sum((reward / self._leaving)[kept])
        return values

    @functools.cached_property
    def too_long(self) -> Bools:
        """The states from which an episode is too long for an ordinary linear solve."""
        moves = self._leaving / self._leak  # at most; enough to know when discounted
        if not moves.max() < _MOST_MOVES:
            moves = self._roughly(np.ones(len(moves)))
        return ~((moves > 0.5) & (moves < _MOST_MOVES))

    def _refined(self, reward: Floats) -> Floats:
        """Iterative refinement. The residual is made of differences, which round far less."""
        values, last = self._roughly(reward / self._leaving), np.inf
        for _ in range(_MOST_REFINEMENTS):
            rise = self._chance * (values[self._target] - values[self._source])
            residual = reward - self._leak * values + np.bincount(self._source, rise, len(values))
            correction = self._roughly(residual / self._leaving)
            values = values + correction
            change = np.abs(correction)
            worst = change.max(where=change > 1e-10 * values, initial=0.0)
            if not 0 < worst < last / 2:
                break
            last = worst
        return values

    def _roughly(self, reward: Floats, transposed: bool = False) -> Floats:
        """(I − jumps)⁻¹ reward, where the jumps are the moves from one state to another."""
        if not (scale := np.abs(reward).max()) > 0:
            return reward
        if self._factors is None and len(reward) >= _LARGE:
            # A well-connected chain fills its factors in but converges fast; a grid is the reverse.
            system, values = self._system.T if transposed else self._system, None
            for _ in range(2):  # a long episode leaves it just short, and a fresh start mends that
                values, _ = linalg.bicgstab(system, reward / scale, values, rtol=1e-15, maxiter=100)
                residual, size = (
                    np.abs(system @ values - reward / scale).max(),
                    np.abs(values).max(),
                )
                if residual <= 1e-13 * size < np.inf:
                    return values * scale
                if not residual <= 1e-9 * size:
                    break
        self._factors = self._factors or self._factor()
        return self._factors(reward, transposed)

    @functools.cached_property
    def _system(self) -> sparse.csr_array:
        return _DIAGONAL * sparse.eye_array(len(self._leak), format="csr") - self._jumps

    def _factor(self) -> _Solver:
        """Factors the transpose, which needs no row swaps. A swap would mix two states' scales."""
        n = len(self._leak)
        if n < _DENSE_BELOW:  # setting up a sparse solve would take ten times as long
            lu, pivots, _ = lapack.dgetrf(_DIAGONAL * np.eye(n) - self._jumps.toarray().T)
            return lambda reward, transposed: lapack.dgetrs(lu, pivots, reward, 1 - transposed)[0]
        try:
            factors = linalg.splu(_with_hubs_last(self._system).T, diag_pivot_thresh=0.0)
        except RuntimeError:  # singular to working precision
            return lambda reward, transposed: np.full(n, np.nan)
        return lambda reward, transposed: factors.solve(reward, "N" if transposed else "T")


def _with_hubs_last(system: sparse.csr_array) -> sparse.csr_array:
    """A state that very many lead to fills the factors in, unless it is eliminated last.

    The solver leaves for last only those that lead to very many, so a hub is given moves of 0.
    """
    n = system.shape[0]
    hubs = np.bincount(system.indices, minlength=n) > 10 * n**0.5
    if not hubs.any():
        return system
    moves = system.tocoo()
    back = hubs[moves.col]
    places = np.append(moves.row, moves.col[back]), np.append(moves.col, moves.row[back])
    return sparse.csr_array((np.append(moves.data, np.zeros(back.sum())), places), (n, n))


def _eliminate(moves: Floats, leak: Floats, reward: Floats) -> Floats:
    """Gaussian elimination that never subtracts (Grassmann, Taksar & Heyman 1985).

    It is slow, but accurate however long the episode.
    """
    table = np.column_stack([reward, leak, moves])
    for s in reversed(range(len(table))):
        row, before = table[s, : s + 2], np.flatnonzero(table[:s, s + 2])
        row /= row[1:].sum()
        table[before, : s + 2] += np.outer(table[before, s + 2], row)
    values = table[:, 0].copy()
    for s in range(len(table)):
        values[s] += table[s, 2 : s + 2] @ values[:s]
    return values
