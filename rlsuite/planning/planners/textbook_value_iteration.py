"""Value iteration as the books have it: all states at once, from zero (Russell & Norvig §17.2)."""

from collections.abc import Iterator

import numpy as np

from rlsuite.arrays import Floats, row_max
from rlsuite.planning.planners.bounds import small_change
from rlsuite.planning.problem import Problem
from rlsuite.planning.rounding import TIE

# More than the other planners get, since the number of sweeps is what this one is run for.
MAX_SWEEPS = 100_000


def textbook_value_iteration(problem: Problem, tol: float) -> Iterator[Floats]:
    """V₀ = 0, and V_(k+1)(s) = max_a [r(s,a) + γ Σ P(s'|s,a) V_k(s')]."""
    values, small = np.zeros(problem.mdp.n_states), small_change(problem, tol)
    for _ in range(MAX_SWEEPS):
        values, before = row_max(problem.q_values(values)), values
        yield values
        if not (np.abs(values - before) > small + TIE * np.abs(values)).any():
            return
