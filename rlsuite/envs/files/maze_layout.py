"""Reads a maze in Pac-Man's symbols: % is a wall, a space floor, P the start and a dot the goal."""

import textwrap
from typing import Any, ClassVar

from rlsuite.envs.files.drawing import read_drawing
from rlsuite.envs.grid.env import GridEnv
from rlsuite.envs.grid.model import LEGEND, Cell
from rlsuite.envs.grid.world import GridWorld
from rlsuite.io.source import Source

_PAC_MAN = {"%": "#", " ": ".", "P": "S", ".": "G"}
_LEFT_OUT = "oG1234"  # capsules and ghosts
_LETTERED = {"%": "#", " ": ".", "S": "S", "G": "G", ".": "."}


def read(source: Source) -> type[GridWorld]:
    text = textwrap.dedent("".join(source.lines()).replace("\N{NO-BREAK SPACE}", " "))
    lettered = "S" in text.upper() and "P" not in text.upper()
    meaning = _LETTERED if lettered else _PAC_MAN | dict.fromkeys(_LEFT_OUT, ".")
    # Spaces beyond the right-hand wall are not floor.
    lines = text.split("\n")
    width = max(len(line.rstrip()) for line in lines)
    drawing = read_drawing(source, [line[:width] for line in lines], 1, meaning)
    rows = [row.translate(str.maketrans(meaning)) for row in drawing.rows]
    cells = "".join(rows)
    for symbol, role in ("S", "start"), ("G", "goal"):
        if symbol not in cells:
            typed = next(typed for typed, meant in meaning.items() if meant == symbol)
            raise source.error(f"the maze has no {role}; mark one with {typed!r}", drawing.lines[0])
    if not lettered and set(_LEFT_OUT).intersection("".join(drawing.rows)):
        source.warn("ghosts and capsules are read as floor")
    if not lettered and (dots := cells.count("G")) > 1:
        source.warn(f"there are {dots} dots, and reaching any one of them ends the episode")

    class MazeLayout(GridWorld):
        defaults: ClassVar[dict[str, Any]] = {"step_reward": -1.0, "gamma": 1.0}

        def draw(self) -> tuple[list[str], dict[str, Cell]]:
            return rows, LEGEND | {"G": Cell(exit=True)}

        def build(self, render_mode: str | None) -> GridEnv:
            return drawing.checked(super().build(render_mode))

    return MazeLayout
