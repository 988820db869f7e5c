"""The planners of the discounted reward. Each shows better and better values, until it stops."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rlsuite.arrays import MAX_TABLE_ENTRIES, Floats, Ints, row_max
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import TIE, action_values, backup_error, legal_probabilities
from rlsuite.planning.problem import STOP, Evaluation, Problem, imprecise, toward_the_end
from rlsuite.planning.waves import WAVE_DEPTH, Sweeper, is_flat

# A planner that is still creeping after this many sweeps hands over to policy iteration.
MAX_SWEEPS = 5000
# More than the other planners get, since the number of sweeps is what this one is run for.
MAX_TEXTBOOK_SWEEPS = 100_000
# Up to this many states, speed hardly matters, and planners keep to the book's sweeps.
LARGE = 10_000
_EVALUATION_SWEEPS = 20
_MAX_HORIZON = 1_000_000

Show = Callable[[Floats], object]


def textbook_value_iteration(problem: Problem, tol: float, show: Show) -> None:
    """Value iteration from V = 0, with every state backed up at once (Russell & Norvig §17.2).

    V_(k+1)(s) = max_a [r(s,a) + γ Σ P(s'|s,a) V_k(s')]
    """
    values, small = np.zeros(problem.mdp.n_states), _small_change(problem, tol)
    for _ in range(MAX_TEXTBOOK_SWEEPS):
        values, before = row_max(problem.q_values(values)), values
        show(values)
        if not (np.abs(values - before) > small + TIE * np.abs(values)).any():
            return


def value_iteration(problem: Problem, tol: float, show: Show) -> None:
    """Value iteration in place, outward from the best rewards."""
    sweeper, n_states = _sweeper_from_below(problem), problem.mdp.n_states
    depth, enough = WAVE_DEPTH if n_states > LARGE else 1, _small_change(problem, tol)
    while sweeper.backups < MAX_SWEEPS * n_states:
        change = sweeper.wave(enough / 2, depth)
        show(sweeper.current())
        if change <= enough:
            return


def policy_iteration(problem: Problem, policy: Ints, show: Show | None = None) -> Evaluation:
    """V ← V^π, then π ← greedy(V), until a policy comes up again."""
    seen = set()
    while True:
        seen.add(hash(policy.tobytes()))
        found = problem.evaluate(policy)
        if show:
            show(found.values)
        policy = problem.improve(found)
        if hash(policy.tobytes()) in seen:
            return found
        del found  # its factors are as large as the next one's


def default_policy_iteration(problem: Problem, tol: float, show: Show) -> None:
    """Policy iteration, with each policy evaluated exactly (Howard 1960)."""
    policy_iteration(problem, problem.first_policy(_head_start(problem, tol)), show)


def checked_first_policy(problem: Problem, given: ArrayLike) -> Ints:
    """A user's own, as an exercise may ask."""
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
    return policy


def modified_policy_iteration(problem: Problem, tol: float, show: Show) -> None:
    """Modified policy iteration: π ← greedy(V), then a few V ← T^π V (Puterman & Shin 1978)."""
    start = _head_start(problem, tol)
    policy, values = problem.first_policy(start), _lower_bound(problem) if start is None else start
    small, unsettled = _small_change(problem, tol), 1.0
    for _ in range(MAX_SWEEPS):
        values = _evaluate_roughly(problem, policy, values, unsettled, small)
        show(values)
        improved, backed_up = problem.greedy(problem.q_values(values), policy, np.abs(values))
        if (np.abs(backed_up - values) <= small + TIE * np.abs(values)).all():
            return
        if problem.mdp.gamma < 1 and problem.bracket(values, backed_up, tol)[1] < np.inf:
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


def linear_program(problem: Problem, tol: float, show: Show) -> None:
    """Linear programming: the least V with V(s) ≥ r(s,a) + γ Σ P(s'|s,a) V(s') (Manne 1960)."""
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
    show(_lower_bound(problem) if result.x is None else result.x)


def backward_induction(mdp: MDP, horizon: int, show: Show) -> tuple[Floats, Ints, float]:
    """V_t = T*V_(t+1), from the terminal V_H. Returns Q_0, each step's policy, and a bound."""
    if horizon > (longest := min(_MAX_HORIZON, MAX_TABLE_ENTRIES // mdp.n_states)):
        raise RlsuiteError(f"horizon is {horizon}; it must be a whole number from 0 to {longest:,}")
    values, q = mdp.last_values, np.where(mdp.legal, mdp.last_values[:, None], -np.inf)
    policies = np.zeros((horizon, mdp.n_states), np.int64)
    (fixed, relative), largest, bound = backup_error(mdp), float(np.abs(values).max()), 0.0
    for t in reversed(range(horizon)):
        q = action_values(mdp, values)
        values, policies[t] = q.max(axis=1), q.argmax(axis=1)
        largest = max(largest, float(np.abs(values).max()))
        if largest == np.inf:
            raise imprecise(mdp, np.isinf(values))
        bound = mdp.gamma * bound + fixed + relative * largest
        show(values)
    return q, policies, bound


PLANNERS: dict[str, Callable[[Problem, float, Show], None]] = {
    "vi": value_iteration,
    "vi-textbook": textbook_value_iteration,
    "pi": default_policy_iteration,
    "mpi": modified_policy_iteration,
    "lp": linear_program,
}


def _lower_bound(problem: Problem) -> Floats:
    """Values that no backup lowers, so that iteration climbs steadily to the optimum."""
    mdp = problem.mdp
    if mdp.gamma == 1:
        return problem.evaluate(problem.first_policy()).values
    worst = min(problem.best_reward.min(), 0.0)
    return np.full(mdp.n_states, worst / (1 - mdp.gamma))


def _sweeper_from_below(problem: Problem) -> Sweeper:
    return Sweeper(problem, _lower_bound(problem), None, problem.mdp.gamma, problem.reward)


def _head_start(problem: Problem, tol: float) -> Floats | None:
    """One wave on a large model, where news of a reward would spread by a state an iteration."""
    if problem.mdp.n_states <= LARGE or not is_flat(problem):
        return None
    sweeper = _sweeper_from_below(problem)
    sweeper.wave(_small_change(problem, tol) / 2)
    return sweeper.current()


def _small_change(problem: Problem, tol: float) -> float:
    """A change in a sweep small enough that the values are within `tol`, or worth certifying."""
    gamma = problem.mdp.gamma
    return tol * (1 - gamma) / 2 if gamma < 1 else tol / 1000
