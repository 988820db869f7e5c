"""Checks the chances of observations, and stores them sparsely."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import ROUNDING, SUM_TOLERANCE

if TYPE_CHECKING:
    from scipy import sparse


def checked_emissions(given: Any, mdp: MDP, names: Sequence[str] | None) -> sparse.csr_array:
    """(A·S, O), from an array of (S, O) or (A, S, O), or a sparse matrix of (S, O) or (A·S, O)."""
    from scipy import sparse

    S, A = mdp.n_states, mdp.n_actions
    problem = f"emissions must be numbers of shape ({S}, O) or ({A}, {S}, O)"
    try:
        if not sparse.issparse(given):
            given = np.asarray(given, np.float64)
            given = given.reshape(A * S, -1) if given.shape[:-1] == (A, S) else given
        matrix = sparse.csr_array(given, dtype=np.float64, copy=True)
    except (TypeError, ValueError):
        raise RlsuiteError(problem) from None
    if matrix.ndim != 2 or matrix.shape[0] not in (S, A * S):
        raise RlsuiteError(f"{problem}; got {matrix.shape}")
    if names is not None and len(names) != matrix.shape[1]:
        raise RlsuiteError(f"{len(names)} names are given for {matrix.shape[1]} observations")
    matrix = matrix[np.arange(A * S) % matrix.shape[0]]
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    totals = matrix.sum(axis=1)
    if (wrong := ~(abs(totals - 1) <= SUM_TOLERANCE) | ((matrix < 0).sum(axis=1) > 0)).any():
        a, s = divmod(int(wrong.argmax()), S)
        raise RlsuiteError(
            f"the emissions of action {mdp.name_of_action(a)} into state {mdp.name_of_state(s)} "
            f"sum to {totals[wrong][0]:g}; they must be non-negative and sum to 1"
        )
    matrix.data /= np.repeat(
        np.where(abs(totals - 1) > ROUNDING, totals, 1), np.diff(matrix.indptr)
    )
    return matrix
