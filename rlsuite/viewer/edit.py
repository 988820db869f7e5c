"""`play` on one of our grids, which the mouse can change."""

import dataclasses
import logging
import re
import string
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pygame
import tomli_w

from rlsuite.envs.description import describe
from rlsuite.envs.files import toml_map
from rlsuite.envs.grid import LEGEND, Cell, Grid
from rlsuite.envs.grid_env import ChangingGridEnv, GridEnv
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import replacing
from rlsuite.io.source import Source
from rlsuite.plotting.cells import cells_of_grid
from rlsuite.plotting.learned import ShownTables
from rlsuite.viewer.controls import LESS, MORE
from rlsuite.viewer.drawing import Point, number, signed
from rlsuite.viewer.grid import GridBoard
from rlsuite.viewer.grid_map import GridMap
from rlsuite.viewer.pictures import save_as_new
from rlsuite.viewer.play import PlayMode
from rlsuite.viewer.scene import Caption, Scene
from rlsuite.viewer.screen import Button

_SYMBOLS = "+-ABCDEIJKLMNOPQRTUVWXYZ" + string.digits + "".join(map(chr, range(0xC0, 0x250)))
_NAME = "the map"
_TOOLS = {
    pygame.K_1: "wall",
    pygame.K_2: "exit",
    pygame.K_3: "reward",
    pygame.K_4: "pit",
    pygame.K_5: "start",
    pygame.K_0: "floor",
}
_PAYING_TOOLS = "exit", "reward", "pit"
_DIALS = {pygame.K_d: "discount", pygame.K_x: "noise", pygame.K_l: "living reward"}
# The values that + and − go through.
_TENTHS = [k / 10 for k in range(1, 10)]
_SIZES = [0.01, 0.02, 0.03, 0.04, 0.1, 0.2, 0.4, 0.5, 1, 2, 5, 10]
_STOPS: dict[str, list[float]] = {
    "discount": [0, *_TENTHS, 0.95, 0.99, 1],
    "noise": [0, 0.01, 0.02, 0.05, *_TENTHS, 1],
    "living reward": sorted([0, *_SIZES, *(-size for size in _SIZES)]),
    "amount": [-100, -10, -5, -2, -1, -0.5, -0.1, 0, 0.1, 0.5, 1, 2, 5, 10, 100],
}


def _next_stop(dial: str, now: float, up: bool) -> float:
    """At the end, `now`."""
    beyond = [stop for stop in _STOPS[dial] if (stop > now if up else stop < now)]
    return (min if up else max)(beyond, default=now)


