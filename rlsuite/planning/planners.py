"""The planners of the discounted reward. Each shows better and better values, until it stops."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rlsuite.arrays import MAX_TABLE_ENTRIES, Bools, Floats, Ints, row_max
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, rule
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import TIE, action_values, backup_error, legal_probabilities
from rlsuite.planning.problem import STOP, Evaluation, Problem, imprecise, toward_the_end

# A planner that is still creeping after this many sweeps hands over to policy iteration.
MAX_SWEEPS = 5000
# More than the other planners get, since the number of sweeps is what this one is run for.
MAX_TEXTBOOK_SWEEPS = 100_000
# Up to this many states, speed hardly matters, and planners keep to the book's sweeps.
LARGE = 10_000
_EVALUATION_SWEEPS, _WAVE_DEPTH = 20, 40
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
    sweeper, n_states = _Sweeper(problem), problem.mdp.n_states
    depth, enough = _WAVE_DEPTH if n_states > LARGE else 1, _small_change(problem, tol)
    while sweeper.backups < MAX_SWEEPS * n_states:
        change = sweeper.wave(depth, enough / 2)
        show(sweeper.values[sweeper.number])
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
    policy_iteration(problem, problem.first_policy(), show)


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
    policy, values = problem.first_policy(), _lower_bound(problem)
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


def _small_change(problem: Problem, tol: float) -> float:
    """A change in a sweep small enough that the values are within `tol`, or worth certifying."""
    gamma = problem.mdp.gamma
    return tol * (1 - gamma) / 2 if gamma < 1 else tol / 1000


class _Sweeper(Struct):
    """The problem with its states renumbered, so that a sweep reads memory from left to right.

    State `s` becomes `number[s]`, and layer `k` is the new states `layers[k]:layers[k + 1]`.
    A row of `offsets` lists successors with `weight` = γ·P(s'|s,a).
    """

    def __init__(self, problem: Problem) -> None:
        matrix, n = problem.mdp.transitions, problem.mdp.n_states
        successors, rows = (x.view(np.uint32) for x in sparse.safely_cast_index_arrays(matrix))
        self.order, self.number = np.empty((2, n), np.uint32)
        self.layers, self.reward = np.zeros(n + 2, np.int64), np.empty_like(problem.reward)
        self.next_state, self.weight = np.empty(matrix.nnz, np.uint32), np.empty(matrix.nnz)
        self.offsets, self.gamma = np.zeros(len(rows), np.uint32), problem.mdp.gamma
        self.may_stop, self.values = np.empty(n, np.bool_), np.empty(n)
        self.changes, self.backups = np.zeros(n + 2), 0
        self._arrange(problem, successors, rows)
        self._copy(rows, successors, matrix.data, problem.reward)
        self.may_stop, self.values = problem.may_stop[self.order], _lower_bound(problem)[self.order]

    def _arrange(self, problem: Problem, successors: Ints, rows: Ints) -> None:
        """Outward from the states that pay better than most, or else where an episode can end."""
        best, n = problem.best_reward, len(self.order)
        pays = best > np.median(best)
        seen = pays if pays.any() else problem.mdp.ending.any(axis=1)
        first, predecessors = np.zeros(n + 1, np.uint32), np.empty_like(successors)
        self._reverse(rows, successors, first, predecessors)
        self.order[: seen.sum()] = np.flatnonzero(seen)
        n_layers = self._search(seen, seen.sum(), first, predecessors)
        # The states that lead to no goal, such as pits, depend on no others, so they go first.
        pits = np.flatnonzero(~seen)[::-1]
        self.order[:] = np.append(pits, self.order[: n - len(pits)])
        self.layers = np.append(0, len(pits) + self.layers[: n_layers + 1])
        self.number[self.order] = np.arange(n)

    @compiled
    def _reverse(self, offsets: Ints, next_state: Ints, first: Ints, predecessors: Ints) -> None:
        """List the states that lead to each. SciPy's transpose would add a tenth to a solve."""
        n_states, n_actions = self.reward.shape
        for s_next in next_state:
            first[s_next] += 1
        for s in range(n_states):
            first[s + 1] += first[s]
        for s in range(n_states):
            for i in range(offsets[s * n_actions], offsets[(s + 1) * n_actions]):
                first[next_state[i]] -= 1
                predecessors[first[next_state[i]]] = s

    @compiled
    def _search(self, seen: Bools, found: int, first: Ints, predecessors: Ints) -> int:
        """Breadth first, from the states `found` so far to those that lead to them."""
        order, layers, n_layers = self.order, self.layers, 0
        while layers[n_layers] < found:
            layers[n_layers + 1] = found
            for s in order[layers[n_layers] : found]:
                for before in predecessors[first[s] : first[s + 1]]:
                    if not seen[before]:
                        seen[before], order[found] = True, before
                        found += 1
            n_layers += 1
        return n_layers

    @compiled
    def _copy(self, offsets: Ints, next_state: Ints, probability: Floats, reward: Floats) -> None:
        """An action that stays put with weight w is solved at once: v = x + w·v is x/(1 − w).

        Otherwise an absorbing goal would take thousands of sweeps to creep up to its own value.
        """
        n_actions, end = reward.shape[1], 0
        for s in range(len(self.order)):
            old = self.order[s]
            for a in range(n_actions):
                row, staying = old * n_actions + a, 0.0
                outcomes = range(offsets[row], offsets[row + 1])
                for i in outcomes:
                    staying += probability[i] * (next_state[i] == old)
                is_solved = self.gamma * staying < 1 - 1e-9
                scale = 1 / (1 - self.gamma * staying) if is_solved and staying else 1.0
                self.reward[s, a] = reward[old, a] * scale
                for i in outcomes:
                    if next_state[i] != old or not is_solved:
                        self.next_state[end] = self.number[next_state[i]]
                        self.weight[end] = self.gamma * probability[i] * scale
                        end += 1
                self.offsets[s * n_actions + a + 1] = end

    @rule
    def back_up(self, first: int, last: int) -> float:
        """V(s) ← max_a [r(s,a) + γ Σ P(s'|s,a) V(s')] for some s. Returns the largest change."""
        offsets, weight, next_state = self.offsets, self.weight, self.next_state
        values, n_actions, change = self.values, self.reward.shape[1], 0.0
        for s in range(first, last):
            best = 0.0 if self.may_stop[s] else -np.inf
            for a in range(n_actions):
                q, row = self.reward[s, a], s * n_actions + a
                for i in range(offsets[row], offsets[row + 1]):
                    q += weight[i] * values[next_state[i]]
                best = max(best, q)
            change = max(change, abs(best - values[s]))
            values[s] = best
        self.backups += last - first
        return change

    @compiled
    def wave(self, depth: int, settled: float) -> float:
        """Move outward a layer at a time, going back over up to `depth` layers until they settle.

        At depth 1 this is the book's sweep. A deeper wave settles a state before those that depend
        on it, while it is still in the processor's cache.
        """
        layers, changes, n_layers = self.layers, self.changes, len(self.layers) - 1
        changes[: n_layers + 1] = 0.0
        largest, back, front = 0.0, 0, 0
        while back < n_layers:
            front += 1
            for k in range(back, min(front, n_layers)):
                changes[k] = self.back_up(layers[k], layers[k + 1])
                largest = max(largest, changes[k])
            back = max(back, front + 1 - depth)
            while back < min(front, n_layers) and max(changes[back], changes[back + 1]) <= settled:
                back += 1
        return largest
