"""A world, a solution and a history as PNG pictures, which is how a notebook displays them."""

from typing import Any

import numpy as np
import pygame

from rlsuite.envs.grid.layout import lake_layout
from rlsuite.envs.grid.model import Grid
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.mdp.model import MDP
from rlsuite.mdp.solving import Solution
from rlsuite.training.history import History
from rlsuite.viewer.boards import board_of, graph_of
from rlsuite.viewer.boards.grid import GridBoard
from rlsuite.viewer.boards.grid_map import map_of_grid, map_of_layout
from rlsuite.viewer.drawing import text as style
from rlsuite.viewer.export.files import png_of
from rlsuite.viewer.scene import Scene, View
from rlsuite.viewer.tables import tables_of
from rlsuite.viewer.widgets import panels
from rlsuite.viewer.widgets.curve import EpisodeCurves

_BOARD, _LEGEND_WIDTH, _MARGIN = (640, 400), 230, 14


def world_picture(env: MDPEnv) -> bytes:
    return _picture(Scene("", board_of(env, env.mdp)), View("world"))


def solution_picture(solution: Solution, mdp: MDP) -> bytes:
    geometry = mdp._geometry
    if isinstance(geometry, Grid):
        board: Any = GridBoard(map_of_grid(geometry))
    elif isinstance(geometry, tuple):
        board = GridBoard(map_of_layout(lake_layout(np.array([list(row) for row in geometry]))))
    else:
        board = graph_of(mdp, geometry)
    return _picture(Scene("", board, tables_of(solution, mdp)), View())


def history_picture(history: History) -> bytes:
    surface = _page(*_BOARD)
    curve = EpisodeCurves().of(history._returns, history._lengths)
    curve.draw(surface, surface.get_rect().inflate(-2 * _MARGIN, -2 * _MARGIN), 1.0)
    return png_of(surface)


def _page(width: int, height: int) -> pygame.Surface:
    surface = pygame.Surface((width + 2 * _MARGIN, height + 2 * _MARGIN), depth=32)
    surface.fill(style.BACKGROUND)
    return surface


def _picture(scene: Scene, view: View) -> bytes:
    area = pygame.Rect(0, 0, *_BOARD)
    if isinstance(scene.board, GridBoard):
        area = pygame.Rect(0, 0, *scene.board.grid_map.state_at.shape[::-1]).fit(area)
    area.update(_MARGIN, _MARGIN, max(area.w, 1), max(area.h, 190))
    surface = _page(area.w + _MARGIN + _LEGEND_WIDTH, area.h)
    legend = scene.board.draw(surface, area, scene, view)
    legend = legend._replace(note=legend.note.replace("Zoom in for more.", ""))
    side = pygame.Rect(area.right + _MARGIN, area.y, _LEGEND_WIDTH, area.h)
    panels.draw_legend(surface, side, legend, 1.0)
    return png_of(surface)
