"""Reads a .map file, the format of the Moving AI Lab's pathfinding benchmarks."""

import re
from typing import Annotated, Any, ClassVar

import pydantic

from rlsuite.envs.files.drawing import Drawing, read_drawing
from rlsuite.envs.grid.env import GridEnv
from rlsuite.envs.grid.model import LEGEND, MAX_SIDE, Cell
from rlsuite.envs.grid.world import GridWorld
from rlsuite.io.source import Source

# Swamp (S) can be entered from land; trees (T) and water (W) cannot.
_TERRAIN = {".": ".", "G": ".", "S": ".", "@": "#", "O": "#", "T": "#", "W": "#"}
_HEADING = re.compile(r"type\s+\S+|(height|width)\s+(\d{1,9})|")


def _position(given: Any) -> tuple[int, int]:
    if not isinstance(given, list | tuple) or [type(part) for part in given] != [int, int]:
        raise ValueError("give it as [row,column], counted from 0 at the top left")
    return given[0], given[1]


Position = Annotated[tuple[int, int], pydantic.BeforeValidator(_position)]


def read(source: Source) -> type[GridWorld]:
    drawing = _terrain(source)

    class MovingAiMap(GridWorld):
        defaults: ClassVar[dict[str, Any]] = {"step_reward": -1.0, "gamma": 1.0}

        start: Position | None = None
        """[row,column] where an episode begins"""
        goal: Position | None = None
        """[row,column] where it ends"""

        def draw(self) -> tuple[list[str], dict[str, Cell]]:
            if self.start is None or self.goal is None:
                raise source.error(
                    "a .map file has no start or goal of its own; "
                    "add --env-set start=[row,column] --env-set goal=[row,column]"
                )
            if self.start == self.goal:
                raise source.error("start and goal are the same cell; move one")
            rows = [row.translate(str.maketrans(_TERRAIN)) for row in drawing.rows]
            for name, (r, c) in ("start", self.start), ("goal", self.goal):
                if not (0 <= r < len(rows) and 0 <= c < len(rows[0])):
                    raise source.error(
                        f"{name} [{r}, {c}] is off the map; rows run from 0 to {len(rows) - 1} "
                        f"and columns from 0 to {len(rows[0]) - 1}"
                    )
                if rows[r][c] == "#":
                    cause = f"{name} [{r}, {c}] is on {drawing.rows[r][c]!r}, which is blocked"
                    raise source.error(f"{cause}; give an open [row,column]", drawing.lines[r])
                rows[r] = rows[r][:c] + name[0].upper() + rows[r][c + 1 :]
            return rows, LEGEND | {"G": Cell(exit=True)}

        def build(self, render_mode: str | None) -> GridEnv:
            return drawing.checked(super().build(render_mode))

    return MovingAiMap


def _terrain(source: Source) -> Drawing:
    lines, stated = source.lines(), {}
    for number, line in enumerate(lines, 1):
        if (text := line.strip().lower()) == "map":
            break
        if not (match := _HEADING.fullmatch(text)):
            expected = "'type octile', 'height N', 'width N' and then 'map'"
            raise source.error(f"a .map file begins with {expected}, not {text!r:.40}", number)
        if match[1]:
            if int(match[2]) > MAX_SIDE:
                raise source.error(
                    f"the map is over {MAX_SIDE}×{MAX_SIDE}; make it smaller", number
                )
            stated[match[1]] = int(match[2]), number
    drawing = read_drawing(source, lines[number:], number + 1, _TERRAIN)
    drawn = {"height": len(drawing.rows), "width": len(drawing.rows[0])}
    for side, (size, number) in stated.items():
        if size != drawn[side]:
            cause = f"{side} is {size}, but the map below has {drawn[side]}; correct one of them"
            raise source.error(cause, number)
    return drawing
