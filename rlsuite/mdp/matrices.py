"""Reads a model given as transition and reward matrices."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rlsuite.arrays import Floats, check_table_size
from rlsuite.errors import RlsuiteError
from rlsuite.mdp import validation

_P_SHAPE = "P must have shape (A, S, S), or be a list of A sparse S×S matrices"


def model_of_matrices(cls: Any, P: Any, R: Any, gamma: float, start: ArrayLike | None) -> Any:
    """`cls` is `MDP`, which calls this."""
    matrix = _by_state_and_action(P, _P_SHAPE)
    n_states = matrix.shape[1]
    n_actions, counts = matrix.shape[0] // n_states, np.diff(matrix.indptr)
    check_table_size(n_states, n_actions)
    if not counts.all():
        s, a = divmod(counts.argmin(), n_actions)
        raise RlsuiteError(
            f"the probabilities of state {s}, action {a} sum to 0; they must sum "
            "to 1 (MDP.from_outcomes takes illegal actions and terminal states)"
        )
    rewards = _rewards(R, n_states, n_actions)
    if isinstance(rewards, np.ndarray):
        reward = np.repeat(rewards.ravel(), counts)
    else:
        reward = rewards[np.repeat(np.arange(len(counts)), counts), matrix.indices]

    excess = np.abs(matrix @ np.ones(n_states) - 1).max()
    if not (excess <= validation.ROUNDING and matrix.data.min() > 0 and np.isfinite(reward).all()):
        # The general builder is slower, but it mends rounding and names a fault.
        state, action = np.divmod(np.repeat(np.arange(len(counts)), counts), n_actions)
        columns = {"next_state": matrix.indices, "probability": matrix.data, "reward": reward}
        return cls.from_outcomes(
            n_states, n_actions, state=state, action=action, **columns, start=start, gamma=gamma
        )
    mdp = cls(
        n_states,
        n_actions,
        offsets=matrix.indptr.astype(np.int64),
        next_state=matrix.indices.astype(np.int32, copy=False),
        probability=matrix.data,
        reward=reward,
        terminated=np.zeros(matrix.nnz, np.bool_),
        start=validation.check_start(start, n_states),
        gamma=gamma,
    )
    # The model would only derive again what it has just been given.
    vars(mdp)["transitions"] = matrix
    if isinstance(rewards, np.ndarray):
        vars(mdp)["expected_reward"] = rewards
    return mdp


def _by_state_and_action(given: Any, problem: str) -> sparse.csr_array:
    """A matrices of (S, S), as one of (S·A, S) that shares no memory with them."""
    try:
        matrices = [sparse.csr_array(matrix, dtype=np.float64) for matrix in given]
    except (TypeError, ValueError):
        raise RlsuiteError(problem) from None
    shapes = {matrix.shape for matrix in matrices}
    if not matrices or shapes != {(matrices[0].shape[0] or 1,) * 2}:
        raise RlsuiteError(f"{problem}; got {len(matrices)} of shape {sorted(shapes)}")
    n_states, n_actions = matrices[0].shape[0], len(matrices)
    validation.check_outcome_count(sum(matrix.nnz for matrix in matrices))
    rows = np.arange(n_actions * n_states, dtype=np.int32).reshape(n_actions, n_states).T.ravel()
    for matrix in matrices:
        matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix, np.int32)
    stacked = sparse.vstack(matrices, format="csr")[rows]
    stacked.sum_duplicates()  # sorts too, so that SciPy never needs to do so in place later
    return stacked


def _rewards(R: Any, S: int, A: int) -> Floats | sparse.csr_array:
    """A table of (S, A), or a matrix of (S·A, S)."""
    problem = f"R must have shape ({S},), ({S}, {A}) or ({A}, {S}, {S})"
    if not (isinstance(R, list | tuple) and any(map(sparse.issparse, R))):
        try:
            R = np.asarray(R.toarray() if hasattr(R, "toarray") else R, np.float64)
        except (TypeError, ValueError):
            raise RlsuiteError(f"{problem}, and hold numbers") from None
        if R.shape in ((S,), (S, A)):
            return np.broadcast_to(R.reshape(S, -1), (S, A)).copy()
        if R.shape != (A, S, S):
            raise RlsuiteError(f"{problem}; got {R.shape}")
    matrix = _by_state_and_action(R, problem)
    if matrix.shape != (S * A, S):
        raise RlsuiteError(problem)
    if np.isnan(matrix.data).any():
        s, a = divmod(matrix.tocoo().row[np.isnan(matrix.data).argmax()], A)
        raise RlsuiteError(
            f"state {s}, action {a} has a reward of nan; rewards must be finite numbers"
        )
    return matrix
