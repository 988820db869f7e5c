"""Reads a model given as transition and reward matrices."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rlsuite.arrays import Bools, Floats, check_table_size, rows_of_entries
from rlsuite.errors import RlsuiteError
from rlsuite.models import validation
from rlsuite.models.mdp import MDP

_P_SHAPE = "P must have shape (A, S, S) or (S, A, S), or be a list of A sparse S×S matrices"


def model_of_matrices(P: Any, R: Any, gamma: float, start: ArrayLike | None) -> MDP:
    matrix = _by_state_and_action(P, _P_SHAPE)
    n_states = matrix.shape[1]
    n_actions, counts = matrix.shape[0] // n_states, np.diff(matrix.indptr)
    check_table_size(n_states, n_actions)
    rewards = _rewards(R, n_states, n_actions)
    if isinstance(rewards, np.ndarray):
        reward = np.repeat(rewards.ravel(), counts)
    else:
        reward = rewards[rows_of_entries(matrix.indptr), matrix.indices]
    illegal = _illegal(matrix, rewards, reward)
    if (empty := (counts == 0) & ~illegal).any():
        s, a = divmod(empty.argmax(), n_actions)
        raise RlsuiteError(
            f"the probabilities of state {s}, action {a} sum to 0; they must sum "
            "to 1 (a reward of -inf makes an action illegal)"
        )
    if illegal.any() and n_states == n_actions:
        _doubt_order(matrix)

    excess = np.abs(matrix @ np.ones(n_states) - 1).max()
    if not (excess <= validation.ROUNDING and matrix.data.min() > 0 and np.isfinite(reward).all()):
        # The general builder is slower, but it mends rounding and names a fault.
        row = rows_of_entries(matrix.indptr)
        state, action = np.divmod(row, n_actions)
        columns = {"state": state, "action": action, "next_state": matrix.indices}
        columns |= {"probability": matrix.data, "reward": reward}
        if illegal.any():
            columns = {name: column[~illegal[row]] for name, column in columns.items()}
        return MDP.from_outcomes(n_states, n_actions, **columns, start=start, gamma=gamma)
    mdp = MDP(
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


def _illegal(matrix: sparse.csr_array, rewards: Floats | sparse.csr_array, reward: Floats) -> Bools:
    """(S·A,): the actions that pay −inf whatever follows, which is how QuantEcon forbids one."""
    if isinstance(rewards, np.ndarray):
        illegal = rewards.ravel() == -np.inf
    else:
        illegal = (rewards == -np.inf).sum(axis=1) > 0
        if illegal.any():
            illegal[rows_of_entries(matrix.indptr)[reward > -np.inf]] = False
    if (stuck := illegal.reshape(matrix.shape[1], -1).all(axis=1)).any():
        raise RlsuiteError(
            f"every action of state {stuck.argmax()} has a reward of -inf, and so is illegal; "
            "give one a finite reward"
        )
    return illegal


def _doubt_order(matrix: sparse.csr_array) -> None:
    n = matrix.shape[1]
    if (matrix != matrix[np.arange(n * n).reshape(n, n).T.ravel()]).nnz:
        warnings.warn(
            "with as many actions as states, P is read as (A, S, S); "
            "if it is in QuantEcon's order, give P.transpose(1, 0, 2)",
            stacklevel=4,
        )


def _by_state_and_action(given: Iterable[ArrayLike], problem: str) -> sparse.csr_array:
    """A matrices of (S, S), or S of (A, S), as one of (S·A, S) that shares no memory with them."""
    try:
        matrices = [sparse.csr_array(matrix, dtype=np.float64) for matrix in given]
    except (TypeError, ValueError):
        raise RlsuiteError(problem) from None
    shapes = sorted({matrix.shape for matrix in matrices})
    height, width = shapes[0] if len(shapes) == 1 and len(shapes[0]) == 2 else (0, 0)
    if not height or width not in (height, len(matrices)):
        raise RlsuiteError(f"{problem}; got {len(matrices)} of shape {shapes}")
    validation.check_outcome_count(sum(matrix.nnz for matrix in matrices))
    for matrix in matrices:
        matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix, np.int32)
    stacked = sparse.vstack(matrices, format="csr")
    rows = np.arange(stacked.shape[0], dtype=np.int32)
    stacked = stacked[rows.reshape(-1, width).T.ravel() if height == width else rows]
    stacked.sum_duplicates()  # sorts too, so that SciPy never needs to do so in place later
    return stacked


def _rewards(R: Any, S: int, A: int) -> Floats | sparse.csr_array:
    """A table of (S, A), or a matrix of (S·A, S)."""
    problem = f"R must have shape ({S},), ({S}, {A}) or ({A}, {S}, {S})"
    if isinstance(R, np.ndarray) and R.dtype == object:
        R = R.tolist()  # the MDP toolbox keeps its sparse matrices so
    if not (isinstance(R, list | tuple) and any(map(sparse.issparse, R))):
        try:
            R = np.asarray(
                R.toarray() if isinstance(R, sparse.sparray | sparse.spmatrix) else R, np.float64
            )
        except (TypeError, ValueError):
            raise RlsuiteError(f"{problem}, and hold numbers") from None
        if R.shape in ((S,), (S, A)):
            return np.broadcast_to(R.reshape(S, -1), (S, A)).copy()
        if R.shape not in ((A, S, S), (S, A, S)):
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


class _SharedMatrix(sparse.csr_array):
    """SciPy tidies a matrix in place before some operations. This one takes a copy first."""

    def sort_indices(self) -> None:
        self._unshare()
        super().sort_indices()

    def sum_duplicates(self) -> None:
        self._unshare()
        super().sum_duplicates()

    def _unshare(self) -> None:
        for name in "data", "indices", "indptr":
            setattr(self, name, np.require(getattr(self, name), requirements="W"))


def transitions_of(mdp: MDP) -> sparse.csr_array:
    """Where nothing terminates it takes no memory, since it is the model's own arrays."""
    shape = (mdp.n_states * mdp.n_actions, mdp.n_states)
    if not mdp.terminated.any():
        return _SharedMatrix((mdp.probability, mdp.next_state, mdp.offsets), shape)
    going_on = np.where(mdp.terminated, 0.0, mdp.probability)
    matrix = sparse.csr_array((going_on, mdp.next_state.copy(), mdp.offsets.copy()), shape)
    matrix.eliminate_zeros()
    return matrix
