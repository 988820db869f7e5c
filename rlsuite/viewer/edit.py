"""`play` on one of our grids, which the mouse can change."""

import dataclasses
import logging
import re
import string
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import pygame
import tomli_w

from rlsuite.envs.files import toml_map
from rlsuite.envs.grid.env import ChangingGridEnv, GridEnv
from rlsuite.envs.grid.model import LEGEND, Cell, Grid
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import replacing
from rlsuite.io.source import Source
from rlsuite.planning.solving import Solution, solve
from rlsuite.viewer.controls import LESS, MORE
from rlsuite.viewer.drawing import Point, number, signed
from rlsuite.viewer.export import save_as_new
from rlsuite.viewer.grid import GridBoard
from rlsuite.viewer.grid_map import map_of_grid
from rlsuite.viewer.observer import BeliefSource
from rlsuite.viewer.play import PlayMode
from rlsuite.viewer.scene import Caption, Scene
from rlsuite.viewer.screen import Button
from rlsuite.viewer.tables import Tables, tables_of

_TENTHS = [k / 10 for k in range(1, 10)]
_SIZES = [0.01, 0.02, 0.03, 0.04, 0.1, 0.2, 0.4, 0.5, 1, 2, 5, 10]
STOPS: dict[str, list[float]] = {
    "discount": [0, *_TENTHS, 0.95, 0.99, 1],
    "noise": [0, 0.01, 0.02, 0.05, *_TENTHS, 1],
    "living reward": sorted([0, *_SIZES, *(-size for size in _SIZES)]),
}


def reading(grid: Grid, dial: str) -> float:
    noise = round(sum(grid.slips[1:]), 9)
    return {"discount": grid.gamma, "noise": noise, "living reward": grid.step_reward}[dial]


def turned(grid: Grid, dial: str, up: bool) -> dict[str, Any]:
    """The fields of the grid that change at the dial's next stop. None do at its end."""
    now = reading(grid, dial)
    beyond = [stop for stop in STOPS[dial] if (stop > now if up else stop < now)]
    if not beyond:
        return {}
    value = beyond[0 if up else -1]
    if dial != "noise":
        return {"gamma" if dial == "discount" else "step_reward": value}
    shares = [slip / sum(grid.slips[1:]) for slip in grid.slips[1:]] if now else [0.5, 0, 0.5]
    return {"slips": (1 - value, *(value * share for share in shares))}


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


_TOOLS = {
    pygame.K_1: "wall",
    pygame.K_2: "exit",
    pygame.K_3: "reward",
    pygame.K_4: "pit",
    pygame.K_5: "start",
    pygame.K_0: "floor",
}
_DIALS = {pygame.K_d: "discount", pygame.K_x: "noise", pygame.K_l: "living reward"}
_AMOUNTS = (-100, -10, -5, -2, -1, -0.5, -0.1, 0, 0.1, 0.5, 1, 2, 5, 10, 100)


