"""Safe improvement by pessimism: an action is supported only if the log shows it to be no worse
than the one that it usually takes there, u.

Q(s,a) = r̂(s,a) − z [e(s,a) − e(s,u)]₊ + γ Σ P̂(s'|s,a) max Q(s',·),   e(s,a) = σ(s,a) / √N(s,a)

σ is the deviation of r + γ V(s'), and a is supported where Q(s,a) ≥ Q(s,u). The penalty is that of
lower-confidence value iteration (Rashidinejad et al. 2021), measured from the usual action.
"""

from typing import Any

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints, distinct
from rlsuite.models.graphs import mix_rows
from rlsuite.models.mdp import MDP
from rlsuite.planning.solving import solve

CAUTION = 3.0  # z
_HIGHEST_GAMMA = 0.999  # a loop that the log never leaves must still have a value
_SWEEPS = 500
_ROUNDS = 3  # V gives σ, which gives a policy, which gives V
_PRIOR_TRIES = 3  # σ² starts from that of all pairs, as if after so many tries


def no_worse(
    counts: Ints, s: Ints, a: Ints, reward: Floats, after: Ints, ends: Bools, gamma: float, z: float
) -> Bools:
    """(S, A), from the steps and their counts N(s,a)."""
    gamma, pair = min(gamma, _HIGHEST_GAMMA), np.ravel_multi_index((s, a), counts.shape)
    tries, is_usual = np.maximum(counts, 1), counts == counts.max(axis=1, keepdims=True)
    firsts, outcome = distinct(np.column_stack([pair, after, ends]))
    probability = np.bincount(outcome) / counts.flat[pair[firsts]]
    columns = {"state": s, "action": a, "next_state": after, "terminated": ends}
    outcomes: dict[str, Any] = {name: column[firsts] for name, column in columns.items()}

    def mean(values: Floats) -> Floats:
        return np.bincount(pair, values, counts.size).reshape(counts.shape) / tries

    def model(rewards: Floats) -> MDP:
        paid = rewards.flat[pair[firsts]]
        return MDP.from_outcomes(
            *counts.shape, **outcomes, probability=probability, reward=paid, gamma=gamma
        )

    plain = model(mean(reward))
    policy = np.where(counts.any(axis=1, keepdims=True), counts, plain.legal)
    policy = policy / policy.sum(axis=1, keepdims=True)
    for _ in range(_ROUNDS):
        target = reward + gamma * np.where(ends, 0.0, _rough_values(plain, policy)[after])
        squares = tries * mean((target - mean(target).flat[pair]) ** 2)
        overall = squares.sum() / max((tries - 1).sum(), 1)
        error = np.sqrt((squares + _PRIOR_TRIES * overall) / (tries - 1 + _PRIOR_TRIES) / tries)
        excess = error - error.max(axis=1, where=is_usual, initial=0, keepdims=True)
        solution = solve(model(plain.expected_reward - z * np.maximum(excess, 0)))
        policy = np.arange(counts.shape[1]) == solution.policy[:, None]
    q = solution.q_values
    usual = q.max(axis=1, where=is_usual, initial=-np.inf, keepdims=True)
    return (counts > 0) & (is_usual | (q > usual + 2 * solution.error_bound))


def _rough_values(mdp: MDP, policy: np.ndarray) -> Floats:
    """σ depends only on their differences, which settle long before an exact solve would end."""
    moves, reward = mix_rows(mdp.transitions, policy), (policy * mdp.expected_reward).sum(axis=1)
    values = reward
    for _ in range(_SWEEPS):
        before, values = values, reward + mdp.gamma * (moves @ values)
        if np.abs(values - before).max() <= 1e-3 * np.abs(reward).max():
            break
    return values
