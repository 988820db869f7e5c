"""Value iteration, in place (Bellman 1957; Sutton & Barto §4.4)."""

from collections.abc import Iterator

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.jit import Struct, compiled, rule
from rlsuite.mdp.graphs import mix_rows, steps_to
from rlsuite.mdp.planners.bounds import MAX_SWEEPS, lower_bound, small_change
from rlsuite.mdp.problem import Problem


class _Sweeper(Struct):
    def __init__(self, problem: Problem) -> None:
        mdp = problem.mdp
        self.gamma = mdp.gamma
        self.reward = problem.reward
        self.may_stop = problem.may_stop
        self.offsets = mdp.transitions.indptr.astype(np.int64)
        self.next_state = mdp.transitions.indices.astype(np.int32)
        self.probability = mdp.transitions.data
        self.values = lower_bound(problem)
        # Going outward from the best reward carries news of it across the world in one sweep.
        best = problem.reward.max(axis=1)
        sources = (best == best.max()) if best.min() < best.max() else mdp.ending.any(axis=1)
        distance = steps_to(mix_rows(mdp.transitions, mdp.legal), sources)
        self.order = np.argsort(distance, kind="stable")

    @rule
    def sweep(self) -> float:
        """V(s) ← max_a [r(s,a) + γ Σ P(s'|s,a) V(s')] for each s. Returns the largest change."""
        n_actions = self.reward.shape[1]
        change = 0.0
        for s in self.order:
            best = 0.0 if self.may_stop[s] else -np.inf
            for a in range(n_actions):
                row = s * n_actions + a
                future = 0.0
                for i in range(self.offsets[row], self.offsets[row + 1]):
                    future += self.probability[i] * self.values[self.next_state[i]]
                best = max(best, self.reward[s, a] + self.gamma * future)
            change = max(change, abs(best - self.values[s]))
            self.values[s] = best
        return change


def value_iteration(problem: Problem, tol: float) -> Iterator[Floats]:
    sweeper = _Sweeper(problem)
    sweep = compiled(sweeper.sweep)
    for _ in range(MAX_SWEEPS):
        change = sweep()
        yield sweeper.values
        if change <= small_change(problem, tol):
            return
