"""Lays a problem out for value iteration: states in layers, outward from the best rewards."""

from collections.abc import Iterator

import numpy as np

from rlsuite.arrays import Bools, Floats
from rlsuite.jit import Struct, compiled, rule
from rlsuite.planning.problem import LARGE, MAX_SWEEPS, Problem, lower_bound, small_change


class Outward(Struct):
    """The problem with its states renumbered, so that a sweep reads memory from left to right.

    New state `s` is old state `order[s]`, and layer `k` is states `layers[k]:layers[k + 1]`.
    A row of `offsets` lists successors with `weight` = γ·P(s'|s,a).
    """

    def __init__(self, problem: Problem) -> None:
        mdp, matrix = problem.mdp, problem.mdp.transitions
        self.order = np.empty(mdp.n_states, np.uint32)
        self.layers = np.empty(mdp.n_states + 2, np.int64)
        self.reward = np.empty_like(problem.reward)
        self.offsets = np.zeros(len(matrix.indptr), np.uint32)
        self.next_state = np.empty(matrix.nnz, np.uint32)
        self.weight = np.empty(matrix.nnz)
        self.given = _Given(problem)
        self.layers = self.layers[: self._arrange() + 1]
        del self.given
        self.may_stop = problem.may_stop[self.order]

    @compiled
    def _arrange(self) -> int:
        n_layers = self.search(self.given)
        self.copy(self.given)
        return n_layers

    @rule
    def search(self, given: "_Given") -> int:
        """Breadth first, from the goals to the states that lead to them."""
        given.list_predecessors()
        order, layers, seen = self.order, self.layers, given.goals
        found = 0
        for s in range(len(order)):
            if seen[s]:
                order[found] = s
                found += 1
        n_layers = layers[0] = 0
        while layers[n_layers] < found:
            layers[n_layers + 1] = found
            for s in order[layers[n_layers] : found]:
                for before in given.predecessors[given.first[s] : given.first[s + 1]]:
                    if not seen[before]:
                        seen[before], order[found] = True, before
                        found += 1
            n_layers += 1
        # The states that lead to no goal, such as pits, depend on no others, so they go first.
        left = len(order) - found
        for i in range(found - 1, -1, -1):
            order[i + left] = order[i]
        for k in range(n_layers, -1, -1):
            layers[k + 1] = layers[k] + left
        for s in range(len(order)):
            if not seen[s]:
                left -= 1
                order[left] = s
        return n_layers + 1

    @rule
    def copy(self, given: "_Given") -> None:
        """An action that stays put with weight w is solved at once: v = x + w·v is x/(1 − w).

        Otherwise an absorbing goal would take thousands of sweeps to creep up to its own value.
        """
        number, n_actions, end = given.first, self.reward.shape[1], 0
        for s in range(len(self.order)):
            number[self.order[s]] = s
        for s in range(len(self.order)):
            old = self.order[s]
            for a in range(n_actions):
                row, staying = old * n_actions + a, 0.0
                outcomes = range(given.offsets[row], given.offsets[row + 1])
                for i in outcomes:
                    staying += given.probability[i] * (given.next_state[i] == old)
                is_solved = given.gamma * staying < 1 - 1e-9
                scale = 1 / (1 - given.gamma * staying) if is_solved and staying else 1.0
                self.reward[s, a] = given.reward[old, a] * scale
                for i in outcomes:
                    if given.next_state[i] != old or not is_solved:
                        self.next_state[end] = number[given.next_state[i]]
                        self.weight[end] = given.gamma * given.probability[i] * scale
                        end += 1
                self.offsets[s * n_actions + a + 1] = end


class _Given(Struct):
    """The problem as it was numbered, and room for each state's predecessors."""

    def __init__(self, problem: Problem) -> None:
        matrix = problem.mdp.transitions
        self.gamma, self.reward, self.goals = problem.mdp.gamma, problem.reward, _goals(problem)
        self.offsets = matrix.indptr.astype(np.int32, copy=False).view(np.uint32)
        self.next_state = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        self.probability = matrix.data
        self.first = np.zeros(problem.mdp.n_states + 1, np.uint32)
        self.predecessors = np.empty(matrix.nnz, np.uint32)

    @rule
    def list_predecessors(self) -> None:
        first, (n_states, n_actions) = self.first, self.reward.shape
        for s_next in self.next_state:
            first[s_next] += 1
        for s in range(n_states):
            first[s + 1] += first[s]
        for s in range(n_states):
            for i in range(self.offsets[s * n_actions], self.offsets[(s + 1) * n_actions]):
                first[self.next_state[i]] -= 1
                self.predecessors[first[self.next_state[i]]] = s


def _goals(problem: Problem) -> Bools:
    """The states that pay better than most do, or else those where an episode can end."""
    better = problem.best_reward > np.median(problem.best_reward)
    return better if better.any() else problem.mdp.ending.any(axis=1)


_WAVE_DEPTH = 40


class _Sweeper(Struct):
    def __init__(self, problem: Problem) -> None:
        self.world = Outward(problem)
        self.values = lower_bound(problem)[self.world.order]
        self.changes = np.zeros(len(self.world.layers))
        self.backups = 0

    @rule
    def back_up(self, first: int, last: int) -> float:
        """V(s) ← max_a [r(s,a) + γ Σ P(s'|s,a) V(s')] for some s. Returns the largest change."""
        world, values, n_actions = self.world, self.values, self.world.reward.shape[1]
        offsets, weight, next_state = world.offsets, world.weight, world.next_state
        change = 0.0
        for s in range(first, last):
            best = 0.0 if world.may_stop[s] else -np.inf
            for a in range(n_actions):
                q, row = world.reward[s, a], s * n_actions + a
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
        layers, changes, n_layers = self.world.layers, self.changes, len(self.changes) - 1
        changes[:] = 0.0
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


def value_iteration(problem: Problem, tol: float) -> Iterator[Floats]:
    sweeper, n_states = _Sweeper(problem), problem.mdp.n_states
    depth, enough = _WAVE_DEPTH if n_states > LARGE else 1, small_change(problem, tol)
    while sweeper.backups < MAX_SWEEPS * n_states:
        change, values = sweeper.wave(depth, enough / 2), np.empty(n_states)
        values[sweeper.world.order] = sweeper.values
        yield values
        if change <= enough:
            return
