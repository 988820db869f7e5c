"""Reads a .txt file: a map and nothing else, in FrozenLake's letters."""

import dataclasses
from typing import Any, ClassVar

from rlsuite.envs.files import maze_layout
from rlsuite.envs.files.drawing import read_drawing
from rlsuite.envs.grid.env import GridEnv
from rlsuite.envs.grid.model import LEGEND, Cell, Grid
from rlsuite.envs.grid.world import GridWorld
from rlsuite.io.source import Source


def read(source: Source) -> type[GridWorld]:
    lines = source.lines()
    if next(line for line in lines if line.strip()).lstrip().startswith("%%"):
        return maze_layout.read(source)
    drawing = read_drawing(source, lines, 1, LEGEND)
    drawing.require_start(LEGEND)

    class BareMap(GridWorld):
        defaults: ClassVar[dict[str, Any]] = {"slip": 2 / 3}

        is_slippery: bool = True
        """false makes every move deterministic, as in Gymnasium"""

        def draw(self) -> tuple[list[str], dict[str, Cell]]:
            return drawing.rows, LEGEND

        def grid(self) -> Grid:
            grid = super().grid()
            return grid if self.is_slippery else dataclasses.replace(grid, slips=(1.0, 0, 0, 0))

        def build(self, render_mode: str | None) -> GridEnv:
            return drawing.checked(super().build(render_mode))

    return BareMap
