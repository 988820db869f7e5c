"""Chooses how a world is drawn."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats
from rlsuite.envs.grid.env import GridEnv
from rlsuite.envs.grid.layout import lake_layout, layout_of
from rlsuite.envs.grid.model import Grid
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.models.mdp import MDP
from rlsuite.viewer.boards.frames import FrameBoard
from rlsuite.viewer.boards.graph import MOST_STATES, GraphBoard
from rlsuite.viewer.boards.grid import GridBoard
from rlsuite.viewer.boards.grid_map import map_of_grid, map_of_layout, map_of_numbers
from rlsuite.viewer.boards.parts_map import map_of_parts
from rlsuite.viewer.scene import Board


def board_of(env: gym.Env, mdp: MDP | None, agent: Any = None) -> Board:
    """Without a model, states may not be what they seem, so the environment draws itself."""
    core = env.unwrapped
    if mdp is None:
        return FrameBoard(env, agent=agent)
    if isinstance(core, MDPEnv):
        return board_of_model(mdp, core.grid if isinstance(core, GridEnv) else core.places)
    if layout := layout_of(env):
        return GridBoard(map_of_layout(layout))
    return FrameBoard(env, mdp) if env.render_mode == "rgb_array" else board_of_model(mdp, None)


def board_of_model(mdp: MDP, geometry: Grid | tuple[str, ...] | Floats | None) -> Board:
    """`geometry` is a grid, a FrozenLake map's rows, or each state's x and y."""
    if isinstance(geometry, Grid):
        return GridBoard(map_of_grid(geometry))
    if isinstance(geometry, tuple):
        return GridBoard(map_of_layout(lake_layout(np.array([list(row) for row in geometry]))))
    if geometry is None and (parts := map_of_parts(mdp)):
        return GridBoard(parts, mdp)
    if mdp.n_states <= MOST_STATES:
        return GraphBoard(mdp, geometry)
    return GridBoard(map_of_numbers(mdp.n_states), mdp)
