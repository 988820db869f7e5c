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
from rlsuite.planning.bellman import expectation, leak, legal_probabilities
from rlsuite.planning.policy_evaluation import Chain, long_run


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
        if mdp.criterion == "average":
            steps = long_run(mdp, pi).shares(np.append(mdp.start, 0.0))[:-1]
        else:
            steps = discounted_steps(mdp, pi)
        return np.where(pi > 0, steps[:, None], 0.0) * pi

    def occupancy_by_step(self) -> Iterator[Floats]:
        mdp, now = self.mdp, self.mdp.start
        for table in self.steps:
            yield (flow := now[:, None] * legal_probabilities(mdp, table))
            now = mdp.gamma * (flow.ravel() @ mdp.transitions)

    @property
    def metrics(self) -> dict[str, float]:
        return {name: self.total(amounts) for name, amounts in self.mdp.metrics.items()}

    def total(self, amounts: Floats) -> float:
        """The expectation of an (S, A) amount."""
        counts = amounts != 0
        with np.errstate(invalid="ignore"):
            return float(np.sum(self.occupancy[counts] * amounts[counts]))


def discounted_steps(mdp: MDP, pi: Floats) -> Floats:
    """(S,): x = start + γ Pᵀ x, which is solved only where the policy can get to."""
    moves, ending = mix_rows(mdp.transitions, pi), expectation(pi, leak(mdp))
    passing, steps = reached_from(moves.indptr, moves.indices, mdp.start > 0), np.zeros(len(pi))
    if mdp.gamma == 1:
        endless = passing & closed_classes(moves, ends=ending > 0)[1]
        steps[endless], passing, ending = np.inf, passing & ~endless, ending + moves @ endless
    if passing.any():
        chain = Chain(mdp.gamma * moves[passing][:, passing], ending[passing])
        steps[passing] = np.nan if chain.too_long.any() else chain.visits(mdp.start[passing])
    return steps
