"""Bounds that need no search. Each is an (S, n) table, and a belief is worth its best column."""

import time

import numpy as np
from scipy import sparse

from rlsuite.arrays import Floats, row_max
from rlsuite.errors import RlsuiteError
from rlsuite.models.pomdp import POMDP
from rlsuite.planning.bellman import action_values
from rlsuite.planning.policy_evaluation import evaluate_policy
from rlsuite.planning.solving import optimum

_MOST_SWEEPS, _MOST_WORK = 500, 500_000_000
_MOST_PAIRS, _PAIRS_A_SECOND = 5_000_000, 2_000_000  # of an outcome and an observation, to list


def blind_policies(pomdp: POMDP) -> tuple[Floats, np.ndarray]:
    """A lower bound, and each column's first action: the values of repeating one action.

    At γ = 1 that may never end, so the values of going on at random are added.
    """
    mdp, actions = pomdp.mdp, np.arange(pomdp.n_actions)
    columns = np.column_stack([evaluate_policy(mdp, np.full(mdp.n_states, a)) for a in actions])
    if mdp.gamma == 1:
        at_random = evaluate_policy(mdp, np.full(mdp.legal.shape, 1 / mdp.n_actions))
        if not np.isfinite(at_random).all():
            name = mdp.name_of_state(int(np.isfinite(at_random).argmin()))
            raise RlsuiteError(
                f"at gamma = 1 the total reward has no bound, since from state {name} an episode "
                "may never end; use a gamma below 1"
            )
        columns, actions = np.hstack([columns, action_values(mdp, at_random)]), np.tile(actions, 2)
    is_finite = np.isfinite(columns).all(axis=0)
    return columns[:, is_finite], actions[is_finite]


def qmdp(pomdp: POMDP) -> Floats:
    """An upper bound: the action values of an agent that sees the state from the next step on."""
    seeing = optimum(pomdp.mdp)
    return seeing.q_values + seeing.error_bound


def fast_informed(pomdp: POMDP, seconds: float) -> Floats:
    """A tighter one (Hauskrecht 2000), for an agent that is shown each state one step late.

        Q(s,a) ← r(s,a) + γ Σ_o max_a' Σ_s' T(s'|s,a) O(o|a,s') Q(s',a')

    Starting from QMDP, every sweep is an upper bound, so it may stop at any of them.
    """
    deadline, size = time.perf_counter() + seconds, int(pomdp.joint_offsets[-1])
    q, work = qmdp(pomdp), size * pomdp.n_actions
    if work > _MOST_WORK // 10 or size > min(_MOST_PAIRS, seconds * _PAIRS_A_SECOND):
        return q
    joint = pomdp.joint()
    outcome = joint.row
    pairs = pomdp.row_of_outcome[outcome] * pomdp.n_observations + joint.col
    pairs, rows = np.unique(pairs, return_inverse=True)
    chance = (pomdp.mdp.probability * ~pomdp.mdp.terminated)[outcome] * joint.data
    moves = sparse.csr_array((chance, (rows, pomdp.mdp.next_state[outcome])), (len(pairs), len(q)))
    for _ in range(min(_MOST_SWEEPS, _MOST_WORK // work)):
        future = np.bincount(pairs // pomdp.n_observations, row_max(moves @ q), q.size)
        q, before = np.minimum(q, pomdp.expected_reward + pomdp.gamma * future.reshape(q.shape)), q
        if (before - q).max() <= 1e-7 * np.abs(q).max() or time.perf_counter() > deadline:
            break
    return q
