"""Heuristic search value iteration (Smith & Simmons 2005), on a graph of beliefs."""

import time
import warnings
from collections.abc import Callable

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.jit import Struct, compiled, rule
from rlsuite.models.beliefs import Successors
from rlsuite.planning.belief_bounds import NONE, BeliefSet, LowerBound, Plans, UpperBound

MOST_GIGABYTES = 2
_BURST = 20_000_000  # of the search's operations
_DEEPEST = 1000
_LOWER, _UPPER = range(2)

Callback = Callable[[float, float], object]  # is shown the lower and the upper bound


class Bounds(Struct):
    """Both bounds at many beliefs. Bringing one up to date reads only what is new to it."""

    growing = ("lower", "plan", "plans_seen", "upper", "points_seen")

    def __init__(self, size: int) -> None:
        self.count, self.lower, self.upper = 0, np.zeros(size), np.zeros(size)
        self.plan, self.plans_seen, self.points_seen = np.zeros((3, size), np.int64)

    @rule
    def add(self) -> None:
        self.plan[self.count], self.upper[self.count] = NONE, np.inf
        self.count += 1

    @rule
    def raise_lower(self, i: int, states: Ints, probs: Floats, bound: LowerBound) -> float:
        plan, value, since = self.plan[i], self.lower[i], self.plans_seen[i]
        self.plan[i], self.lower[i] = bound.best(states, probs, plan, value, since)
        self.plans_seen[i] = bound.plans.count
        return self.lower[i]

    @rule
    def reduce_upper(self, i: int, states: Ints, probs: Floats, bound: UpperBound) -> float:
        self.upper[i] = bound.at(states, probs, self.upper[i], self.points_seen[i])
        self.points_seen[i] = bound.count
        return self.upper[i]


