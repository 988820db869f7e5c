"""Finishes a planner's work by policy iteration, and bounds what rounding leaves.

A gain too small to see in one step can add up over a long episode, under a policy that was never
tried. So the bound comes from a second problem, whose rewards are the advantages Q(s,a) − V(s).
Its optimal values are V* − V, and they are small, so they round far less than V did.
"""

import contextlib
import dataclasses

import numpy as np

from rlsuite.arrays import Floats, Ints, row_max
from rlsuite.planning.bellman import TIE, action_values, advantages
from rlsuite.planning.planners import policy_iteration
from rlsuite.planning.problem import STOP, Evaluation, PrecisionError, Problem, imprecise

_ROUNDS, _SMALL = 4, 1000


def certified(problem: Problem, values: Floats, tol: float) -> tuple[Floats, Floats, Ints, float]:
    """V, Q, the policy and their error bound, from the values that a planner proposes.

    One more backup may prove them. What it does not, policy iteration finishes.
    """
    if problem.mdp.gamma < 1:
        q = problem.q_values(values)
        shift, bound = problem.bracket(values, backed_up := row_max(q), tol)
        proved, q = backed_up + shift, q + shift
        if bound <= np.min(enough(proved, tol)) < np.inf:
            return proved, q, q.argmax(axis=1), bound
    policy, values, bound = finish(problem, problem.first_policy(values), tol)
    values = np.where(problem.doomed, -np.inf, values)
    policy = np.where(policy == STOP, problem.idle_action, policy)
    return values, action_values(problem.mdp, values), policy, bound


def finish(problem: Problem, policy: Ints, tol: float) -> tuple[Ints, Floats, float]:
    """The best policy, its values, and how far they can be from V* and from its true values."""
    found = policy_iteration(problem, policy)
    bound, pessimistic = _bound(problem, found, tol)
    for _ in range(_ROUNDS):
        if (bound <= enough(found.values, tol)).all() or not (
            better := _better(problem, pessimistic, found)
        ):
            break
        found = better
        bound, pessimistic = _bound(problem, found, tol)
    if (lost := found.chain.too_long & (bound > np.maximum(tol, 1e-6 * found.size))).any():
        raise imprecise(problem.mdp, lost)
    return found.policy, found.values, float(bound.max())


def _bound(problem: Problem, found: Evaluation, tol: float) -> tuple[Floats, Problem]:
    """Each state's error bound, and the second problem with every rounding going against it."""
    advantage, error = advantages(problem.mdp, found.values)
    optimistic = _with_rewards(problem, advantage + error, found.values)
    pessimistic = _with_rewards(problem, advantage - error, found.values)
    below = -found.chain.total(pessimistic.rewards(found.policy))
    wanted = enough(found.values, tol)
    above = _guessed_ceiling(optimistic, found, wanted)
    if not (above <= wanted).all():
        with contextlib.suppress(PrecisionError):
            above = np.minimum(above, _ceiling(optimistic, found.policy))
    return np.maximum(above, below) * (1 + 1e-9), pessimistic


def enough(values: Floats, tol: float) -> Floats | float:
    """On a large model, the digits after the ninth are not worth a search."""
    return np.maximum(tol, 1e-9 * np.abs(values)) if len(values) > _SMALL else tol


def _with_rewards(problem: Problem, reward: Floats, values: Floats) -> Problem:
    reward = np.where(np.isfinite(problem.reward), reward, -np.inf)
    return dataclasses.replace(problem, reward=reward, stop_reward=-values)


def _guessed_ceiling(optimistic: Problem, found: Evaluation, wanted: Floats | float) -> Floats:
    """Values that no backup raises lie above the optimum. Infinite, if this guess at some fails.

    The guess pays each state its best reward, and a margin a step for actions that tie to use up.
    """
    n, moving = len(found.values), (found.policy != STOP).astype(np.float64)
    best = np.maximum(row_max(optimistic.q_values(np.zeros(n))), 0.0)
    steps = found.chain.total(moving)
    margin = min(4 * best.max(), np.min(wanted / (4 * steps + 1)))
    ceiling = found.chain.total(best) + margin * steps
    holds = (row_max(optimistic.q_values(ceiling)) <= ceiling * (1 - TIE)).all()
    return ceiling if holds else np.full(n, np.inf)


def _ceiling(optimistic: Problem, policy: Ints) -> Floats:
    """The optimum, plus a tie for each step if even this problem has actions that tie."""
    best = policy_iteration(optimistic, policy)
    tie = 2 * TIE * best.size
    has_ties = (
        (optimistic.q_values(best.values) > (best.values - tie)[:, None]).sum(axis=1) > 1
    ).any()
    return best.values + best.chain.total(tie * has_ties)


def _better(problem: Problem, pessimistic: Problem, found: Evaluation) -> Evaluation | None:
    """A policy that is sure to gain on the one found."""
    with contextlib.suppress(PrecisionError):
        best = policy_iteration(pessimistic, found.policy)
        if (best.policy != found.policy).any() and (best.values > TIE * found.size).any():
            return problem.evaluate(best.policy)
    return None
