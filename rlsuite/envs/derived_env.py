"""The environment that samples a derived model."""

import dataclasses
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.envs.checking import Step
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import observed_in


def sampling(mdp: MDP, time_limit: int | None, masks: bool) -> gym.Env:
    if not masks and mdp.action_masks is not None:
        mdp = dataclasses.replace(mdp, action_masks=None)
    return gym.wrappers.TimeLimit(DerivedEnv(mdp), time_limit) if time_limit else DerivedEnv(mdp)


class DerivedEnv(MDPEnv):
    """It takes the real environment's actions, and ends episodes just where and how that does."""

    _adds_endings = False

    def __init__(self, mdp: MDP) -> None:
        super().__init__(mdp)
        self._observed = seen = observed_in(mdp)
        if seen:
            self.action_space = seen.action_space
        if mdp.action_masks is not None:
            self._masks = (mdp.legal & mdp.action_masks).astype(np.int8)

    def step(self, action: Any) -> Step:
        if not (seen := self._observed):
            return super().step(action)
        obs, reward, ends, _, info = super().step(seen.actions.index(action))
        is_cut = seen.truncates.item(self.s)
        return obs, reward, ends and not is_cut, is_cut, info
