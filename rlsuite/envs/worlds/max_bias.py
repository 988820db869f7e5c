import numpy as np
from pydantic import Field

from rlsuite.arrays import Floats
from rlsuite.envs.world import TableWorld
from rlsuite.models.mdp import MDP
from rlsuite.settings import Gamma

A, B, LEFT_END, RIGHT_END = range(4)


class MaxBias(TableWorld):
    """Many noisy actions that lose on average tempt Q-learning (Sutton & Barto, example 6.7)."""

    gamma: Gamma = 1.0
    actions: int = Field(10, ge=2, le=100_000)
    """actions in state B; A has the first two, left and right"""
    mean: float = -0.1
    """mean reward of each action in B"""
    reward_std: float = Field(1.0, ge=0)
    """its standard deviation"""

    def model(self) -> MDP:
        n = self.actions
        return MDP.from_outcomes(
            4,
            n,
            state=[A, A] + [B] * n,
            action=[0, 1, *range(n)],
            next_state=[B, RIGHT_END] + [LEFT_END] * n,
            probability=1,
            reward=[0, 0] + [self.mean] * n,
            reward_std=[0, 0] + [self.reward_std] * n,
            start=A,
            state_names=["A", "B", "left end", "right end"],
            action_names=["left", "right", *map(str, range(2, n))],
        )

    def places(self, n_states: int) -> Floats:
        return np.array([(2.4, 0), (1.4, 0), (0, 0), (3.4, 0)])
