"""A model that was counted from samples, and so is only an estimate of its environment."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models.labels import variables_of
from rlsuite.models.mdp import MDP
from rlsuite.planning.solution import Solution
from rlsuite.planning.solving import solve
from rlsuite.terminal import counted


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
    explorer: Any  # the agent that took them, which knows each observation's row

    def index_of_state(self, state: object) -> int:
        """The number of the state that a real observation falls in."""
        return self.explorer.row_of(state)

    def index_of_action(self, action: object) -> int:
        return self.explorer.action_encoder.index(action)

    def action_for(self, state: object, a: int) -> Any:
        return self.explorer.action_encoder.element(a)

    def variables(self) -> dict[str, Sequence[object]]:
        """With each state's observation, or the middle of its cell, and the samples behind it."""
        seen = [self.explorer.observation_of(s) for s in range(self.n_states)]
        seen = [tuple(obs.ravel().tolist()) if isinstance(obs, np.ndarray) else obs for obs in seen]
        return variables_of(seen, ()) | {"visits": self.visits.sum(axis=1).tolist()}

    def agent(self, solution: Solution | None = None) -> Any:
        """A `q` agent that follows a solution of this estimate, in the real environment."""
        solution = solve(self) if solution is None else solution
        if not isinstance(solution, Solution) or solution.q_values.shape != self.legal.shape:
            raise RlsuiteError("agent takes what rlsuite.solve returned for this estimate")
        return dataclasses.replace(solution, model=self).agent()

    def __repr__(self) -> str:
        seen = self.coverage
        return (
            f"MDP(an estimate from {counted(seen.steps, 'step')}, {seen.states_visited:,} of "
            f"{counted(seen.states, 'state')} visited, "
            f"{counted(self.n_actions, 'action')}, gamma={self.gamma:g})"
        )
