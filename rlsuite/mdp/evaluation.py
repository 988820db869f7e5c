"""Exact policy evaluation: solves V = r + γ P V, at γ = 1 too."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import linalg

from rlsuite.arrays import Floats
from rlsuite.mdp.bellman import expectation
from rlsuite.mdp.graphs import can_reach, closed_classes, mix_rows
from rlsuite.mdp.model import MDP
from rlsuite.mdp.policies import legal_probabilities

_DENSE_BELOW, _ALWAYS_FACTOR_BELOW = 100, 1000


def evaluate_policy(mdp: MDP, policy: ArrayLike) -> Floats:
    """V^π for an (S,) or (S, A) policy.

    At γ = 1, a state from which the policy may loop for ever is worth ±∞ if the loop gains or
    loses on average, and NaN if its total never settles. A loop that pays nothing is worth 0.
    """
    pi = legal_probabilities(mdp, policy)
    chain = mix_rows(mdp.transitions, pi)
    reward = expectation(pi, mdp.expected_reward)
    if mdp.gamma < 1:
        return discounted_sum(mdp.gamma * chain, reward)

    label, endless = closed_classes(chain, ends=expectation(pi, mdp.ending) > 0)
    fate = np.zeros(mdp.n_states)
    fate[endless] = _endless_values(chain[endless][:, endless], reward[endless], label[endless])
    rises, falls = can_reach(chain, fate > 0), can_reach(chain, fate < 0)
    unsettled = can_reach(chain, np.isnan(fate))
    values = np.select([rises & falls | unsettled, rises, falls], [np.nan, np.inf, -np.inf], 0.0)
    passing = ~endless & (values == 0)
    values[passing] = _total_reward(chain[passing][:, passing], reward[passing])
    return values


def _total_reward(chain: sparse.csr_array, reward: Floats) -> Floats:
    """NaN where the episode lasts so long that rounding swamps the answer."""
    try:
        steps = discounted_sum(chain, np.ones_like(reward))
    except (RuntimeError, np.linalg.LinAlgError):  # singular to working precision
        return np.full_like(reward, np.nan)
    return np.where((steps > 0.5) & (steps < 1e13), discounted_sum(chain, reward), np.nan)


def _endless_values(chain: sparse.csr_array, reward: Floats, label: np.ndarray) -> Floats:
    """For states in closed classes: the sign of the reward gathered between visits to one state."""
    _, anchors, member_of = np.unique(label, return_index=True, return_inverse=True)
    if (reward <= 0).all() or (reward >= 0).all():
        lap = size = np.bincount(member_of, reward).astype(np.float64)
    else:
        until_anchor = sparse.csr_array(chain * ~np.isin(np.arange(len(label)), anchors))
        lap, size = (discounted_sum(until_anchor, r)[anchors] for r in (reward, np.abs(reward)))
    cancels = np.abs(lap) <= 1e-9 * np.abs(size)
    return np.select([size == 0, cancels, lap > 0], [0.0, np.nan, np.inf], -np.inf)[member_of]


def discounted_sum(chain: sparse.csr_array, reward: Floats) -> Floats:
    """(I − chain)⁻¹ reward, for a chain that is discounted or sure to end."""
    n = len(reward)
    if not reward.any():
        return np.zeros(n)
    if n < _DENSE_BELOW:  # setting up a sparse solve would take ten times as long
        return np.linalg.solve(np.eye(n) - chain.toarray(), reward)
    system = sparse.eye_array(n, format="csr") - chain
    if n >= _ALWAYS_FACTOR_BELOW:
        # A well-connected chain fills its factors in but converges fast; a grid is the reverse.
        with np.errstate(all="ignore"):
            values, _ = linalg.bicgstab(system, reward, rtol=1e-15, maxiter=100)
            if np.abs(system @ values - reward).max() <= 1e-13 * np.abs(values).max() < np.inf:
                return values
    return linalg.splu(sparse.csc_array(system)).solve(reward)
