"""The optimal values as a linear program (Manne 1960; d'Epenoux 1963)."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from rlsuite.arrays import Floats
from rlsuite.planning.planners.bounds import lower_bound
from rlsuite.planning.problem import Problem


def linear_program(problem: Problem, tol: float) -> Iterator[Floats]:
    """Minimise Σ V(s), subject to V(s) ≥ r(s,a) + γ Σ P(s'|s,a) V(s') for every s and a."""
    from scipy.optimize import linprog  # slow to import, and no other planner needs it

    mdp = problem.mdp
    rows = np.flatnonzero(np.isfinite(problem.reward))
    own_value = sparse.eye_array(mdp.n_states, format="csr")[rows // mdp.n_actions]
    floor = np.where(problem.may_stop, 0.0, -np.inf)
    result = linprog(
        np.ones(mdp.n_states),
        A_ub=mdp.gamma * mdp.transitions[rows] - own_value,
        b_ub=-problem.reward.ravel()[rows],
        bounds=np.column_stack([floor, np.full(mdp.n_states, np.inf)]),
    )
    # The program is infeasible when values are unbounded; certifying then names the state.
    yield lower_bound(problem) if result.x is None else result.x
