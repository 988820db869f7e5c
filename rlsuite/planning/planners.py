"""Planners. Each yields better and better values, and returns once they are good enough."""

from collections.abc import Callable, Generator, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rlsuite.arrays import MAX_TABLE_ENTRIES, Floats, Ints, row_max
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import TIE, action_values, backup_error, legal_probabilities
from rlsuite.planning.problem import (
    MAX_SWEEPS,
    STOP,
    Evaluation,
    Problem,
    bracket,
    imprecise,
    lower_bound,
    small_change,
    toward_the_end,
)
from rlsuite.planning.value_iteration import value_iteration

# More than the other planners get, since the number of sweeps is what this one is run for.
MAX_TEXTBOOK_SWEEPS = 100_000
_EVALUATION_SWEEPS = 20
_MAX_HORIZON = 1_000_000


def textbook_value_iteration(problem: Problem, tol: float) -> Iterator[Floats]:
    """V₀ = 0, and V_(k+1)(s) = max_a [r(s,a) + γ Σ P(s'|s,a) V_k(s')] (Russell & Norvig §17.2)."""
    values, small = np.zeros(problem.mdp.n_states), small_change(problem, tol)
    for _ in range(MAX_TEXTBOOK_SWEEPS):
        values, before = row_max(problem.q_values(values)), values
        yield values
        if not (np.abs(values - before) > small + TIE * np.abs(values)).any():
            return


def improvements(problem: Problem, policy: Ints) -> Generator[Floats, None, Evaluation]:
    """V ← V^π, then π ← greedy(V), until a policy comes up again (Howard 1960)."""
    seen = set()
    while True:
        seen.add(hash(policy.tobytes()))
        found = problem.evaluate(policy)
        yield found.values
        policy = problem.improve(found)
        if hash(policy.tobytes()) in seen:
            return found
        del found  # its factors are as large as the next one's


def best_from(problem: Problem, policy: Ints) -> Evaluation:
    steps = improvements(problem, policy)
    try:
        while True:
            next(steps)
    except StopIteration as last:
        return last.value


def policy_iteration(problem: Problem, tol: float) -> Iterator[Floats]:
    return improvements(problem, problem.first_policy())


def policy_iteration_from(problem: Problem, given: ArrayLike) -> Iterator[Floats]:
    """From a user's own first policy, as an exercise may ask."""
    mdp, table = problem.mdp, legal_probabilities(problem.mdp, given)
    if (table.max(axis=1) < 1).any():
        raise RlsuiteError("first_policy is stochastic; give one action for each state")
    policy = np.where(problem.doomed, STOP, table.argmax(axis=1))
    if mdp.gamma == 1:
        _, ends = toward_the_end(mdp, (table > 0) & np.isfinite(problem.reward), problem.may_stop)
        if not ends.all():
            raise RlsuiteError(
                f"from state {mdp.name_of_state(int(ends.argmin()))} the first policy may never "
                "end the episode, so it has no value at gamma = 1; change it, or lower gamma"
            )
        _, ends = toward_the_end(mdp, table > 0, problem.doomed)
        policy[~ends & problem.may_stop] = STOP
    return improvements(problem, policy)


def modified_policy_iteration(problem: Problem, tol: float) -> Iterator[Floats]:
    """π ← greedy(V), then V ← T^π V a few times, not to the end (Puterman & Shin 1978)."""
    policy, values = problem.first_policy(), lower_bound(problem)
    small, unsettled = small_change(problem, tol), 1.0
    for _ in range(MAX_SWEEPS):
        values = _evaluate_roughly(problem, policy, values, unsettled, small)
        yield values
        improved, backed_up = problem.greedy(problem.q_values(values), policy, np.abs(values))
        if (np.abs(backed_up - values) <= small + TIE * np.abs(values)).all():
            return
        if problem.mdp.gamma < 1 and bracket(problem, values, backed_up).is_final(tol):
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


def linear_program(problem: Problem, tol: float) -> Iterator[Floats]:
    """Minimise Σ V(s), with V(s) ≥ r(s,a) + γ Σ P(s'|s,a) V(s') for all s and a (Manne 1960)."""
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


def backward_induction(
    mdp: MDP, horizon: int, show: Callable[[Floats], object]
) -> tuple[Floats, Ints, float]:
    """V_H = 0, and V_t = T*V_(t+1). Returns the first Q, each step's policy, and an error bound."""
    longest = min(_MAX_HORIZON, MAX_TABLE_ENTRIES // mdp.n_states)
    if not 0 <= horizon <= longest:
        raise RlsuiteError(f"horizon is {horizon}; it must be a whole number from 0 to {longest:,}")
    values, q = np.zeros(mdp.n_states), np.where(mdp.legal, 0.0, -np.inf)
    policies = np.zeros((horizon, mdp.n_states), np.int64)
    (fixed, relative), largest, bound = backup_error(mdp), 0.0, 0.0
    for t in reversed(range(horizon)):
        q = action_values(mdp, values)
        values, policies[t] = q.max(axis=1), q.argmax(axis=1)
        largest = max(largest, float(np.abs(values).max()))
        if largest == np.inf:
            raise imprecise(mdp, np.isinf(values))
        bound = mdp.gamma * bound + fixed + relative * largest
        show(values)
    return q, policies, bound


PLANNERS: dict[str, Callable[[Problem, float], Iterator[Floats]]] = {
    "vi": value_iteration,
    "vi-textbook": textbook_value_iteration,
    "pi": policy_iteration,
    "mpi": modified_policy_iteration,
    "lp": linear_program,
}
# Those whose iterations are not the books', and what every report of them says.
TUNED = {
    "vi": "vi is tuned for speed, so its iterations are not the textbook's. "
    "For those, use vi-textbook."
}
