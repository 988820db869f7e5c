"""How long an episode may go on."""

import sys
from typing import Any

import gymnasium as gym
from gymnasium.vector import SyncVectorEnv, VectorEnv

from rlsuite.envs.description import describe
from rlsuite.envs.vector import sub_env

DEFAULT_CAP = 10_000
NO_LIMIT = sys.maxsize


def own_limit(env: gym.Env | VectorEnv) -> int:
    """The most steps that the environment allows an episode. For a vector, in any stream."""
    if not isinstance(env, VectorEnv):
        return describe(env).time_limit or NO_LIMIT
    core: Any = env.unwrapped
    if isinstance(core, SyncVectorEnv):
        return max(map(own_limit, core.envs))
    if first := sub_env(env, 0):
        return own_limit(first)
    return getattr(core, "max_episode_steps", None) or NO_LIMIT


def episode_cap(env: gym.Env | VectorEnv, asked: int | None) -> int:
    """The environment's own limit still holds when a larger one is asked for."""
    cap = min(own_limit(env), asked or NO_LIMIT)
    return DEFAULT_CAP if cap == NO_LIMIT and not asked else cap