class BeliefSearch(Struct):
    """A trial goes down from a first belief, and backs up both bounds on its way home.

    It takes the action with the best upper bound, and the observation that adds most to the gap.
    It turns back where the gap is too small to matter at the start.
    """

    growing = ("q_upper", "first_edge", "point")

    def __init__(self, plans: Plans, q: Floats, roots: Floats, tol: float) -> None:
        """Each row of `roots` is a first belief, times its probability."""
        self.model, self.tol = plans.model, tol
        self.successors, self.beliefs = Successors(self.model), BeliefSet(len(q))
        self.lower, self.upper = LowerBound(plans), UpperBound(q, self.beliefs)
        # A node is a belief that a trial has been to. An edge is an action and an observation
        # from there, and its belief is worked out when needed, since there are so many.
        self.most_edges = q.shape[1] * self.model.n_observations
        self.nodes, self.edges = Bounds(8), Bounds(2 * self.most_edges)
        self.q_upper = np.zeros((8, q.shape[1]))
        self.first_edge = np.zeros(self.q_upper.shape, np.int64)
        self.point = np.zeros(8, np.int64)  # each node's place in the upper bound
        self.path, self.depth, self.is_descending = np.zeros(_DEEPEST, np.int64), NONE, False
        self.negligible, self.trials, self.improved_in, self.steps_work = 0.0, 0, 0, 0
        self.root_prob, self.root = roots.sum(axis=1), np.zeros(len(roots), np.int64)
        self.root_plan = np.zeros(len(roots), np.int64)
        self.start_lower, self.start_upper = -np.inf, np.inf
        for i, belief in enumerate(roots / self.root_prob[:, None]):
            states = np.flatnonzero(belief).astype(np.uint32)
            self.root[i] = self._visit(states, belief[states])
            self.grow()

    def run(self, seconds: float, work: float, callback: Callback | None) -> str:
        """Search for at most so long, and say what stopped it."""
        self._advance(0)  # compiles it, which is not counted
        deadline, stopped_by = time.perf_counter() + seconds, ""
        try:
            while not stopped_by:
                if self._advance(int(min(work, self.work() + _BURST))):
                    is_closed = self.start_upper - self.start_lower <= self.tol
                    stopped_by = "tol" if is_closed else "method"
                elif time.perf_counter() >= deadline or self.work() >= work:
                    stopped_by = "seconds"
                elif self.is_full():
                    self.grow()
                    stopped_by = "memory" * (self.size() > MOST_GIGABYTES * 1e9)
                if callback:
                    callback(self.start_lower, self.start_upper)
        except KeyboardInterrupt:
            note = "the search was interrupted, so this is its best policy so far"
            warnings.warn(note, stacklevel=5)
            return "interrupt"
        return stopped_by

    def best_plans(self) -> tuple[Floats, Ints]:
        """The alpha vectors that the policy needs, and their first actions."""
        wanted: Ints = np.append(self.root_plan, self.nodes.plan[: self.nodes.count])
        return self.lower.plans.closure(wanted[wanted >= 0])

    @compiled
    def _advance(self, work: int) -> bool:
        """Search until so much work is done, or `grow` is due. True if there is nothing to gain."""
        while True:
            if self.depth == NONE and not self._start_trial():
                return True
            if self.work() >= work or self.is_full():
                return False
            node = self.path[self.depth]
            a = self._back_up_upper(node)
            if self.is_descending:
                self.is_descending = self.depth + 1 < _DEEPEST and self._descend(node, a)
            else:
                self._back_up_lower(node, a)
                self.depth -= 1

    @rule
    def _start_trial(self) -> bool:
        lower, upper, widest = 0.0, 0.0, -np.inf
        for i in range(len(self.root)):
            node, prob = self.root[i], self.root_prob[i]
            states, probs = self.beliefs.get(node)
            low = self.nodes.raise_lower(node, states, probs, self.lower)
            high = self.nodes.reduce_upper(node, states, probs, self.upper)
            self.root_plan[i] = self.nodes.plan[node]
            lower, upper = lower + prob * low, upper + prob * high
            if prob * (high - low) > widest:
                widest, self.path[0] = prob * (high - low), node
                self.negligible = max((high - low) / 2, 0.9 * self.tol)
        self.start_lower, self.start_upper = lower, upper
        # A trial that changes nothing would be repeated for ever.
        if upper - lower <= self.tol or self.improved_in < self.trials:
            return False
        self.depth, self.is_descending, self.trials = 0, True, self.trials + 1
        return True

    @rule
    def _descend(self, node: int, a: int) -> bool:
        """Go a step deeper, if any observation leads to a gap that is not negligible."""
        successors, going_on = self.successors, 0.0
        self._q(node, a, _LOWER)
        for o in successors.observation[: successors.count]:
            going_on += self.model.gamma * successors.prob[o]
        chosen, most = NONE, 0.0
        for i in range(successors.count):
            edge, o = self.first_edge[node, a] + i, successors.observation[i]
            gap = self.edges.upper[edge] - self.edges.lower[edge]
            excess = successors.prob[o] * (going_on * gap - self.negligible)
            if excess > most:
                chosen, most = o, excess
        if chosen == NONE:
            return False
        states, probs = successors.belief(chosen)
        self.depth, self.negligible = self.depth + 1, self.negligible / going_on
        self.path[self.depth] = self._visit(states, probs)
        return True

    @rule
    def _visit(self, states: Ints, probs: Floats) -> int:
        node = self.beliefs.number(states, probs)
        if node == self.nodes.count:
            self.nodes.add()
            self.upper.first_bound(states, probs)
            for a in range(self.model.n_actions):
                self.q_upper[node, a], self.first_edge[node, a] = self.upper.first_values[a], NONE
            self.point[node] = NONE
        return node

    @rule
    def _expand(self, node: int, a: int) -> float:
        """Fill `successors`, and return the expected reward."""
        states, probs = self.beliefs.get(node)
        self.successors.compute(states, probs, a)
        if self.first_edge[node, a] == NONE:
            self.first_edge[node, a] = self.edges.count
            for _ in range(self.successors.count):
                self.edges.add()
        reward = 0.0
        for i in range(len(states)):
            reward += probs[i] * self.model.reward[states[i], a]
        self.steps_work += 100 + 8 * len(states) * (1 + self.successors.count)
        return reward

    @rule
    def _q(self, node: int, a: int, bound: int) -> float:
        """r(b,a) + γ Σ P(o|b,a) V(b'), by the lower or the upper bound."""
        value, successors = self._expand(node, a), self.successors
        for i in range(successors.count):
            o, edge = successors.observation[i], self.first_edge[node, a] + i
            states, probs = successors.belief(o)
            if bound == _LOWER:
                after = self.edges.raise_lower(edge, states, probs, self.lower)
            else:
                after = self.edges.reduce_upper(edge, states, probs, self.upper)
            value += self.model.gamma * successors.prob[o] * after
        return value

    @rule
    def _back_up_upper(self, node: int) -> int:
        """Returns the best action. Bounds only fall, so only the leader's needs renewing."""
        q, renewed = self.q_upper[node], NONE
        while True:
            best = max(renewed, 0)
            for a in range(len(q)):
                best = a if q[a] > q[best] else best
            if best == renewed:
                break
            q[best], renewed = min(q[best], self._q(node, best, _UPPER)), best
        if _is_above(self.nodes.upper[node], q[best]):
            self.nodes.upper[node], self.improved_in = q[best], self.trials
            self.point[node] = self.upper.add(node, q[best], self.point[node])
        return best

    @rule
    def _back_up_lower(self, node: int, first: int) -> None:
        states, probs = self.beliefs.get(node)
        best, value = NONE, self.nodes.raise_lower(node, states, probs, self.lower)
        for i in range(self.model.n_actions):
            a = (first + i) % self.model.n_actions
            if self.q_upper[node, a] > value:
                q = self._q(node, a, _LOWER)
                if _is_above(q, value):
                    best, value = a, q
        if best == NONE:
            return
        plans, successors = self.lower.plans, self.successors
        self._expand(node, best)
        plans.action[plans.count] = best
        for i in range(successors.count):
            following = self.edges.plan[self.first_edge[node, best] + i]
            plans.following[plans.count, successors.observation[i]] = following
        self.nodes.plan[node], self.nodes.lower[node] = self.lower.add(), value
        self.improved_in = self.trials

    @rule
    def work(self) -> int:
        """A count of operations, each of about a nanosecond, which is the same on every machine."""
        return self.steps_work + self.lower.work + self.upper.work

    @rule
    def is_full(self) -> bool:
        return (
            self.nodes.count == len(self.point)
            or self.edges.count + self.most_edges > len(self.edges.plan)
            or self.beliefs.is_full()
            or self.lower.is_full()
            or self.upper.is_full()
        )

    def size(self) -> int:
        """In bytes, counting the vectors of all its plans, which the solution may need."""
        arrays = [value for part in set(self._tree()) for _, value in part.fields()]
        held = sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
        return held + 8 * self.lower.plans.count * self.model.n_states

    def grow(self) -> None:
        if self.nodes.count == len(self.point):
            self._double()
            self.nodes._double()
        if self.edges.count + self.most_edges > len(self.edges.plan):
            self.edges._double()
        while self.beliefs.is_full():
            self.beliefs.grow()
        if self.upper.is_full():
            self.upper._double()
        if self.lower.is_full():
            self.lower.grow(self.nodes.plan[: self.nodes.count])


@rule
def _is_above(x: float, y: float) -> bool:
    """By more than a rounding error."""
    return x - y > 1e-13 * abs(y)
