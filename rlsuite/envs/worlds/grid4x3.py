from typing import Literal

from pydantic import Field

from rlsuite.envs.grid import Cell, Grid
from rlsuite.envs.grid_env import GridEnv
from rlsuite.envs.world import World
from rlsuite.settings import Gamma


class Grid4x3(World):
    """The 4×3 world, with slippery moves and two exits (Russell & Norvig, ch. 17)."""

    step_reward: float = -0.04
    """reward of a cell that is not an exit"""
    reward_on: Literal["state", "arrival"] = "state"
    """"state" pays for the cell left (3rd edition), "arrival" for the cell entered (4th)"""
    slip: float = Field(0.2, ge=0, le=1)
    """chance of moving at right angles to the chosen direction"""
    gamma: Gamma = 1.0

    def build(self, render_mode: str | None) -> GridEnv:
        legend = {
            ".": Cell(),
            "#": Cell(wall=True),
            "S": Cell(start=True),
            "+": Cell(exit=True, reward=1),
            "-": Cell(exit=True, reward=-1),
        }
        slips = (1 - self.slip, self.slip / 2, 0.0, self.slip / 2)
        rows = ["...+", ".#.-", "S..."]
        grid = Grid(rows, legend, self.step_reward, slips, self.reward_on, self.gamma)
        return GridEnv(grid, render_mode)
