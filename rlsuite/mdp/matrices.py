"""Reads a model given as transition and reward matrices."""

from typing import Any

import numpy as np
from scipy import sparse

from rlsuite.errors import RlsuiteError

_P_SHAPE = "P must have shape (A, S, S), or be a list of A sparse S×S matrices"


def outcomes_of_matrices(P: Any, R: Any) -> dict[str, Any]:
    """The arguments of `MDP.from_outcomes`."""
    matrices = _stack(P, _P_SHAPE)
    n_actions, n_states = len(matrices), matrices[0].shape[0]
    entries = [matrix.tocoo() for matrix in matrices]
    state = np.concatenate([entry.row for entry in entries])
    action = np.repeat(np.arange(n_actions), [entry.nnz for entry in entries])
    for a, matrix in enumerate(matrices):
        if (empty := np.diff(matrix.indptr) == 0).any():
            raise RlsuiteError(
                f"the probabilities of state {empty.argmax()}, action {a} sum to 0; they must sum "
                "to 1 (MDP.from_outcomes takes illegal actions and terminal states)"
            )
    return {
        "n_states": n_states,
        "n_actions": n_actions,
        "state": state,
        "action": action,
        "next_state": np.concatenate([entry.col for entry in entries]),
        "probability": np.concatenate([entry.data for entry in entries]),
        "reward": _rewards(R, entries, state, action),
    }


def _stack(given: Any, problem: str) -> list[Any]:
    try:
        matrices = [sparse.csr_array(matrix, dtype=np.float64) for matrix in given]
    except (TypeError, ValueError):
        raise RlsuiteError(problem) from None
    shapes = {matrix.shape for matrix in matrices}
    if not matrices or shapes != {(matrices[0].shape[0],) * 2}:
        raise RlsuiteError(f"{problem}; got {len(matrices)} of shape {sorted(shapes)}")
    return matrices


def _rewards(R: Any, entries: list[Any], state: np.ndarray, action: np.ndarray) -> np.ndarray:
    A, S = len(entries), entries[0].shape[0]
    problem = f"R must have shape ({S},), ({S}, {A}) or ({A}, {S}, {S})"
    if not (isinstance(R, list | tuple) and any(map(sparse.issparse, R))):
        try:
            R = np.asarray(R.toarray() if hasattr(R, "toarray") else R, np.float64)
        except (TypeError, ValueError):
            raise RlsuiteError(f"{problem}, and hold numbers") from None
        if R.shape == (S,):
            return R[state]
        if R.shape == (S, A):
            return R[state, action]
        if R.shape != (A, S, S):
            raise RlsuiteError(f"{problem}; got {R.shape}")
    matrices = _stack(R, problem)
    if (len(matrices), matrices[0].shape[0]) != (A, S):
        raise RlsuiteError(problem)
    for a, matrix in enumerate(matrices):
        if np.isnan(matrix.data).any():
            raise RlsuiteError(f"action {a} has a reward of nan; rewards must be finite numbers")
    return np.concatenate([r[p.row, p.col] for r, p in zip(matrices, entries, strict=True)])
