"""Sweeps in place, outward from the best rewards, so that one sweep carries their news far."""

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.jit import Struct, compiled, rule, unchecked
from rlsuite.planning.linear_system import SparseRows
from rlsuite.planning.problem import Problem

WAVE_DEPTH = 40
_BURST = 20_000_000  # outcomes


def is_flat(problem: Problem) -> bool:
    """Whether most states pay alike, so that a greedy policy has nothing to go by."""
    sample = problem.reward[:: len(problem.reward) // 1000 + 1].max(axis=1)
    return bool(np.mean(sample == np.median(sample)) > 0.5)


def _best_paid(problem: Problem) -> Bools:
    """The states that pay better than most, or else where an episode can end."""
    pays = problem.best_reward > np.median(problem.best_reward)
    return pays if pays.any() else problem.mdp.ending.any(axis=1)


class Sweeper(Struct):
    """The problem with its states renumbered, so that a sweep reads memory from left to right.

    State `s` becomes `number[s]`, and layer `k` is the new states `layers[k]:layers[k + 1]`.
    A row of `offsets` lists successors with `weight` = γ·P(s'|s,a).
    """

    def __init__(
        self, problem: Problem, values: Floats, sources: Bools | None, gamma: float, reward: Floats
    ) -> None:
        model, n = SparseRows(problem.mdp.transitions), problem.mdp.n_states
        self.order, self.number = np.empty((2, n), np.uint32)
        self.layers, self.reward = np.zeros(n + 2, np.int64), np.empty_like(reward)
        self.next_state, self.weight = np.empty(0, np.uint32), np.empty(0)
        self.offsets, self.gamma = np.zeros(len(model.offsets), np.uint32), gamma
        self.floor, self.values, self.changes = np.empty(n), np.empty(n), np.zeros(n + 2)
        self.backups, self.front, self.back, self.largest = 0, 0, 0, 0.0
        seen = _best_paid(problem) if sources is None else sources.copy()
        self._arrange(seen, model.next_state, model.offsets)
        self.next_state, self.weight = (
            np.empty_like(x) for x in (model.next_state, model.probability)
        )
        self._copy(model.offsets, model.next_state, model.probability, reward)
        self.floor = np.where(problem.may_stop, problem.stop_reward, -np.inf)[self.order]
        self.values = values[self.order]

    def current(self) -> Floats:
        return self.values[self.number]

    def wave(self, settled: float, depth: int = WAVE_DEPTH) -> float:
        """Move outward a layer at a time, going back over up to `depth` layers until they settle.

        At depth 1 this is the book's sweep. A deeper wave settles a state before those that depend
        on it, while it is still in the processor's cache. Returns the largest change.
        """
        self.changes[: len(self.layers)] = 0.0
        self.front, self.back, self.largest = 0, 0, 0.0
        burst = _BURST * len(self.values) // max(len(self.weight), 1) + 1
        while self.back < len(self.layers) - 1:  # in bursts, so that Ctrl-C is heard
            self._advance(depth, settled, self.backups + burst)
        return self.largest

    def _arrange(self, seen: Bools, successors: Ints, rows: Ints) -> None:
        """Outward from the states `seen`."""
        n = len(self.order)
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
    @unchecked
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
    @unchecked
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
    @unchecked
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
    @unchecked
    def back_up(self, first: int, last: int) -> float:
        """V(s) ← max_a [r(s,a) + γ Σ P(s'|s,a) V(s')] for some s. Returns the largest change."""
        offsets, weight, next_state = self.offsets, self.weight, self.next_state
        values, n_actions, change = self.values, self.reward.shape[1], 0.0
        for s in range(first, last):
            best = self.floor[s]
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
    @unchecked
    def _advance(self, depth: int, settled: float, until: int) -> None:
        layers, changes, n_layers = self.layers, self.changes, len(self.layers) - 1
        largest, back, front = self.largest, self.back, self.front
        while back < n_layers and self.backups < until:
            front += 1
            for k in range(back, min(front, n_layers)):
                changes[k] = self.back_up(layers[k], layers[k + 1])
                largest = max(largest, changes[k])
            back = max(back, front + 1 - depth)
            while back < min(front, n_layers) and max(changes[back], changes[back + 1]) <= settled:
                back += 1
        self.largest, self.back, self.front = largest, back, front
