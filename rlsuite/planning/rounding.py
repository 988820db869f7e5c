"""How much floating point can change a Bellman backup.

The exact model is the stored one, with each action's probabilities scaled to sum to exactly 1.
"""

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.models.mdp import MDP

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
