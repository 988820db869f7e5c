"""The Bellman operators, on V (S,) or Q (S, A), and how much floating point can change them.

The exact model is the stored one, with each action's probabilities scaled to sum to exactly 1.
"""

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import as_probabilities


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


def legal_probabilities(mdp: MDP, policy: ArrayLike) -> Floats:
    """π(a|s) as (S, A), from an (S,) or (S, A) policy that takes only legal actions."""
    table = as_probabilities(policy, mdp.n_states, mdp.n_actions)
    if (illegal := (table > 0) & ~mdp.legal).any():
        raise illegal_in(mdp, *np.argwhere(illegal)[0])
    return table


def illegal_in(mdp: MDP, s: int, a: int) -> RlsuiteError:
    return RlsuiteError(
        f"the policy takes action {mdp.name_of_action(a)} in state {mdp.name_of_state(s)}, "
        "where it is illegal; choose among mdp.legal"
    )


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


ROUNDOFF = 2.0**-53  # the most that one operation changes a number, as a fraction of it
TIE = 1e-14  # sums are equal if they differ by this fraction of the numbers that went into them


def leak(mdp: MDP) -> Floats:
    """(S, A): 1 − γ Σ P(s'|s,a), found without subtracting, so that a small one survives."""
    if mdp.gamma == 1:
        return mdp.ending
    return mdp.ending + (1 - mdp.gamma) * _going_on(mdp)


def advantages(mdp: MDP, values: Floats) -> tuple[Floats, Floats]:
    """(S, A): Q(s,a) − V(s), and the most by which each is wrong.

    It sums V(s') − V(s), so a small reward still shows among large values that are alike.
    """
    matrix = mdp.transitions.copy()
    rises = values[matrix.indices]
    rises -= np.repeat(values, np.diff(matrix.indptr[:: mdp.n_actions]))
    matrix.data *= rises
    discounts = np.full(mdp.n_states, mdp.gamma)
    rise = (matrix @ discounts).reshape(mdp.legal.shape)
    np.abs(matrix.data, out=matrix.data)
    swing = (matrix @ discounts).reshape(mdp.legal.shape)
    lost = leak(mdp) * values[:, None]
    advantage = mdp.expected_reward - lost + rise
    terms = np.diff(mdp.offsets).reshape(mdp.legal.shape)
    size = swing + np.abs(lost) + 4 * np.abs(advantage)
    error = ROUNDOFF * (terms * np.abs(mdp.expected_reward) + (terms + 4) * size)
    return advantage, error + _cancelled(mdp)


def backup_error(mdp: MDP) -> tuple[float, float]:
    """T*V is wrong by at most the first number, plus the second times the largest |V| or |T*V|."""
    skew = np.abs(_going_on(mdp) + mdp.ending - 1).max(where=mdp.legal, initial=0.0)
    terms = np.diff(mdp.offsets).max()
    # An action that is nearly the best has a reward of at most twice the largest value.
    return float(np.max(_cancelled(mdp))), float(skew + (4 * terms + 4) * ROUNDOFF)


def _going_on(mdp: MDP) -> Floats:
    return (mdp.transitions @ np.ones(mdp.n_states)).reshape(mdp.legal.shape)


def _cancelled(mdp: MDP) -> Floats | float:
    """(S, A): the further error in an expected reward whose outcomes both win and lose."""
    if not mdp.reward.min() < 0 < mdp.reward.max():
        return 0.0
    cancelled = np.minimum(*(mdp._expectation(np.maximum(r, 0)) for r in (mdp.reward, -mdp.reward)))
    terms = np.diff(mdp.offsets).reshape(mdp.legal.shape)
    # The model rounds a bet that is fair but for a tie to 0.
    return 2 * cancelled * (terms * ROUNDOFF + TIE * (mdp.expected_reward == 0))
