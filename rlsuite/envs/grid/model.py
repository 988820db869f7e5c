"""A grid world as data."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pydantic

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.io.numbers import Number
from rlsuite.settings import Settings

# The last four are the king's moves. Each four go clockwise.
ACTIONS = ("up", "right", "down", "left", "up-right", "down-right", "down-left", "up-left")
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)])
MAX_SIDE = 2048
Sensor = Literal["walls", "wall-count"]


class Cell(Settings):
    """What a symbol on the map stands for."""

    wall: bool = False
    start: bool = False
    exit: bool = False
    pit: bool = False  # sends the agent back to a start
    teleport: str | None = None  # the symbol it sends the agent to
    reward: Number | None = None  # None means the step reward
    wind: Literal["up", "right", "down", "left"] | None = None
    strength: int = pydantic.Field(default=1, ge=1, le=100)
    becomes: str | None = None  # the symbol it acts as once the grid has changed

    @pydantic.model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        roles = [
            role for role in ("wall", "start", "exit", "pit", "teleport") if getattr(self, role)
        ]
        if len(roles) > 1:
            raise ValueError(f"a cell cannot be both {roles[0]} and {roles[1]}; drop one")
        if self.wall and (self.reward is not None or self.wind):
            raise ValueError("a wall has no reward or wind; bump_reward prices walking into one")
        if self.strength != 1 and not self.wind:
            raise ValueError('strength needs a direction; add one, as in wind = "up"')
        return self


# Known without a legend. S, F, H and G are FrozenLake's.
LEGEND = {
    ".": Cell(),
    "#": Cell(wall=True),
    "S": Cell(start=True),
    "F": Cell(),
    "H": Cell(exit=True, reward=0),
    "G": Cell(exit=True, reward=1),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """States are the cells that are not walls, row by row from the top left.

    A wall that comes or goes is a state throughout, so that the numbering never changes.
    """

    rows: Sequence[str]
    legend: Mapping[str, Cell]
    step_reward: float = 0.0
    # The chances of moving ahead, to the right, backward and to the left of the chosen direction.
    slips: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    reward_on: Literal["state", "arrival"] = "arrival"
    gamma: float = 0.99
    bump_reward: float | None = None
    king_moves: bool = False
    random_wind: bool = False
    sensor: Sensor | None = None
    sensor_error: float = 0.1
    changed: bool = False  # whether symbols act as what they become

    @cached_property
    def cells(self) -> dict[str, Cell]:
        """What each symbol stands for now."""
        return {
            symbol: self.legend[cell.becomes] if self.changed and cell.becomes else cell
            for symbol, cell in self.legend.items()
        }

    @cached_property
    def _codes(self) -> Ints:
        return np.array(self.rows).view(np.uint32).reshape(len(self.rows), -1)

    def per_cell(self, value_of: Callable[[str], Any]) -> np.ndarray:
        """(rows, columns): a function of each cell's symbol."""
        codes = [ord(symbol) for symbol in self.legend]
        values = np.array([value_of(symbol) for symbol in self.legend])
        table = np.zeros((max(codes) + 1, *values.shape[1:]), values.dtype)
        table[codes] = values
        return table[self._codes]

    def where(self, trait: str) -> Bools:
        """(rows, columns): the cells that are a "wall", a "start", an "exit", a "pit" and so on."""
        return self.per_cell(lambda symbol: bool(getattr(self.cells[symbol], trait)))

    @cached_property
    def rewards(self) -> Floats:
        """(rows, columns): each cell's reward."""
        own = {symbol: cell.reward for symbol, cell in self.cells.items()}
        return self.per_cell(lambda s: float(self.step_reward) if own[s] is None else own[s])

    @cached_property
    def state_at(self) -> Ints:
        """(rows, columns): each cell's state, and −1 for a wall."""
        legend = self.legend
        is_open = self.per_cell(
            lambda s: not (legend[s].wall and legend[legend[s].becomes or s].wall)
        )
        return np.where(is_open, is_open.cumsum(dtype=np.int32).reshape(is_open.shape) - 1, -1)

    @cached_property
    def positions(self) -> Ints:
        """(S, 2): each state's row and column."""
        return np.argwhere(self.state_at >= 0)

    @cached_property
    def ignores_action(self) -> Bools:
        """(S,): the exits, pits and teleports, where every action does the same."""
        held = self.where("exit")
        if self.reward_on == "state":
            held = held | self.where("pit") | self.where("teleport")
        return held[self.state_at >= 0]

    def states_of(self, symbol: str) -> Ints:
        """The states drawn with `symbol`."""
        return self.state_at[self._codes == ord(symbol)]
