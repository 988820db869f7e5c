from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.sparse import csgraph

from rlsuite.envs.grid.model import LEGEND, MAX_SIDE, Cell
from rlsuite.envs.grid.world import GridWorld
from rlsuite.envs.world import Seed, generator


class Maze(GridWorld):
    """A random maze of any size, from corner to corner (Kruskal's algorithm)."""

    defaults: ClassVar[dict[str, Any]] = {"step_reward": -1.0, "gamma": 1.0}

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
