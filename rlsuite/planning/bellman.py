"""The Bellman operators, on state values V (S,) or action values Q (S, A)."""

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.policy_arrays import legal_probabilities


def action_values(mdp: MDP, values: ArrayLike) -> Floats:
    """Q(s,a) = r(s,a) + γ Σ P(s'|s,a) V(s'), and −∞ for an illegal action."""
    future = (mdp.transitions @ _checked(mdp, values, rank=1)).reshape(mdp.legal.shape)
    return np.where(mdp.legal, mdp.expected_reward + mdp.gamma * future, -np.inf)


def optimality_operator(mdp: MDP, values: ArrayLike) -> Floats:
    """(T*V)(s) = max Q(s,·), or (T*Q)(s,a) = r(s,a) + γ Σ P(s'|s,a) max Q(s',·)."""
    if np.ndim(values) == 1:
        return action_values(mdp, values).max(axis=1)
    q = _checked(mdp, values, rank=2)
    return action_values(mdp, q.max(axis=1, where=mdp.legal, initial=-np.inf))


def policy_operator(mdp: MDP, policy: ArrayLike, values: ArrayLike) -> Floats:
    """(T^π V)(s) = Σ π(a|s) Q(s,a), or (T^π Q)(s,a) = r(s,a) + γ E[Q(s',a')] with a' from π."""
    pi = legal_probabilities(mdp, policy)
    if np.ndim(values) == 1:
        return expectation(pi, action_values(mdp, values))
    return action_values(mdp, expectation(pi, _checked(mdp, values, rank=2)))


def expectation(weights: Floats, values: Floats) -> Floats:
    """Σ weights·values over the last axis, where an infinite value of no weight counts for 0."""
    with np.errstate(invalid="ignore"):
        return (weights * np.where(weights > 0, values, 0.0)).sum(axis=-1)


def _checked(mdp: MDP, values: ArrayLike, rank: int) -> Floats:
    array = np.asarray(values, np.float64)
    if array.shape != mdp.legal.shape[:rank]:
        raise RlsuiteError(
            f"the values have shape {array.shape}; this world needs {mdp.legal.shape[:rank]}"
        )
    return array
