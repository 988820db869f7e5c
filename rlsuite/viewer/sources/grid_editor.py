"""A grid being edited. Each version is read back as a file, so what is saved is what runs."""

import dataclasses
import re
import string
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from rlsuite.envs.files import toml_map
from rlsuite.envs.grid.env import ChangingGridEnv, GridEnv
from rlsuite.envs.grid.model import LEGEND, Cell, Grid
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import replacing
from rlsuite.io.source import Source
from rlsuite.planning.solving import Solution, solve
from rlsuite.viewer.export.files import save_as_new

_SYMBOLS = "+-ABCDEIJKLMNOPQRTUVWXYZ" + string.digits + "".join(map(chr, range(0xC0, 0x250)))
_NAME = "the map"


class Version(NamedTuple):
    grid: Grid
    env: GridEnv | None = None  # None if the map is not a valid world
    solution: Solution | None = None
    problem: str = ""


class GridEditor:
    def __init__(self, env: GridEnv, gamma: float, time_limit: int | None, path: Path) -> None:
        self.grid = dataclasses.replace(env.grid, gamma=gamma)
        change_at = env.change_at if isinstance(env, ChangingGridEnv) else None
        self._extras = {"max_episode_steps": time_limit, "change_at": change_at}
        self._past: list[Grid] = []
        self._future: list[Grid] = []
        self._path, self._saved = path, self.grid
        self._written: bytes | None = None

    @property
    def is_saved(self) -> bool:
        grid, saved = self.grid, self._saved
        return grid.rows == saved.rows and self._content(grid) == self._content(saved)

    def cell_at(self, row: int, column: int) -> Cell:
        return self.grid.legend[self.grid.rows[row][column]]

    def paint(self, cells: list[tuple[int, int]], cell: Cell, is_new_stroke: bool) -> bool:
        """Returns whether anything changed. A whole stroke is undone at once."""
        cells = [at for at in cells if self.cell_at(*at) != cell]
        if not cells:
            return False
        grid = self.grid
        symbol = next((s for s, known in grid.legend.items() if known == cell), None)
        if symbol is None:
            spare = _SYMBOLS.replace("+" if (cell.reward or 0) < 0 else "-", "")
            symbol = next(s for s in spare if s not in grid.legend)
        rows = list(grid.rows)
        for row, column in cells:
            rows[row] = rows[row][:column] + symbol + rows[row][column + 1 :]
        if is_new_stroke:
            self._past.append(dataclasses.replace(grid))  # a copy, without its cached arrays
        self._future.clear()
        self.grid = dataclasses.replace(grid, rows=rows, legend={**grid.legend, symbol: cell})
        return True

    def adjust(self, **changes: Any) -> None:
        """Change fields of the grid, as one edit that can be undone."""
        self._past.append(dataclasses.replace(self.grid))
        self._future.clear()
        self.grid = dataclasses.replace(self.grid, **changes)

    def undo(self) -> bool:
        return self._move(self._past, self._future)

    def redo(self) -> bool:
        return self._move(self._future, self._past)

    def _move(self, source: list[Grid], sink: list[Grid]) -> bool:
        if not source:
            return False
        sink.append(self.grid)
        self.grid = source.pop()
        return True

    def version(self) -> Version:
        """The grid as it stands, solved if it can be."""
        env = None
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                world = toml_map.read(Source(_NAME, self._content(self.grid)))
                env = world.parse(_NAME, {}).build(None)
            problem = str(caught[0].message) if caught else ""
            return Version(env.grid, env, solve(env.mdp), self._in_words(problem))
        except RlsuiteError as error:
            return Version(self.grid, env, None, self._in_words(str(error)))

    def _in_words(self, message: str) -> str:
        """Without a line of a file or advice on how to edit it, and with states as cells."""
        cause = re.sub(rf"^{_NAME}(, line \d+)?: ", "", message).partition(";")[0]
        cause = re.sub(
            r"state (\d+)", lambda s: str(self.grid.positions[int(s[1])].tolist()), cause
        )
        return cause and f"{cause[0].upper()}{cause[1:]}."

    def _content(self, grid: Grid) -> bytes:
        """The grid as a .toml world file."""
        used = set().union(*grid.rows)
        while links := {grid.legend[s].becomes or s for s in used} - used:
            used |= links
        legend = {s: cell for s, cell in grid.legend.items() if s in used and cell != LEGEND.get(s)}
        _, right, back, left = grid.slips
        keys: dict[str, Any] = {
            "format": toml_map.FORMAT,
            **{key: getattr(grid, key) for key in ("gamma", "step_reward", "bump_reward")},
            **{key: getattr(grid, key) or None for key in ("king_moves", "random_wind")},
            **({"sensor": grid.sensor, "sensor_error": grid.sensor_error} if grid.sensor else {}),
            "reward_on": grid.reward_on,
            **self._extras,
            "map": "".join(f"{row}\n" for row in grid.rows),
            "slip": {"left": left, "right": right, "back": back},
            "legend": {s: cell.model_dump(exclude_defaults=True) for s, cell in legend.items()},
        }
        if left == right and not back:
            keys["slip"] = left + right
        if not any(cell.becomes for cell in legend.values()):
            keys["change_at"] = None
        given = {key: value for key, value in keys.items() if value is not None}
        return tomli_w.dumps(given, multiline_strings=True).encode()

    def save(self) -> Path:
        """Replaces only the file that it wrote itself, and only if that is as it was left."""
        content = self._content(self.grid)
        if self._written and self._path.is_file() and self._path.read_bytes() == self._written:
            with replacing(self._path) as file:
                file.write(content)
        else:
            self._path = save_as_new(self._path, content)
        self._written, self._saved = content, self.grid
        return self._path
