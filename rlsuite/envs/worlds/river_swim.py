import numpy as np
from pydantic import Field

from rlsuite.envs.world import ChainWorld
from rlsuite.models.mdp import MDP


class RiverSwim(ChainWorld):
    """Swim against the current for the large reward (Osband, Russo & Van Roy, 2013)."""

    states: int = Field(6, ge=2, le=10_000_000)
    """length of the river"""
    left_reward: float = 0.005
    """for swimming left at the left bank"""
    right_reward: float = 1.0
    """for swimming right at the right bank"""

    def model(self) -> MDP:
        # The outcomes of a state: left, and then right's drifting back, staying and advancing.
        state = np.arange(self.states)[:, None]
        probability = np.tile([1, 0.05, 0.6, 0.35], (self.states, 1))
        probability[0], probability[-1] = (1, 0, 0.4, 0.6), (1, 0.4, 0.6, 0)
        reward = np.zeros_like(probability)
        reward[0, 0], reward[-1, 1:] = self.left_reward, self.right_reward
        return MDP.from_outcomes(
            self.states,
            2,
            state=state,
            action=[0, 1, 1, 1],
            next_state=np.clip(state + np.array([-1, -1, 0, 1]), 0, self.states - 1),
            probability=probability,
            reward=reward,
            start=0,
            action_names=["left", "right"],
        )
