"""What an episode of a policy comes to, exactly, as if it were played: undiscounted, and capped.

So planners, learners and policies made for different discounts are all measured alike.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rlsuite.arrays import Floats, rows_of_entries
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import observed_in
from rlsuite.planning.bellman import legal_probabilities
from rlsuite.planning.occupancy import ReachedChain

MOST_WORK = 10**9  # steps × outcomes
_MOST_DENSE = 150


class Episode(NamedTuple):
    """Expectations, which are NaN where unknown."""

    policy_return: float = math.nan
    length: float = math.nan
    success_rate: float = math.nan


def expected_episode(mdp: MDP, policy: np.ndarray, cap: int) -> Episode:
    """Of an (S,) or (S, A) policy, within `cap` steps."""
    pi = legal_probabilities(mdp, policy)
    chain = ReachedChain(mdp, pi)
    visits = _visits(chain.moves, chain.start, cap)
    amounts = mdp.expected_reward, 1.0, success_probabilities(mdp)
    return Episode(*(float(visits @ (pi * each).sum(axis=1)[chain.states]) for each in amounts))


def _visits(moves: sparse.csr_array, start: Floats, cap: int) -> Floats:
    """start · (I + P + … + P^(cap − 1))."""
    if (n := len(start)) <= _MOST_DENSE:  # a power of [[P, I], [0, I]] has that sum in its corner
        both = np.block([[moves.toarray(), np.eye(n)], [np.zeros((n, n)), np.eye(n)]])
        return start @ np.linalg.matrix_power(both, cap)[:n, n:]
    onward, alive, visits = moves.T.tocsr(), start, np.zeros(n)
    for step in range(cap):
        if alive.sum() < 1e-12:
            break
        if step * moves.nnz > MOST_WORK:
            return visits * math.nan
        alive, visits = onward @ alive, visits + alive
    return visits


def success_probabilities(mdp: MDP) -> Floats | float:
    """(S, A): of ending with a positive reward or, where nothing pays, with the best.

    NaN for a world with no goal: it never ends, never lasts, or pays as much for going on.
    """
    rows, seen = rows_of_entries(mdp.offsets), observed_in(mdp)
    counts = mdp.is_live[rows // mdp.n_actions] & (mdp.probability > 0)
    is_end = counts & mdp.terminated & ~(seen.truncates[mdp.next_state] if seen else np.False_)
    ends, steps = mdp.reward[is_end], mdp.reward[counts & ~mdp.terminated]
    if not (len(ends) and len(steps)):
        return math.nan
    if not (ends.max() > max(steps.max(), 0) or steps.min() < 0 >= steps.max()):
        return math.nan
    wins = is_end & (mdp.reward > 0 if ends.max() > 0 else mdp.reward == ends.max())
    return np.bincount(rows, mdp.probability * wins, mdp.legal.size).reshape(mdp.legal.shape)
