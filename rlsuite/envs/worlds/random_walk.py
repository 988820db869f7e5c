import numpy as np
from pydantic import Field

from rlsuite.envs.world import ChainWorld
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import check_outcome_count
from rlsuite.settings import Gamma


class RandomWalk(ChainWorld):
    """A walk with no choices, which pays 1 at its right end (Sutton & Barto, example 6.2)."""

    gamma: Gamma = 1.0
    states: int = Field(5, ge=1)
    """states between the two ends"""
    left_reward: float = 0.0
    """reward at the left end; the book's 19- and 1000-state walks have −1"""
    jump: int = Field(1, ge=1)
    """the longest step; the 1000-state walk has 100"""

    def model(self) -> MDP:
        check_outcome_count(self.states * 2 * self.jump)
        right_end = self.states + 1
        state = np.arange(1, right_end)[:, None]
        steps = np.r_[-self.jump : 0, 1 : self.jump + 1]
        after = np.clip(state + steps, 0, right_end)
        return MDP.from_outcomes(
            right_end + 1,
            1,
            state=state,
            action=0,
            next_state=after,
            probability=1 / len(steps),
            reward=np.select([after == 0, after == right_end], [self.left_reward, 1.0]),
            start=right_end // 2,
            action_names=["walk"],
        )
