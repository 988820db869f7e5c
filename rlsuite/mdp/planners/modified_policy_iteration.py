"""Modified policy iteration (Puterman & Shin 1978)."""

from collections.abc import Iterator

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.mdp.planners.bounds import MAX_SWEEPS, bracket, lower_bound, small_change
from rlsuite.mdp.problem import Problem

_EVALUATION_SWEEPS = 20


def modified_policy_iteration(problem: Problem, tol: float) -> Iterator[Floats]:
    """π ← greedy(V), then V ← T^π V a few times in place of an exact evaluation."""
    policy, values = problem.first_policy(), lower_bound(problem)
    for _ in range(MAX_SWEEPS):
        policy = problem.improve(policy, values)
        chain, reward, _ = problem.chain(policy)
        before = values
        for _ in range(_EVALUATION_SWEEPS):
            values = reward + chain @ values
        yield values
        if np.abs(values - before).max() <= small_change(problem, tol):
            return
        if problem.mdp.gamma < 1 and bracket(problem, values)[1] <= tol:
            return
