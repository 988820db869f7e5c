"""Worlds that test how an agent explores."""

import numpy as np
from pydantic import Field

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.grid import MAX_SIDE
from rlsuite.envs.world import ChainWorld, Seed, TableWorld, generator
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


class DeepSea(TableWorld):
    """Only a diver who always goes right, at a cost, finds the treasure (Osband et al., 2020)."""

    gamma: Gamma = 1.0
    size: int = Field(10, ge=1, le=MAX_SIDE)
    """steps in an episode"""
    move_cost: float = 0.01
    """what going right all the way costs in total"""
    shuffle: bool = True
    """which action goes right differs from state to state; otherwise it is action 1"""
    seed: Seed = 0

    def coordinates(self, mdp: MDP | None = None) -> Ints:
        """Depth and column. The diver is never further right than deep."""
        return np.column_stack(np.tril_indices(self.size))

    def places(self, mdp: MDP) -> Floats:
        return self.coordinates()[:, ::-1].astype(np.float64)

    def model(self) -> MDP:
        depth, column = self.coordinates().T[:, :, None]
        state = np.arange(len(depth))[:, None]
        swapped = self.shuffle & (generator(self.seed).random(state.shape) < 0.5)
        right = np.array([False, True]) ^ swapped
        below = (depth + 1) * (depth + 2) // 2 + np.maximum(column + np.where(right, 1, -1), 0)
        at_bottom = depth == self.size - 1
        return MDP.from_outcomes(
            len(state),
            2,
            state=state,
            action=[0, 1],
            next_state=np.where(at_bottom, state, below),
            probability=1,
            reward=np.where(right, (column == self.size - 1) - self.move_cost / self.size, 0),
            terminated=at_bottom,
            start=0,
        )
