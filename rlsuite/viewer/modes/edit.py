"""`play` on one of our grids, which the mouse can change."""

import logging
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pygame

from rlsuite.envs.grid.model import Cell
from rlsuite.errors import RlsuiteError
from rlsuite.viewer.boards.grid import GridBoard
from rlsuite.viewer.boards.grid_map import map_of_grid
from rlsuite.viewer.drawing.shapes import Point
from rlsuite.viewer.drawing.text import number, signed
from rlsuite.viewer.modes.play import PlayMode
from rlsuite.viewer.scene import Caption, Scene
from rlsuite.viewer.scene.tables import Tables, tables_of
from rlsuite.viewer.screen import Button
from rlsuite.viewer.sources import dials
from rlsuite.viewer.sources.beliefs import BeliefSource
from rlsuite.viewer.sources.grid_editor import GridEditor
from rlsuite.viewer.window.controls import LESS, MORE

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
            if changes := dials.turned(self._editor.grid, self._dial, up=key in MORE):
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
        for dial in dials.STOPS:
            name = "γ, discount" if dial == "discount" else dial
            scene.figures.append((name, number(dials.reading(self._editor.grid, dial), 6)))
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
