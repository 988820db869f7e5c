"""Reads maps with no legend: FrozenLake's letters, Pac-Man's mazes and Moving AI's terrain."""

import dataclasses
import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
import pydantic

from rlsuite.envs.grid import LEGEND, MAX_SIDE, Cell, Grid
from rlsuite.envs.grid_env import GridEnv, GridWorld
from rlsuite.envs.reachability import reachable
from rlsuite.io.source import Source
from rlsuite.terminal import counted

_TOO_LARGE = f"the map is over {MAX_SIDE}×{MAX_SIDE}; make it smaller"
_PAC_MAN = {"%": "#", " ": ".", "P": "S", ".": "G"}
_LEFT_OUT = "oG1234"  # capsules and ghosts
_LETTERED = {"%": "#", " ": ".", "S": "S", "G": "G", ".": "."}
# Swamp (S) can be entered from land; trees (T) and water (W) cannot.
_TERRAIN = {".": ".", "G": ".", "S": ".", "@": "#", "O": "#", "T": "#", "W": "#"}
_HEADING = re.compile(r"type\s+\S+|(height|width)\s+(\d{1,9})|")


class Drawing(NamedTuple):
    """The rows of a map as typed."""

    source: Source
    rows: list[str]
    lines: list[int]  # each row's line in the file

    def require_start(self, legend: Mapping[str, Cell]) -> None:
        starts = [symbol for symbol, cell in legend.items() if cell.start]
        if not any(symbol in row for symbol in starts for row in self.rows):
            how = f"mark one with {starts[0]}" if starts else "give a symbol start = true"
            raise self.source.error(f"the map has no start; {how}", self.lines[0])


class MapWorld(GridWorld):
    """A grid that a file draws."""

    drawing: ClassVar[Drawing]
    symbols: ClassVar[Mapping[str, Cell]] = LEGEND

    def draw(self) -> tuple[list[str], Mapping[str, Cell]]:
        return self.drawing.rows, self.symbols

    def build(self, render_mode: str | None) -> GridEnv:
        """Warns of an exit that no episode can reach. Holes often enclose one another."""
        env = super().build(render_mode)
        grid = env.grid
        exits = grid.where("exit") & grid.per_cell(lambda s: grid.cells[s] != LEGEND["H"])
        if exits.any() and len(lost := np.argwhere(exits & ~reachable(env.tables)[grid.state_at])):
            row, column = lost[0]
            more = f", nor can {len(lost) - 1} more" if len(lost) > 1 else ""
            cause = f"the exit at [{row}, {column}] cannot be reached from a start{more}"
            self.drawing.source.warn(cause, self.drawing.lines[row])
        return env


class _Route(MapWorld):
    """A shortest path is wanted."""

    defaults: ClassVar = {"step_reward": -1.0, "gamma": 1.0}
    symbols = LEGEND | {"G": Cell(exit=True)}


def read_drawing(
    source: Source, lines: Iterable[str], first_line: int, symbols: Collection[str]
) -> Drawing:
    """Blank lines mean nothing, nor do spaces unless a symbol. A letter may be in either case."""
    rows: list[str] = []
    numbers = []
    other_case = {ord(s.swapcase()): s for s in symbols if _only_case_of(s, symbols)}
    known = set(symbols)
    for number, line in enumerate(lines, first_line):
        row = (line if " " in known else "".join(line.split())).translate(other_case)
        if not row.strip():
            continue
        if len(row) > MAX_SIDE or len(rows) == MAX_SIDE:
            raise source.error(_TOO_LARGE, number)
        if not known.issuperset(row):
            cell, symbol = next((i, s) for i, s in enumerate(row, 1) if s not in known)
            listed = " ".join(s.strip() or "(space)" for s in symbols)
            cause = f"unknown symbol {symbol!r} in cell {cell}; use one of {listed}"
            raise source.error(cause, number)
        rows.append(row)
        numbers.append(number)
    if not rows:
        raise source.error("the map has no rows; draw at least one", first_line)
    width = Counter(map(len, rows)).most_common(1)[0][0]
    for row, number in zip(rows, numbers, strict=True):
        if len(row) != width:
            hint = "" if " " in known else " (a space is not a cell; floor is '.')"
            raise source.error(
                f"the map is ragged: this row has {counted(len(row), 'cell')} "
                f"and another has {width}; "
                f"give every row as many{hint}",
                number,
            )
    return Drawing(source, rows, numbers)


