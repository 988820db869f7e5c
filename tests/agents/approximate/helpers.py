"""Tiny agents, and steps fed to them by hand."""

import gymnasium as gym

from rlsuite.agents.registry import agent_class
from tests.helpers import uncompiled

PLANE = gym.spaces.Box(-1, 1, (2,), "float64")


def small(name, observations=None, actions=None, **settings):
    spaces = observations or gym.spaces.Discrete(3), actions or gym.spaces.Discrete(2)
    return uncompiled(agent_class(name)(*spaces, seed=0, **settings))


def feed(agent, *steps, end="terminated"):
    for i, step in enumerate(steps, 1):
        agent.observe(*step, *(i == len(steps) and end == e for e in ("terminated", "truncated")))


def gradients_followed(optimizer):
    """From now on its steps change no weight. Their gradients are listed instead."""
    followed = []

    def ascend(weights, gradient, alpha):
        followed.append(gradient.copy())
        gradient[:] = 0

    vars(optimizer)["ascend"] = ascend
    return followed
