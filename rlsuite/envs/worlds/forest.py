import numpy as np
from pydantic import Field

from rlsuite.envs.world import ChainWorld
from rlsuite.models.mdp import MDP
from rlsuite.settings import Gamma


class Forest(ChainWorld):
    """Cut the forest or let it grow, at the risk of fire (the MDP toolbox's example)."""

    parts = ("age",)

    gamma: Gamma = 0.9
    states: int = Field(3, ge=2, le=10_000_000)
    """ages of the forest"""
    wait_reward: float = 4.0
    """for waiting at the oldest age"""
    cut_reward: float = 2.0
    """for cutting at the oldest age; a younger forest pays 1, and a bare one 0"""
    fire: float = Field(0.1, ge=0, le=1)
    """probability each year that the forest burns"""

    def model(self) -> MDP:
        # The outcomes of a state: waiting and burning, waiting and growing, and cutting.
        age = np.arange(self.states)[:, None]
        reward = np.where(age > 0, [0.0, 0, 1], 0)
        reward[-1] = self.wait_reward, self.wait_reward, self.cut_reward
        return MDP.from_outcomes(
            self.states,
            2,
            state=age,
            action=[0, 0, 1],
            next_state=np.minimum(age + 1, self.states - 1) * [0, 1, 0],
            probability=[self.fire, 1 - self.fire, 1],
            reward=reward,
            start=0,
            action_names=["wait", "cut"],
        )