class GridEditor:
    """A grid being edited. Each version is read back as a file, so what is saved is what runs."""

    def __init__(self, env: GridEnv, gamma: float, time_limit: int | None, path: Path) -> None:
        self.grid = dataclasses.replace(env.grid, gamma=gamma)
        self._change_at = env.change_at if isinstance(env, ChangingGridEnv) else None
        self._time_limit, self._path, self._saved = time_limit, path, self.grid
        self._past: list[Grid] = []
        self._future: list[Grid] = []
        self._written: bytes | None = None

    @property
    def is_saved(self) -> bool:
        return self._content(self.grid) == self._content(self._saved)

    @property
    def dials(self) -> dict[str, float]:
        grid, noise = self.grid, round(sum(self.grid.slips[1:]), 9)
        return {"discount": grid.gamma, "noise": noise, "living reward": grid.step_reward}

    def turn(self, dial: str, up: bool) -> bool:
        """To its next stop. Returns whether it had one."""
        grid, now = self.grid, self.dials[dial]
        if (value := _next_stop(dial, now, up)) == now:
            return False
        if dial == "discount":
            self._change(dataclasses.replace(grid, gamma=value))
        elif dial == "living reward":
            self._change(dataclasses.replace(grid, step_reward=value))
        else:
            slips = grid.slips[1:] if now else (1, 0, 1)
            right, back, left = (value * (slip / sum(slips)) for slip in slips)
            self._change(dataclasses.replace(grid, slips=(1 - value, right, back, left)))
        return True

    def cell_at(self, row: int, column: int) -> Cell:
        return self.grid.legend[self.grid.rows[row][column]]

    def paint(self, cells: list[Point], cell: Cell, is_new_stroke: bool) -> bool:
        """Returns whether anything changed. A whole stroke is undone at once."""
        if all(self.cell_at(*at) == cell for at in cells):
            return False
        grid, rows = self.grid, list(self.grid.rows)
        symbol = next((s for s, known in grid.legend.items() if known == cell), None)
        if symbol is None:
            spare = _SYMBOLS.replace("+" if (cell.reward or 0) < 0 else "-", "")
            symbol = next(s for s in spare if s not in grid.legend)
        for row, column in cells:
            if self.cell_at(row, column) != cell:
                rows[row] = rows[row][:column] + symbol + rows[row][column + 1 :]
        legend = {**grid.legend, symbol: cell}
        self._change(dataclasses.replace(grid, rows=rows, legend=legend), is_new_stroke)
        return True

    def _change(self, grid: Grid, is_new_edit: bool = True) -> None:
        if is_new_edit:
            self._past.append(dataclasses.replace(self.grid))  # a copy, without its cached arrays
        self.grid, self._future = grid, []

    def undo(self, redoes: bool = False) -> bool:
        """Returns whether there was an edit to undo."""
        source, sink = (self._future, self._past) if redoes else (self._past, self._future)
        if not source:
            return False
        sink.append(self.grid)
        self.grid = source.pop()
        return True

    def build(self) -> tuple[gym.Env | None, str]:
        """The world, unless the map is not a valid one, and what is wrong or odd about it."""
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                world = toml_map.read(Source(_NAME, self._content(self.grid)))
                env: gym.Env = world.parse(_NAME, {}).build(None)
        except RlsuiteError as error:
            return None, str(error)
        if self._time_limit:
            env = gym.wrappers.TimeLimit(env, self._time_limit)
        return env, str(caught[0].message) if caught else ""

    def in_words(self, message: str) -> str:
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
        keys = {
            "format": toml_map.FORMAT,
            "gamma": grid.gamma,
            "step_reward": grid.step_reward,
            "bump_reward": grid.bump_reward,
            "king_moves": grid.king_moves or None,
            "random_wind": grid.random_wind or None,
            **({"sensor": grid.sensor, "sensor_error": grid.sensor_error} if grid.sensor else {}),
            "reward_on": grid.reward_on,
            "max_episode_steps": self._time_limit,
            "change_at": self._change_at if any(cell.becomes for cell in legend.values()) else None,
            "map": "".join(f"{row}\n" for row in grid.rows),
            "slip": {"left": left, "right": right, "back": back},
            "legend": {s: cell.model_dump(exclude_defaults=True) for s, cell in legend.items()},
        }
        if left == right and not back:
            keys["slip"] = left + right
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


