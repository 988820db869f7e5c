import numpy as np

from rlsuite.envs.world import ChainWorld
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP
from rlsuite.settings import Gamma


class ShortCorridor(ChainWorld):
    """Aliased: its states look alike, and one swaps the actions (Sutton & Barto, example 13.1)."""

    gamma: Gamma = 1.0

    def model(self) -> MDP:
        mdp = MDP.from_outcomes(
            4,
            2,
            state=[[0], [1], [2]],
            action=[0, 1],
            next_state=[[0, 1], [2, 0], [1, 3]],
            probability=1,
            reward=-1,
            start=0,
            gamma=self.gamma,
            state_names=["start", "swapped", "third", "goal"],
            action_names=["left", "right"],
        )
        return POMDP.from_mdp(mdp, np.ones((4, 1)), observation_names=["corridor"]).mdp