def _only_case_of(symbol: str, symbols: Collection[str]) -> bool:
    return len(symbol.swapcase()) == 1 and symbol.swapcase() not in symbols


def read_lake(source: Source) -> type[GridWorld]:
    """A .txt file, in FrozenLake's letters unless it begins as a maze does."""
    lines = source.lines()
    if next(line for line in lines if line.strip()).lstrip().startswith("%%"):
        return read_maze(source)

    class BareMap(MapWorld):
        defaults: ClassVar = {"slip": 2 / 3}
        drawing = read_drawing(source, lines, 1, LEGEND)

        is_slippery: bool = True
        """false makes every move deterministic, as in Gymnasium"""

        def grid(self) -> Grid:
            grid = super().grid()
            return grid if self.is_slippery else dataclasses.replace(grid, slips=(1.0, 0, 0, 0))

    BareMap.drawing.require_start(LEGEND)
    return BareMap


def read_maze(source: Source) -> type[GridWorld]:
    """In Pac-Man's symbols: % is a wall, a space floor, P the start and a dot the goal."""
    text = textwrap.dedent("".join(source.lines()).replace("\N{NO-BREAK SPACE}", " "))
    lettered = "S" in text.upper() and "P" not in text.upper()
    meaning = _LETTERED if lettered else _PAC_MAN | dict.fromkeys(_LEFT_OUT, ".")
    # Spaces beyond the right-hand wall are not floor.
    lines = text.split("\n")
    width = max(len(line.rstrip()) for line in lines)
    drawn = read_drawing(source, [line[:width] for line in lines], 1, meaning)
    rows = [row.translate(str.maketrans(meaning)) for row in drawn.rows]
    cells = "".join(rows)
    for symbol, role in ("S", "start"), ("G", "goal"):
        if symbol not in cells:
            typed = next(typed for typed, meant in meaning.items() if meant == symbol)
            raise source.error(f"the maze has no {role}; mark one with {typed!r}", drawn.lines[0])
    if not lettered and set(_LEFT_OUT).intersection("".join(drawn.rows)):
        source.warn("ghosts and capsules are read as floor")
    if not lettered and (dots := cells.count("G")) > 1:
        source.warn(f"there are {dots} dots, and reaching any one of them ends the episode")

    class MazeLayout(_Route):
        drawing = drawn._replace(rows=rows)

    return MazeLayout


def _position(given: object) -> tuple[int, int]:
    if not isinstance(given, list | tuple) or [type(part) for part in given] != [int, int]:
        raise ValueError("give it as [row,column], counted from 0 at the top left")
    return given[0], given[1]


Position = Annotated[tuple[int, int], pydantic.BeforeValidator(_position)]


def read_moving_ai(source: Source) -> type[GridWorld]:
    """A .map file, the format of the Moving AI Lab's pathfinding benchmarks."""

    class MovingAiMap(_Route):
        drawing = _terrain(source)

        start: Position | None = None
        """[row,column] where an episode begins"""
        goal: Position | None = None
        """[row,column] where it ends"""

        def draw(self) -> tuple[list[str], Mapping[str, Cell]]:
            drawing = self.drawing
            if self.start is None or self.goal is None:
                raise source.error(
                    "a .map file has no start or goal of its own; add --env-set "
                    "start=[row,column] --env-set goal=[row,column] "
                    "(in Python, start= and goal=; in a config, under [env_settings])"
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
            return rows, self.symbols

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
                raise source.error(_TOO_LARGE, number)
            stated[match[1]] = int(match[2]), number
    drawing = read_drawing(source, lines[number:], number + 1, _TERRAIN)
    drawn = {"height": len(drawing.rows), "width": len(drawing.rows[0])}
    for side, (size, number) in stated.items():
        if size != drawn[side]:
            cause = f"{side} is {size}, but the map below has {drawn[side]}; correct one of them"
            raise source.error(cause, number)
    return drawing
