"""Random worlds of any size."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from rlsuite.arrays import Ints
from rlsuite.envs.grid import LEGEND, MAX_SIDE, Cell
from rlsuite.envs.grid_env import GridWorld
from rlsuite.envs.world import Seed, TableWorld, generator
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import check_outcome_count
from rlsuite.settings import Gamma


class Maze(GridWorld):
    """A random maze of any size, from corner to corner (Kruskal's algorithm)."""

    defaults: ClassVar = {"step_reward": -1.0, "gamma": 1.0}

    size: int = Field(15, ge=2, le=MAX_SIDE)
    """rows"""
    width: int | None = Field(None, ge=2, le=MAX_SIDE)
    """columns; as many as rows if not given"""
    loops: float = Field(0.0, ge=0, le=1)
    """share of the walls knocked out: 0 leaves one way to each cell, and 1 an open field"""
    goal_reward: float | None = None
    """paid for reaching the goal, in place of the step reward"""
    seed: Seed = 0

    def draw(self) -> tuple[list[str], dict[str, Cell]]:
        from scipy import sparse
        from scipy.sparse import csgraph

        rng = generator(self.seed)
        shape = self.size, self.width or self.size
        # Rooms lie on even rows and columns, and a random spanning tree says which are joined.
        rooms = np.arange(shape[0] * shape[1], dtype=np.int32).reshape(shape)[::2, ::2]
        one = np.concatenate([rooms[:, :-1].ravel(), rooms[:-1].ravel()])
        other = np.concatenate([rooms[:, 1:].ravel(), rooms[1:].ravel()])
        cells = np.full(shape[0] * shape[1], "#")
        doors = sparse.csr_array((1 + rng.random(len(one)), (one, other)), cells.shape * 2)
        tree = csgraph.minimum_spanning_tree(doors).tocoo()
        cells[rooms] = cells[(tree.row + tree.col) // 2] = "."
        cells[rng.random(len(cells)) < self.loops] = "."
        drawn = cells.reshape(shape)
        # On an even side the corner is past the last room.
        drawn[-1, (shape[1] - 1) // 2 * 2 :] = "."
        drawn[0, 0], drawn[-1, -1] = "S", "G"
        goal = Cell(exit=True, reward=self.goal_reward)
        return drawn.view(f"U{shape[1]}").ravel().tolist(), LEGEND | {"G": goal}


class Garnet(TableWorld):
    """A random MDP of any size, with no end (Archibald, McKinnon & Thomas, 1995)."""

    gamma: Gamma = 0.95
    states: int = Field(20, ge=1)
    """how many states"""
    actions: int = Field(4, ge=1)
    """how many actions"""
    branching: int = Field(3, ge=1)
    """next states of each state and action"""
    reward_std: float = Field(0.0, ge=0)
    """noise on rewards, whose means are uniform from 0 to 1"""
    seed: Seed = 0

    @model_validator(mode="after")
    def _has_enough_states(self) -> Self:
        if self.branching > self.states:
            raise ValueError(
                f"branching is {self.branching}; it cannot exceed states, {self.states}"
            )
        return self

    def model(self) -> MDP:
        check_outcome_count(self.states * self.actions * self.branching)
        rng = generator(self.seed)
        pairs = self.states, self.actions
        cuts = np.sort(rng.random((*pairs, self.branching - 1)))
        return MDP.from_outcomes(
            *pairs,
            state=np.arange(self.states)[:, None, None],
            action=np.arange(self.actions)[:, None],
            next_state=self._next_states(rng).reshape(*pairs, -1),
            probability=np.diff(cuts, prepend=0, append=1),
            reward=rng.random((*pairs, 1)),
            reward_std=self.reward_std,
        )

    def _next_states(self, rng: np.random.Generator) -> Ints:
        """A row of different states for each state and action."""
        pairs = self.states * self.actions
        if 3 * self.branching > self.states:  # too crowded to redraw repeats
            return rng.random((pairs, self.states)).argsort()[:, : self.branching]
        drawn = np.sort(rng.integers(self.states, size=(pairs, self.branching)))
        while (repeats := drawn[:, 1:] == drawn[:, :-1]).any():
            drawn[:, 1:][repeats] = rng.integers(self.states, size=repeats.sum())
            drawn.sort()
        return drawn
