"""A model that was counted from samples, and so is only an estimate of its environment."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from rlsuite.arrays import Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.planning.solving import Solution, solve


class Coverage(NamedTuple):
    """How much the samples cover. A pair is a visited state and an action that it allows."""

    steps: int
    states: int
    states_visited: int
    pairs: int
    pairs_tried: int
    pairs_tried_10_times: int


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EstimatedMDP(MDP):
    """Its states and actions are the rows and columns of the tables of its `agent`."""

    coverage: Coverage
    visits: Ints  # (S, A): the samples behind each action's outcomes
    _follower: Callable[[Solution, float], Any]

    def agent(self, solution: Solution | None = None) -> Any:
        """A `q` agent that follows a solution of this estimate, in the real environment."""
        solution = solve(self) if solution is None else solution
        if not isinstance(solution, Solution) or solution.q_values.shape != self.legal.shape:
            raise RlsuiteError("agent takes what rlsuite.solve returned for this estimate")
        return self._follower(solution, self.gamma)

    def __repr__(self) -> str:
        seen = self.coverage
        return (
            f"MDP(an estimate from {seen.steps:,} steps, {seen.states_visited:,} of "
            f"{seen.states:,} states visited, {self.n_actions:,} actions, gamma={self.gamma:g})"
        )
