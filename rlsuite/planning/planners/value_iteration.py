"""Value iteration, tuned for speed: in place, best states first (Sutton & Barto §4.4, §4.5)."""

from collections.abc import Iterator

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.jit import Struct, compiled, rule
from rlsuite.planning.planners.bounds import LARGE, MAX_SWEEPS, lower_bound, small_change
from rlsuite.planning.planners.outward import Outward
from rlsuite.planning.problem import Problem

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
