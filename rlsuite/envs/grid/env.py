"""A grid as a Gymnasium environment."""

import dataclasses
from typing import Any

import numpy as np

from rlsuite.envs.description import Layout
from rlsuite.envs.grid.model import Grid
from rlsuite.envs.grid.moves import mdp_of_grid
from rlsuite.envs.grid.sensors import with_sensor
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.observations import Kind, observed_as
from rlsuite.envs.starting import starting_in


class GridEnv(MDPEnv):
    def __init__(
        self, grid: Grid, render_mode: str | None = None, observation: Kind = "index"
    ) -> None:
        mdp = dataclasses.replace(mdp_of_grid(grid), geometry=grid)
        mdp = with_sensor(mdp, grid) if grid.sensor else mdp
        super().__init__(observed_as(observation, mdp, grid.positions), render_mode)
        self.grid = grid
        self.tables = [self.mdp]  # every table it will ever have

    def start_in(self, where: Any) -> None:
        super().start_in(where)
        self.tables = [self.mdp, *(starting_in(table, where) for table in self.tables[1:])]

    def _layout(self) -> Layout:
        grid, signs = self.grid, {"exit": "·", "pit": "×", "wall": "#"}
        if grid.reward_on == "state":
            signs["teleport"] = "*"
        marks = {
            s: sign
            for trait, sign in signs.items()
            for s in grid.state_at[grid.where(trait) & (grid.state_at >= 0)].tolist()
        }
        return Layout(grid.state_at, "↑→↓←↗↘↙↖"[: self.mdp.n_actions], marks)

    def _text(self) -> str:
        rows = [list(row) for row in self.grid.rows]
        for row, column in np.argwhere(self.grid.where("wall")):
            rows[row][column] = "#"
        row, column = self.grid.positions[self.s]
        rows[row][column] = "@"
        return "".join(" ".join(row) + "\n" for row in rows)


class ChangingGridEnv(GridEnv):
    """A grid that changes after `change_at` steps, counted by `clock` across episodes.

    `grid` and `mdp` are always those of the next step. A seeded reset puts the clock back to 0.
    """

    changes = True

    def __init__(
        self, grid: Grid, render_mode: str | None, observation: Kind, change_at: int
    ) -> None:
        super().__init__(grid, render_mode, observation)
        later = dataclasses.replace(grid, changed=True)
        self._grids = [grid, later]
        see = self.mdp.observation
        self.tables.append(dataclasses.replace(mdp_of_grid(later), observation=see, geometry=later))
        self.change_at = change_at
        self.clock = 0

    @property
    def clock(self) -> int:
        return self._clock

    @clock.setter
    def clock(self, steps: int) -> None:
        self._clock = int(steps)
        phase = self._clock >= self.change_at
        self.grid, self.mdp = self._grids[phase], self.tables[phase]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.clock = 0
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        result = super().step(action)
        self.clock += 1
        return result
