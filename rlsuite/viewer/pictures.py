"""Scenes with no window: a `render()` frame, a notebook's PNG or a screenshot."""

import contextlib
import io
import itertools
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pygame

from rlsuite.envs.grid import Grid
from rlsuite.envs.grid_env import GridEnv
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import writing
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import observed_in
from rlsuite.palette import BACKGROUND, GREY, TEXT
from rlsuite.planning.solution import Solution
from rlsuite.plotting.learned import tables_of
from rlsuite.terminal import counted
from rlsuite.viewer.boards import board_of
from rlsuite.viewer.drawing import cut, write
from rlsuite.viewer.graph import fitted
from rlsuite.viewer.grid import LINES_FROM, GridBoard
from rlsuite.viewer.scene import Board, EpisodeCurves, Scene, View
from rlsuite.viewer.screen import draw_curve, draw_legend

_BOARD, _LEGEND_WIDTH, _MARGIN = (640, 400), 230, 14
_LONGEST_SIDE, _LARGEST_CELL = 720, 120  # of a frame
_GRAPH_WIDTH, _GRAPH_MARGIN = 880, 100
# A grid never changes, and most of the cost of its frame is in setting up its board.
_grid_boards: weakref.WeakKeyDictionary[Grid, Board] = weakref.WeakKeyDictionary()


def frame_of(env: MDPEnv) -> np.ndarray:
    """(height, width, 3), with the agent where it is now."""
    surface = _grid_frame(env) if isinstance(env, GridEnv) else _graph_frame(env)
    return pygame.surfarray.array3d(surface).swapaxes(0, 1).copy()


def _grid_frame(env: GridEnv) -> pygame.Surface:
    board = _grid_boards[env.grid] = _grid_boards.get(env.grid) or board_of(env.mdp)
    rows, columns = env.grid.state_at.shape
    cell = int(np.clip(_LONGEST_SIDE // max(rows, columns), 1, _LARGEST_CELL))
    surface, area = _page(columns * cell, rows * cell, margin=0)
    board.draw(surface, area, Scene("", board, state=env.s), View("world"))
    if cell >= LINES_FROM:
        pygame.draw.rect(surface, GREY, area, width=1)
    return surface


def _graph_frame(env: MDPEnv) -> pygame.Surface:
    """No taller than its states need, with a line of key at its foot."""
    board, mdp = board_of(env.mdp), env.mdp
    places = mdp.geometry if isinstance(mdp.geometry, np.ndarray) else None
    room = (_LONGEST_SIDE if places is None else _GRAPH_WIDTH), _LONGEST_SIDE
    points = fitted(mdp.n_states, places, *(side - 2 * _GRAPH_MARGIN for side in room))
    height = 2 * int(max(points.imag.max() + _GRAPH_MARGIN + 1e-6, 180))
    surface, area = _page(_GRAPH_WIDTH, height, margin=0)
    foot = cut(area, bottom=28).move(_MARGIN, 0)
    legend = board.draw(surface, area, Scene("", board, state=env.s), View("world", zoom=1.1))
    named = [(k.meaning.removeprefix("action "), k.colour) for k in legend.keys if k.shape == "→"]
    lead = "actions:" if named else f"{counted(mdp.n_actions, 'action')}."
    note = legend.note
    for text, colour in (lead, TEXT), *named, (note, TEXT):
        widest = max(_GRAPH_WIDTH - foot.x - _MARGIN, 1) if text is note else 300
        foot.x = write(surface, text, 14, colour, widest=widest, midleft=foot.midleft).right + 12
    return surface


def world_picture(env: MDPEnv) -> bytes:
    return _picture(Scene("", board_of(env.mdp)), View("world"))


def solution_picture(solution: Solution, mdp: MDP) -> bytes:
    board = board_of(mdp)
    if observed_in(mdp) or (isinstance(board, GridBoard) and board.grid_map.axes):
        from rlsuite.plotting.heat_maps import plot_policy  # Matplotlib is slow to load

        with contextlib.suppress(RlsuiteError):  # of too many parts
            return plot_policy(solution).as_bytes("png")
    return _picture(Scene("", board, tables_of(solution, mdp)), View())


def history_picture(returns: Sequence[float], lengths: Sequence[int]) -> bytes:
    surface, area = _page(*_BOARD)
    draw_curve(surface, area, EpisodeCurves().of(returns, lengths), 1.0)
    return png_of(surface)


def _page(width: int, height: int, margin: int = _MARGIN) -> tuple[pygame.Surface, pygame.Rect]:
    """A blank picture, and the area inside its margin."""
    surface = pygame.Surface((width + 2 * margin, height + 2 * margin), depth=32)
    surface.fill(BACKGROUND)
    return surface, pygame.Rect(margin, margin, width, height)


def _picture(scene: Scene, view: View) -> bytes:
    area = pygame.Rect(0, 0, *_BOARD)
    if scene.board.camera:
        area = pygame.Rect((0, 0), scene.board.camera.cells).fit(area)
    surface, area = _page(max(area.w, 1) + _MARGIN + _LEGEND_WIDTH, max(area.h, 190))
    side = cut(area, right=_LEGEND_WIDTH)
    cut(area, right=_MARGIN)
    legend = scene.board.draw(surface, area, scene, view)
    legend = legend._replace(note=legend.note.replace("Zoom in for more.", ""))
    draw_legend(surface, side, legend, 1.0)
    return png_of(surface)


def png_of(surface: pygame.Surface) -> bytes:
    file = io.BytesIO()
    pygame.image.save(surface, file, "picture.png")
    return file.getvalue()


def save_as_new(path: Path, content: bytes) -> Path:
    """Write to `path`, or if that is taken to NAME-2, NAME-3 and so on. Returns which."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for attempt in itertools.count(1):
            chosen = path if attempt == 1 else path.with_stem(f"{path.stem}-{attempt}")
            with contextlib.suppress(FileExistsError), chosen.open("xb") as file:
                file.write(content)
                break
    return chosen
