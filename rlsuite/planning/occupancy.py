"""Where a policy spends its steps, from which the expectation of every metric follows.

E[m] = Σ x(s,a) m(s,a), where the occupancy x is in the criterion's own units: discounted steps,
steps within the horizon, or the share of all steps in the long run.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.models.graphs import closed_classes, mix_rows, reached_from
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import expectation, legal_probabilities
from rlsuite.planning.policy_evaluation import Chain, LongRun, long_run


@dataclasses.dataclass(frozen=True, eq=False)
class RewardProcess:
    """A model with a policy: an (S,) or (S, A) table for each step, of which the last holds on.

    The model of a policy with a memory has several states for each of the world's `states`.
    """

    mdp: MDP
    tables: Sequence[np.ndarray]
    states: Ints | None = None

    @property
    def steps(self) -> list[np.ndarray]:
        """A table for each step of the horizon."""
        return [self.tables[min(t, len(self.tables) - 1)] for t in range(self.mdp.horizon or 0)]

    @cached_property
    def occupancy(self) -> Floats:
        """(S, A). At γ = 1 it is ∞ wherever the policy may stay for ever."""
        mdp = self.mdp
        if mdp.horizon is not None:
            return sum(self.occupancy_by_step(), np.zeros(mdp.legal.shape))
        pi = legal_probabilities(mdp, self.tables[0])
        return np.where(pi > 0, ReachedChain(mdp, pi).steps()[:, None], 0.0) * pi

    def occupancy_by_step(self) -> Iterator[Floats]:
        mdp, now = self.mdp, self.mdp.start
        for table in self.steps:
            yield (flow := now[:, None] * legal_probabilities(mdp, table))
            now = mdp.gamma * (flow.ravel() @ mdp.transitions)

    @property
    def metrics(self) -> dict[str, float]:
        return {name: total(self.occupancy, each) for name, each in self.mdp.metrics.items()}


def total(occupancy: Floats, amounts: Floats) -> float:
    """Σ x·m, where an amount of 0 counts for nothing even if it comes for ever."""
    counts = amounts != 0
    with np.errstate(invalid="ignore"):
        return float(np.sum(occupancy[counts] * amounts[counts]))


class ReachedChain:
    """The chain of an (S,) or (S, A) policy, on only the `states` that it can get to."""

    def __init__(self, mdp: MDP, policy: np.ndarray) -> None:
        S, A = mdp.legal.shape
        rows = np.arange(S) * A + policy if policy.ndim == 1 else np.flatnonzero(policy)
        taken = mdp.transitions[rows]
        firsts = taken.indptr[rows.searchsorted(np.arange(S + 1) * A)]
        self.states = states = np.flatnonzero(reached_from(firsts, taken.indices, mdp.start > 0))
        if policy.ndim == 1:
            moves, self.ending = taken[states], mdp.ending[states, policy[states]]
        else:
            weights = np.zeros((S, A))
            weights[states] = policy[states]
            moves = mix_rows(mdp.transitions, weights)[states]
            self.ending = expectation(policy[states], mdp.ending[states])
        self.moves, self.start, self._mdp = moves[:, states], mdp.start[states], mdp

    def steps(self) -> Floats:
        """(S,), by the model's criterion. When discounted, x = start + γ Pᵀ x."""
        moves, gamma = self.moves, self._mdp.gamma
        if self._mdp.criterion == "average":
            return self._spread(self._long_run.shares(np.append(self.start, 0.0))[:-1])
        passing, steps = np.ones(len(self.states), np.bool_), np.full(len(self.states), np.inf)
        leak = 1 - gamma + gamma * self.ending
        if gamma == 1:
            passing = ~closed_classes(moves, ends=leak > 0)[1]
            moves, leak = moves[passing][:, passing], (leak + moves @ ~passing)[passing]
        if passing.any():
            chain = Chain(gamma * moves, leak)
            steps[passing] = np.nan if chain.too_long.any() else chain.visits(self.start[passing])
        return self._spread(steps)

    def way_in(self) -> Floats:
        """(S,): the steps before the long run, which its shares leave out."""
        return self._spread(self._long_run.passing(np.append(self.start, 0.0))[:-1])

    @property
    def _long_run(self) -> LongRun:
        return long_run(self.moves, self.ending, self.start, 0 * self.start)

    def _spread(self, steps: Floats) -> Floats:
        return np.bincount(self.states, steps, self._mdp.n_states).astype(np.float64)