class EditMode(PlayMode):
    board: GridBoard
    pans_with = 1
    editing_keys = (
        ("1 to 5, 0", "choose: wall, exit, reward, pit, start; floor"),
        ("D  X  L", "choose: discount, noise, living reward"),
        ("+  −", "change that, or else the reward that is painted"),
        ("Click, drag", "paint, or clear a cell that has it already"),
        ("U  Y", "undo; redo"),
        ("S", "save the world as a file"),
    )

    def __init__(self, env: gym.Env, gamma: float | None, title: str, seed: int, out: Path) -> None:
        super().__init__(env, gamma, title, seed)
        gamma = self.world.core.grid.gamma if gamma is None else gamma
        self._editor = GridEditor(self.world.core, gamma, self.world.time_limit, out)
        self._first = self._built = self._editor.grid
        self._tool, self._amount = "wall", 1.0
        self._dial = ""  # what + and − change, if not the reward that is painted
        self._painted: Cell | None = None  # while the mouse button is down

    def show(self) -> None:
        try:
            super().show()
        finally:
            if not self._editor.is_saved:  # closing the window loses nothing
                logging.getLogger("rlsuite").info(self._save())

    def buttons(self) -> list[Button]:
        tools = [Button(key, chr(key), tool, tool == self._tool) for key, tool in _TOOLS.items()]
        for key, dial in _DIALS.items():
            tools.append(Button(key, chr(key).upper(), dial.split()[0], dial == self._dial))
        return [*tools, Button(pygame.K_u, "U", "undo"), Button(pygame.K_s, "S", "save")]

    def hint(self) -> str:
        if self._dial:
            return f"Move with the arrow keys. + and − change the {self._dial}."
        amount = f" {signed(self._amount)}, which + and − change" * (self._tool in _PAYING_TOOLS)
        return f"Move with the arrow keys. Click or drag to paint: {self._tool}{amount}."

    def handle(self, event: pygame.Event) -> None:
        if event.type == pygame.MOUSEMOTION and event.buttons[0]:
            self._paint(event.pos)
        elif event.type == pygame.MOUSEBUTTONUP:
            self._painted = None
        elif event.type == pygame.KEYDOWN and event.key == pygame.K_z:
            self.press(pygame.K_y if event.mod & pygame.KMOD_SHIFT else pygame.K_u)
        super().handle(event)

    def click(self, point: Point) -> None:
        if at := self.board.cell_under(point):
            role = {} if self._tool in ("reward", "floor") else {self._tool: True}
            reward = self._amount if self._tool in _PAYING_TOOLS else None
            cell = Cell.model_validate(role | {"reward": reward})
            self._painted = Cell() if self._editor.cell_at(*at) == cell else cell
            self._last_cell, self._is_new_stroke = at, True
            self._paint(point)

    def _paint(self, point: Point) -> None:
        """A quick drag skips cells, so the line from the last one is filled in."""
        if self._painted is None or not (cell := self.board.cell_under(point)):
            return
        count = np.abs(np.subtract(cell, self._last_cell)).max() + 1
        line = np.linspace(self._last_cell, cell, count).round().astype(int).tolist()
        self._last_cell = cell
        if self._editor.paint(line, self._painted, self._is_new_stroke):
            self._is_new_stroke = False

    def press(self, key: int) -> None:
        if key in _TOOLS:
            self._tool, self._dial = _TOOLS[key], ""
        elif key in _DIALS:
            self._dial = _DIALS[key]
        elif key in (*MORE, *LESS) and self._dial:
            if not self._editor.turn(self._dial, up=key in MORE):
                self.say(f"The {self._dial} goes no further")
        elif key in (*MORE, *LESS):
            self._amount = _next_stop("amount", self._amount, up=key in MORE)
        elif key == pygame.K_y:
            self.say("Redone" if self._editor.undo(redoes=True) else "There is nothing to redo")
        elif key == pygame.K_u:
            self.say("Undone" if self._editor.undo() else "There is nothing to undo")
        elif key == pygame.K_s:
            self.say(self._save())
        else:
            super().press(key)

    def act(self, a: int) -> None:
        if self._rebuild():
            super().act(a)

    def _save(self) -> str:
        if not self._rebuild():
            return f"Not saved. {self.problem}"
        try:
            return f"Saved {self._editor.save()}"
        except RlsuiteError as error:
            return str(error)

    def _rebuild(self) -> bool:
        """Solve the grid again if it has changed. Returns whether it is a valid world."""
        if (grid := self._editor.grid) is not self._built:
            self._built, self._gamma, old = grid, None, self.world.core
            env, self.problem = self._editor.build()
            if env is None:
                self.board.grid_map, self.tables = GridMap(*cells_of_grid(grid)), ShownTables()
                self.mdp = self.move = None
            else:
                env.np_random, self.world = old.np_random, describe(env)
                self.set_up(self.world.own_model, self.board.camera)
                self.restart()
                # The agent stays in its cell if it can, but a belief has to start afresh.
                at = tuple(old.grid.positions[old.s])
                if grid.state_at[at] >= 0 and not (grid.where("exit")[at] or self.world.pomdp):
                    self.world.core.s = int(grid.state_at[at])
            self.problem = self._editor.in_words(self.problem)
        return self.mdp is not None

    def scene(self) -> Scene:
        self._rebuild()
        scene = super().scene()
        scene.figures = [each for each in scene.figures if "discount" not in each[0]]
        for dial, value in self._editor.dials.items():
            scene.figures.append(("γ, discount" if dial == "discount" else dial, number(value, 6)))
        if self.problem and self._built is not self._first:
            is_solved = self.tables.values is not None
            heading = "Is this what you meant?" if is_solved else "This world cannot be solved"
            note = f"{self.problem} U undoes the edit."
            scene.caption = Caption(heading, note=note, is_alarm=True)
        return scene
