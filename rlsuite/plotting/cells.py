"""What each cell of a map is, for a figure and for the window."""

from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Ints
from rlsuite.envs.description import Layout
from rlsuite.envs.grid import ACTIONS, LEGEND, Grid
from rlsuite.models.mdp import MDP
from rlsuite.palette import BAD, GOOD, WALL, WHITE, Colour

ARROWS = "↑→↓←↗↘↙↖"


class CellKind(NamedTuple):
    background: Colour = WHITE
    name: str = ""
    reward: str = ""
    ignores_action: bool = False  # whether the action does not matter here
    wind: str = ""
    is_idle: bool = False  # whether no step ever starts here, which leaves its value meaningless

    @property
    def words(self) -> str:
        return f"{self.name} {self.reward}".strip()

    @property
    def letter(self) -> str:
        return self.name[:1].upper()


class Cells(NamedTuple):
    state_at: Ints  # (rows, columns); −1 for a wall
    kind_at: Ints
    kinds: list[CellKind]
    directions: list[int]  # each action's index in MOVES


_GYMNASIUM_KINDS = {
    "G": CellKind(GOOD, "goal", ignores_action=True, is_idle=True),
    "H": CellKind(BAD, "hole", ignores_action=True, is_idle=True),
    "C": CellKind(BAD, "cliff", ignores_action=True, is_idle=True),
}


def cells_of(mdp: MDP) -> Cells | None:
    """None unless its states lie on a map."""
    if not isinstance(layout := mdp.geometry, Layout):
        return cells_of_grid(layout) if isinstance(layout, Grid) else None
    kind_of_state = (mdp.start > 0).astype(np.int64)
    for s, mark in layout.marks.items():
        kind_of_state[s] = 2 + list(_GYMNASIUM_KINDS).index(mark)
    kinds = [CellKind(), CellKind(name="start"), *_GYMNASIUM_KINDS.values()]
    directions = [ARROWS.index(arrow) for arrow in layout.arrows]
    return Cells(layout.state_at, kind_of_state[layout.state_at], kinds, directions)


def cells_of_grid(grid: Grid) -> Cells:
    symbols = list(grid.legend)
    kinds = [_kind(grid, symbol) for symbol in symbols]
    directions = list(range(8 if grid.king_moves else 4))
    return Cells(grid.state_at, grid.per_cell(symbols.index), kinds, directions)


def _kind(grid: Grid, symbol: str) -> CellKind:
    cell = grid.cells[symbol]
    if cell.wall:
        return CellKind(WALL)
    gain = 0 if cell.reward is None else cell.reward - grid.step_reward
    is_bad = gain < 0 or cell.pit or cell == LEGEND["H"]
    background = BAD if is_bad else GOOD if gain > 0 or cell.exit else WHITE
    name = "start" if cell.start else "exit" if cell.exit else "pit" if cell.pit else ""
    if cell.teleport:
        name = f"to {cell.teleport}"
    elif not name and any(other.teleport == symbol for other in grid.cells.values()):
        name = symbol
    wind = "⇡⇢⇣⇠"[ACTIONS.index(cell.wind)] if cell.wind else ""
    wind += str(cell.strength) * (cell.strength > 1)
    ignores_action = cell.exit or cell.pit or bool(cell.teleport)
    reward = f"{cell.reward:+,g}".replace("-", "−") if cell.reward else ""
    is_idle = ignores_action and grid.reward_on == "arrival"
    return CellKind(background, name, reward, ignores_action, wind, is_idle)
