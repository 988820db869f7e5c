"""Where an environment's states lie on a map, for printing and drawing them."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Ints
from rlsuite.envs.grid.env import GridEnv


class Layout(NamedTuple):
    state_at: Ints  # (rows, columns); −1 for a wall
    arrows: str  # one an action
    marks: dict[int, str]  # states where the action does not matter, and what to show instead


def layout_of(env: gym.Env) -> Layout | None:
    """None unless the environment is a grid."""
    core: Any = env.unwrapped
    if isinstance(core, GridEnv):
        grid = core.grid
        signs = {"exit": "·", "pit": "×", "wall": "#"}
        if grid.reward_on == "state":
            signs["teleport"] = "*"
        marks = {
            s: sign
            for trait, sign in signs.items()
            for s in grid.state_at[grid.where(trait) & (grid.state_at >= 0)].tolist()
        }
        return Layout(grid.state_at, "↑→↓←↗↘↙↖"[: core.mdp.n_actions], marks)
    if type(core).__name__ == "FrozenLakeEnv":
        return lake_layout(core.desc.astype(str))
    if type(core).__name__ == "CliffWalkingEnv":
        marks = dict.fromkeys(np.flatnonzero(core._cliff).tolist(), "C") | {core.nS - 1: "G"}
        return Layout(np.arange(core.nS).reshape(core.shape), "↑→↓←", marks)
    return None


def lake_layout(letters: np.ndarray) -> Layout:
    marks = {s: letter for s, letter in enumerate(letters.ravel()) if letter in "GH"}
    return Layout(np.arange(letters.size).reshape(letters.shape), "←↓→↑", marks)