class EditMode(PlayMode):
    pans_with = 1
    board: GridBoard

    def __init__(self, env: gym.Env, gamma: float | None, title: str, seed: int, out: Path) -> None:
        super().__init__(env, gamma, title, seed)
        self._limit = env.spec.max_episode_steps if env.spec else None
        gamma = self.core.grid.gamma if gamma is None else gamma
        self._editor = GridEditor(self.core, gamma, self._limit, out)
        self._shown, self._is_valid, self._is_edited = self._editor.grid, True, False
        self._tool, self._amount = "wall", _AMOUNTS.index(1)
        self._dial = ""  # what + and − change, if not the reward that is painted
        self._painted: Cell | None = None  # while the mouse button is down
        self._is_new_stroke, self._last_cell = True, (0, 0)

    def keys(self) -> list[tuple[str, str]]:
        return [
            *super().keys(),
            ("1 to 5, 0", "choose: wall, exit, reward, pit, start; floor"),
            ("D  X  L", "choose: discount, noise, living reward"),
            ("+  −", "change that, or else the reward that is painted"),
            ("Click, drag", "paint, or clear a cell that has it already"),
            ("U  Y", "undo; redo"),
            ("S", "save the world as a file"),
        ]

    def buttons(self) -> list[Button]:
        tools = [Button(key, chr(key), tool, tool == self._tool) for key, tool in _TOOLS.items()]
        for key, dial in _DIALS.items():
            tools.append(Button(key, chr(key).upper(), dial.split()[0], dial == self._dial))
        return [*tools, Button(pygame.K_u, "U", "undo"), Button(pygame.K_s, "S", "save")]

    def hint(self) -> str:
        if self._dial:
            return f"Move with the arrow keys. + and − change the {self._dial}."
        what = f"Click or drag to paint: {self._tool}"
        if self._tool in ("exit", "reward", "pit"):
            what += f" {signed(_AMOUNTS[self._amount])}, which + and − change"
        return f"Move with the arrow keys. {what}."

    def _cell(self) -> Cell:
        role: dict[str, Any] = {} if self._tool in ("reward", "floor") else {self._tool: True}
        pays = self._tool in ("exit", "reward", "pit")
        return Cell(**role, reward=_AMOUNTS[self._amount] if pays else None)

    def handle(self, event: pygame.Event) -> None:
        if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            if cell := self.board.cell_under(event.pos):
                is_so = self._editor.cell_at(*cell) == self._cell()
                self._painted, self._is_new_stroke = Cell() if is_so else self._cell(), True
                self._last_cell = cell
                self._paint(event.pos)
        elif event.type == pygame.MOUSEMOTION and event.buttons[0]:
            self._paint(event.pos)
        elif event.type == pygame.MOUSEBUTTONUP:
            self._painted = None
        elif event.type == pygame.KEYDOWN and not self._press(event.key, event.mod):
            self.update()
            if self._is_valid:
                super().handle(event)

    def _paint(self, point: Point) -> None:
        """A quick drag skips cells, so the line from the last one is filled in."""
        if self._painted is None or not (cell := self.board.cell_under(point)):
            return
        count = np.abs(np.subtract(cell, self._last_cell)).max() + 1
        line = np.linspace(self._last_cell, cell, count).round().astype(int).tolist()
        self._last_cell = cell
        if self._editor.paint(line, self._painted, self._is_new_stroke):
            self._is_new_stroke = False

    def _press(self, key: int, modifiers: int) -> bool:
        if key in _TOOLS:
            self._tool, self._dial = _TOOLS[key], ""
        elif key in _DIALS:
            self._dial = _DIALS[key]
        elif key in (*MORE, *LESS) and self._dial:
            if changes := turned(self._editor.grid, self._dial, up=key in MORE):
                self._editor.adjust(**changes)
            else:
                self.controls.say(f"The {self._dial} goes no further")
        elif key in (*MORE, *LESS):
            self._amount = min(max(self._amount + (1 if key in MORE else -1), 0), len(_AMOUNTS) - 1)
        elif key == pygame.K_y or (key == pygame.K_z and modifiers & pygame.KMOD_SHIFT):
            self.controls.say("Redone" if self._editor.redo() else "There is nothing to redo")
        elif key in (pygame.K_u, pygame.K_z):
            self.controls.say("Undone" if self._editor.undo() else "There is nothing to undo")
        elif key == pygame.K_s:
            self.controls.say(self._save())
        else:
            return False
        return True

    def _save(self) -> str:
        self.update()
        if not self._is_valid:
            return f"Not saved. {self.problem}"
        try:
            return f"Saved {self._editor.save()}"
        except RlsuiteError as error:
            return str(error)

    def update(self) -> None:
        """Solve the grid again if it has changed. The agent stays in its cell, if it can."""
        if self._editor.grid is self._shown:
            return
        place = tuple(self.core.grid.positions[self.core.s])
        grid, env, solution, self.problem = self._editor.version()
        self._shown, self._is_valid, self._is_edited = self._editor.grid, env is not None, True
        self.board.grid_map, self.tables, self.mdp = map_of_grid(grid), Tables(), None
        if env is None:
            return
        env.np_random = self.core.np_random
        self.env = gym.wrappers.TimeLimit(env, self._limit) if self._limit else env
        self.mdp = self._table = env.mdp
        self._beliefs = BeliefSource(env, has_model=True)
        self.restart()
        if env.pomdp:  # the belief starts afresh, and the best actions by state are not open to it
            return
        if grid.state_at[place] >= 0 and not grid.where("exit")[place]:
            env.s = int(grid.state_at[place])
        if solution:
            self.tables = tables_of(solution, env.mdp)

    def scene(self) -> Scene:
        scene = super().scene()
        scene.figures = [each for each in scene.figures if "discount" not in each[0]]
        for dial in STOPS:
            name = "γ, discount" if dial == "discount" else dial
            scene.figures.append((name, number(reading(self._editor.grid, dial), 6)))
        if not self._is_valid:
            scene.move = None
        if self.problem and self._is_edited:
            is_solved = self.tables.values is not None
            heading = "Is this what you meant?" if is_solved else "This world cannot be solved"
            note = f"{self.problem} U undoes the edit."
            scene.caption = Caption(heading, note=note, is_alarm=True)
        return scene

    def show(self) -> None:
        try:
            super().show()
        finally:
            if not self._editor.is_saved:  # closing the window loses nothing
                logging.getLogger("rlsuite").info(self._save())
