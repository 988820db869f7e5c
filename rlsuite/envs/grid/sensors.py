"""Noisy sensors of the walls around a cell, which make a grid a POMDP."""

import numpy as np

from rlsuite.arrays import Bools, Floats
from rlsuite.envs.grid.model import ACTIONS, MOVES, Grid
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP
from rlsuite.models.validation import check_outcome_count

_SIDES = 4


def with_sensor(mdp: MDP, grid: Grid) -> MDP:
    check_outcome_count(mdp.legal.size * 2**_SIDES)
    is_wall = np.pad(grid.where("wall"), 1, constant_values=True)
    rows, columns = (grid.positions[:, None] + 1 + MOVES[:_SIDES]).transpose(2, 0, 1)
    sense = _which_walls if grid.sensor == "walls" else _how_many_walls
    emissions, names = sense(is_wall[rows, columns], grid.sensor_error)
    return POMDP.from_mdp(mdp, emissions, observation_names=names).mdp


def _which_walls(walls: Bools, error: float) -> tuple[Floats, list[str]]:
    """A bit for each side, and each is wrong independently."""
    readings = np.arange(2**_SIDES)[:, None] >> np.arange(_SIDES) & 1
    wrong = walls @ (1 - readings.T) + ~walls @ readings.T
    names = ["+".join(np.compress(bits, ACTIONS[:_SIDES])) or "no-wall" for bits in readings]
    return error**wrong * (1 - error) ** (_SIDES - wrong), names


def _how_many_walls(walls: Bools, error: float) -> tuple[Floats, list[str]]:
    """A wrong count is any other that occurs in this grid, with equal chances."""
    counts, true = np.unique(walls.sum(axis=1), return_inverse=True)
    names = [f"walls-{count}" for count in counts]
    if len(counts) == 1:
        return np.ones((len(walls), 1)), names
    return np.where(np.eye(len(counts))[true], 1 - error, error / (len(counts) - 1)), names
