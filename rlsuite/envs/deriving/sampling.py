"""Random steps that leave no trace, for what can be learned of a class that has no model."""

import contextlib

import gymnasium as gym
import numpy as np

from rlsuite.envs import checking
from rlsuite.envs.deriving.opaque import Relevance, Restart
from rlsuite.envs.deriving.sandbox import Sandbox
from rlsuite.models.functions.branches import Refusal
from rlsuite.snapshots import snapshot
from rlsuite.spaces.coordinates import Coordinates

STEPS, _LENGTH, _MOST_VALUES, _MOST_COORDINATES = 1000, 100, 128, 1024


def sampled_observations(env: gym.Env) -> list[object]:
    """Fewer than `STEPS` if its steps would reach outside the process."""
    found: list[object] = []
    with contextlib.suppress(Refusal, Restart), Sandbox(env, Relevance([]), None):
        while len(found) < STEPS:
            obs, info = checking.reset(env)
            found.append(snapshot(obs))
            for _ in range(_LENGTH):
                mask = info.get("action_mask")
                action = env.action_space.sample(None if mask is None else np.int8(mask))
                obs, _, terminated, truncated, info = checking.step(env, action)
                found.append(snapshot(obs))
                if terminated or truncated:
                    break
    return found


def takes_few_values(env: gym.Env) -> bool:
    """In each coordinate of its observations. Those of a continuous one would all differ."""
    coordinates = Coordinates(env.observation_space)
    if coordinates.size > _MOST_COORDINATES:
        return False
    try:
        points = [*map(coordinates.of, sampled_observations(env))]
    except Exception:  # `rlsuite check` shows the fault itself
        return False
    if len(points) < STEPS:
        return False
    return (np.diff(np.sort(points, axis=0), axis=0) > 0).sum(axis=0).max() < _MOST_VALUES
