import numpy as np
import pydantic

from rlsuite.envs.world import ChainWorld
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP
from rlsuite.settings import Gamma


class Tiger(ChainWorld):
    """Hidden state: listen for the tiger, or open a door (Kaelbling, Littman & Cassandra, 1998)."""

    gamma: Gamma = 0.95
    accuracy: float = pydantic.Field(0.85, ge=0, le=1)
    """probability of hearing the tiger on the side where it is"""

    def model(self) -> MDP:
        stay, shuffle = np.eye(2), np.full((2, 2), 0.5)
        mdp = MDP.from_outcomes(
            2,
            3,
            state=np.arange(2)[:, None],
            action=np.arange(3)[:, None, None],
            next_state=np.arange(2),
            probability=[stay, shuffle, shuffle],
            reward=np.array([[-1, -1], [-100, 10], [10, -100]])[:, :, None],
            state_names=["tiger-left", "tiger-right"],
            action_names=["listen", "open-left", "open-right"],
        )
        heard = np.where(stay, self.accuracy, 1 - self.accuracy)
        names = ["hear-left", "hear-right"]
        return POMDP.from_mdp(mdp, [heard, shuffle, shuffle], observation_names=names).mdp
