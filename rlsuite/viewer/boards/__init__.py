"""Chooses how a world is drawn."""

from typing import Any

import gymnasium as gym

from rlsuite.arrays import Floats
from rlsuite.envs.grid.env import GridEnv
from rlsuite.envs.grid.layout import layout_of
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.mdp.model import MDP
from rlsuite.viewer.boards.frames import FrameBoard
from rlsuite.viewer.boards.graph import MOST_STATES, GraphBoard
from rlsuite.viewer.boards.grid import GridBoard
from rlsuite.viewer.boards.grid_map import map_of_grid, map_of_layout, map_of_numbers
from rlsuite.viewer.boards.grid_viewport import Camera
from rlsuite.viewer.scene import Board


def board_of(env: gym.Env, mdp: MDP | None) -> Board:
    """Without a model, states may not be what they seem, so the environment draws itself."""
    core: Any = env.unwrapped
    if mdp is None:
        return FrameBoard(env)
    if isinstance(core, GridEnv):
        return GridBoard(map_of_grid(core.grid))
    if layout := layout_of(env):
        return GridBoard(map_of_layout(layout))
    if isinstance(core, MDPEnv):
        return graph_of(mdp, core.places)
    return FrameBoard(env) if env.render_mode == "rgb_array" else graph_of(mdp, None)


def graph_of(mdp: MDP, places: Floats | None) -> Board:
    if mdp.n_states <= MOST_STATES:
        return GraphBoard(mdp, places)
    board = GridBoard(map_of_numbers(mdp.n_states))
    board.action_names = mdp.action_names
    return board


def camera_of(board: Board) -> Camera | None:
    grid = board.tiles if isinstance(board, FrameBoard) else board
    return grid.camera if isinstance(grid, GridBoard) else None
