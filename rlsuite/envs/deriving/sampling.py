"""Whether observations that are declared as floats take only a few values, as a grid's do."""

import contextlib

import gymnasium as gym
import numpy as np

from rlsuite.envs import checking
from rlsuite.envs.deriving.opaque import Relevance, Restart
from rlsuite.envs.deriving.sandbox import Sandbox
from rlsuite.models.functions.branches import Refusal
from rlsuite.spaces.coordinates import Coordinates

_STEPS, _LENGTH, _MOST_VALUES, _MOST_COORDINATES = 1000, 100, 128, 1024


def takes_few_values(env: gym.Env) -> bool:
    """In each coordinate, over some random steps. Those of a continuous one would all differ."""
    coordinates, points = Coordinates(env.observation_space), list[np.ndarray]()
    if coordinates.size > _MOST_COORDINATES:
        return False
    with contextlib.suppress(Exception, Refusal, Restart), Sandbox(env, Relevance([]), None):
        while len(points) < _STEPS:
            points.append(coordinates.of(checking.reset(env)[0]))
            for _ in range(_LENGTH):
                obs, _, terminated, truncated, _ = checking.step(env, env.action_space.sample())
                points.append(coordinates.of(obs))
                if terminated or truncated:
                    break
    if len(points) < _STEPS:
        return False
    return (np.diff(np.sort(points, axis=0), axis=0) > 0).sum(axis=0).max() < _MOST_VALUES
