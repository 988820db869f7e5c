"""Modified policy iteration (Puterman & Shin 1978)."""

from collections.abc import Iterator

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.planning.planners.bounds import MAX_SWEEPS, bracket, lower_bound, small_change
from rlsuite.planning.problem import Problem
from rlsuite.planning.rounding import TIE

_EVALUATION_SWEEPS = 20


def modified_policy_iteration(problem: Problem, tol: float) -> Iterator[Floats]:
    """π ← greedy(V), then V ← T^π V a few times in place of an exact evaluation."""
    policy, values = problem.first_policy(), lower_bound(problem)
    small, unsettled = small_change(problem, tol), 1.0
    for _ in range(MAX_SWEEPS):
        values = _evaluate_roughly(problem, policy, values, unsettled, small)
        yield values
        improved, backed_up = problem.greedy(problem.q_values(values), policy, np.abs(values))
        if (np.abs(backed_up - values) <= small + TIE * np.abs(values)).all():
            return
        if problem.mdp.gamma < 1 and bracket(problem, values, backed_up)[1] <= tol:
            return
        policy, values, unsettled = improved, backed_up, float(np.mean(improved != policy))


def _evaluate_roughly(
    problem: Problem, policy: Ints, values: Floats, unsettled: float, small: float
) -> Floats:
    """Precision is wasted on a policy that is still changing, so stop sooner the more it did."""
    chain, reward = problem.transitions(policy), problem.rewards(policy)
    spans = []
    for _ in range(_EVALUATION_SWEEPS):
        values, before = reward + chain @ values, values
        spans.append(np.ptp(values - before))
        if spans[-1] <= max(small, 3 * unsettled * spans[0]):
            break
    return values
