"""A grid as a Gymnasium environment, and its settings, which are also the keys of a map file."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from rlsuite.envs.checking import Reset, Step
from rlsuite.envs.description import Layout
from rlsuite.envs.grid import Cell, Grid, Sensor, mdp_of_grid
from rlsuite.envs.mdp_env import MDPEnv, MDPEnvDescription, starting_in
from rlsuite.envs.observations import Kind, observed_as
from rlsuite.envs.world import World
from rlsuite.errors import RlsuiteError
from rlsuite.io.numbers import Number, parse_number


class GridEnv(MDPEnv):
    def __init__(self, grid: Grid, render_mode: str | None = None, observation: Kind = "index"):
        super().__init__(observed_as(observation, mdp_of_grid(grid), grid.positions), render_mode)
        self.grid = grid
        self.tables = [self.mdp]  # every table it will ever have

    def start_in(self, where: object) -> None:
        super().start_in(where)
        self.tables = [self.mdp, *(starting_in(table, where) for table in self.tables[1:])]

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

    def __init__(self, grid: Grid, render_mode: str | None, observation: Kind, change_at: int):
        super().__init__(grid, render_mode, observation)
        later = dataclasses.replace(grid, changed=True)
        self._grids = [grid, later]
        self.tables.append(observed_as(observation, mdp_of_grid(later), later.positions))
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

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> Reset:
        if seed is not None:
            self.clock = 0
        return super().reset(seed=seed, options=options)

    def step(self, action: int) -> Step:
        result = super().step(action)
        self.clock += 1
        return result


class GridDescription(MDPEnvDescription):
    core: GridEnv

    @property
    def layout(self) -> Layout:
        grid, signs = self.core.grid, {"exit": "·", "pit": "×", "wall": "#"}
        if grid.reward_on == "state":
            signs["teleport"] = "*"
        marks = {
            s: sign
            for trait, sign in signs.items()
            for s in grid.state_at[grid.where(trait) & (grid.state_at >= 0)].tolist()
        }
        return Layout(grid.state_at, "↑→↓←↗↘↙↖"[: self.core.mdp.n_actions], marks)


_SIDES = ("right", "back", "left")


def _by_side(slip: object) -> dict[str, float]:
    """One probability is shared between left and right."""
    if not isinstance(slip, dict):
        slip = dict.fromkeys(("left", "right"), parse_number(str(slip)) / 2)
    if not slip.keys() <= set(_SIDES):
        raise ValueError("its keys are left, right and back")
    sides = {side: parse_number(str(probability)) for side, probability in slip.items()}
    if min(sides.values(), default=0) < 0 or sum(sides.values()) > 1 + 1e-12:
        raise ValueError("the chance of slipping must be from 0 to 1")
    return sides


class GridWorld(World):
    step_reward: Number = 0.0
    """reward of a cell that has none of its own"""
    reward_on: Literal["state", "arrival"] = "arrival"
    """a step pays for the cell it leaves (state) or the cell it enters (arrival)"""
    bump_reward: Number | None = None
    """paid instead when a wall or the edge keeps the agent where it is"""
    slip: Annotated[Any, pydantic.AfterValidator(_by_side)] = 0.0
    """probability of slipping sideways, or {left=, right=, back=}"""
    king_moves: bool = False
    """add the four diagonal moves"""
    random_wind: bool = False
    """wind is one cell weaker, unchanged, or one cell stronger, with equal probability"""
    sensor: Sensor | None = None
    """hide the cell, and show only the adjacent walls: which (walls) or how many (wall-count)"""
    sensor_error: Annotated[Number, pydantic.Field(ge=0, le=1)] = 0.1
    """probability that the sensor is wrong, about each wall or about the count"""

    @pydantic.model_validator(mode="after")
    def _refuse_idle_error(self) -> Self:
        if self.sensor_error != GridWorld.model_fields["sensor_error"].default and not self.sensor:
            raise ValueError("sensor_error has no effect here; set sensor to walls or wall-count")
        return self

    @abc.abstractmethod
    def draw(self) -> tuple[Sequence[str], Mapping[str, Cell]]:
        """The map's rows, and its legend."""

    def grid(self) -> Grid:
        right, back, left = (self.slip.get(side, 0.0) for side in _SIDES)
        ahead = 1 - (right + back + left)
        rules = self.model_dump(include={field.name for field in dataclasses.fields(Grid)})
        slips = (ahead if ahead > 1e-12 else 0.0, right, back, left)
        return Grid(*self.draw(), slips=slips, **rules)

    def build(self, render_mode: str | None) -> GridEnv:
        return GridEnv(self.grid(), render_mode, self.observation)


class ChangingGridWorld(GridWorld):
    change_at: int = pydantic.Field(1000, ge=0)
    """steps before the grid changes, counted across episodes"""

    def build(self, render_mode: str | None) -> GridEnv:
        if self.sensor:
            raise RlsuiteError("a grid that changes over time cannot have a sensor; drop one")
        return ChangingGridEnv(self.grid(), render_mode, self.observation, self.change_at)
