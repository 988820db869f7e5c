import numpy as np
from pydantic import Field

from rlsuite.envs.world import Seed, TableWorld, generator
from rlsuite.models.mdp import MDP
from rlsuite.settings import Gamma


class Bandit(TableWorld):
    """The k-armed testbed, with one pull an episode (Sutton & Barto, §2.3)."""

    gamma: Gamma = 1.0
    arms: int = Field(10, ge=1, le=1_000_000)
    """how many arms; their mean rewards are drawn from N(0, 1)"""
    means: list[float] | None = Field(None, min_length=1)
    """each arm's mean reward, in place of arms and seed"""
    reward_std: float = Field(1.0, ge=0)
    """standard deviation of a pull's reward"""
    seed: Seed = 0

    def model(self) -> MDP:
        means = self.means or generator(self.seed).standard_normal(self.arms)
        return MDP.from_outcomes(
            1,
            len(means),
            state=0,
            action=np.arange(len(means)),
            next_state=0,
            probability=1,
            reward=means,
            reward_std=self.reward_std,
            terminated=True,
        )
