"""The rows of a map as typed, which all the map formats share."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from rlsuite.envs.files.reach import reachable
from rlsuite.envs.grid.env import GridEnv
from rlsuite.envs.grid.model import LEGEND, MAX_SIDE, Cell
from rlsuite.io.source import Source


class Drawing(NamedTuple):
    source: Source
    rows: list[str]
    lines: list[int]  # each row's line in the file

    def require_start(self, legend: Mapping[str, Cell]) -> None:
        starts = [symbol for symbol, cell in legend.items() if cell.start]
        if not any(symbol in row for symbol in starts for row in self.rows):
            how = f"mark one with {starts[0]}" if starts else "give a symbol start = true"
            raise self.source.error(f"the map has no start; {how}", self.lines[0])

    def checked(self, env: GridEnv) -> GridEnv:
        """Warn of an exit that no episode can reach. Holes often enclose one another."""
        grid = env.grid
        exits = grid.where("exit") & grid.per_cell(lambda s: grid.cells[s] != LEGEND["H"])
        if exits.any():
            lost = np.argwhere(exits & ~reachable(env.tables)[grid.state_at])
            if len(lost):
                row, column = lost[0]
                more = f", nor can {len(lost) - 1} more" if len(lost) > 1 else ""
                cause = f"the exit at [{row}, {column}] cannot be reached from a start{more}"
                self.source.warn(cause, self.lines[row])
        return env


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
            raise source.error(f"the map is over {MAX_SIDE}×{MAX_SIDE}; make it smaller", number)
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
                f"the map is ragged: this row has {len(row)} cells and another has {width}; "
                f"give every row as many{hint}",
                number,
            )
    return Drawing(source, rows, numbers)


def _only_case_of(symbol: str, symbols: Collection[str]) -> bool:
    return len(symbol.swapcase()) == 1 and symbol.swapcase() not in symbols
