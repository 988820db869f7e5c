"""How far from the optimum a set of values can be."""

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.planning.problem import Problem

# A planner that is still creeping after this many sweeps hands over to policy iteration.
MAX_SWEEPS = 5000
# Up to this many states, speed hardly matters, and planners keep to the book's sweeps.
LARGE = 10_000


def lower_bound(problem: Problem) -> Floats:
    """Values that no backup lowers, so that iteration climbs steadily to the optimum."""
    mdp = problem.mdp
    if mdp.gamma == 1:
        return problem.evaluate(problem.first_policy()).values
    worst = min(problem.best_reward.min(), 0.0)
    return np.full(mdp.n_states, worst / (1 - mdp.gamma))


def bracket(problem: Problem, values: Floats, backed_up: Floats) -> tuple[float, float]:
    """For γ < 1: a shift for T*V, and a distance from there to both V* and the greedy policy's.

    With d = T*V − V, both lie between T*V + γ/(1−γ) min d and T*V + γ/(1−γ) max d (MacQueen).
    """
    mdp = problem.mdp
    change = backed_up - values
    reach = mdp.gamma / (1 - mdp.gamma)
    low, high = float(change.min()), float(change.max())
    fixed, relative = problem.backup_error
    largest = float(np.abs(backed_up).max()) + max(-low, high) / (1 - mdp.gamma)
    rounding = (fixed + relative * largest) / (1 - mdp.gamma)
    if mdp.terminated.any():
        # The ended episode is a state whose value never changes, so the bracket must hold 0.
        return 0.0, reach * max(-low, high) + rounding
    return reach * (low + high) / 2, reach * (high - low) / 2 + rounding


def small_change(problem: Problem, tol: float) -> float:
    """A change in a sweep small enough that the values are within `tol`, or worth certifying."""
    gamma = problem.mdp.gamma
    return tol * (1 - gamma) / 2 if gamma < 1 else tol / 1000
