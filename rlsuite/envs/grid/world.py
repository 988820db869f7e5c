"""The settings that every grid shares, which are also the keys of a map file."""

import abc
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import pydantic

from rlsuite.envs.grid.env import ChangingGridEnv, GridEnv
from rlsuite.envs.grid.model import Cell, Grid, Sensor
from rlsuite.envs.world import World
from rlsuite.errors import RlsuiteError
from rlsuite.io.numbers import Number, parse_number

_SIDES = ("right", "back", "left")


def _by_side(slip: Any) -> dict[str, float]:
    """One chance is shared between left and right."""
    if not isinstance(slip, dict):
        slip = dict.fromkeys(("left", "right"), parse_number(str(slip)) / 2)
    if not slip.keys() <= set(_SIDES):
        raise ValueError("its keys are left, right and back")
    chances = {side: parse_number(str(chance)) for side, chance in slip.items()}
    if min(chances.values(), default=0) < 0 or sum(chances.values()) > 1 + 1e-12:
        raise ValueError("the chance of slipping must be from 0 to 1")
    return chances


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
        return Grid(
            *self.draw(),
            step_reward=self.step_reward,
            slips=(ahead if ahead > 1e-12 else 0.0, right, back, left),
            reward_on=self.reward_on,
            gamma=self.gamma,
            bump_reward=self.bump_reward,
            king_moves=self.king_moves,
            random_wind=self.random_wind,
            sensor=self.sensor,
            sensor_error=self.sensor_error,
        )

    def build(self, render_mode: str | None) -> GridEnv:
        return GridEnv(self.grid(), render_mode, self.observation)


class ChangingGridWorld(GridWorld):
    change_at: int = pydantic.Field(1000, ge=0)
    """steps before the grid changes, counted across episodes"""

    def build(self, render_mode: str | None) -> GridEnv:
        if self.sensor:
            raise RlsuiteError("a grid that changes over time cannot have a sensor; drop one")
        return ChangingGridEnv(self.grid(), render_mode, self.observation, self.change_at)
