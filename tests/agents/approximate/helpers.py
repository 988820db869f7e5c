"""Tiny agents, and steps fed to them by hand."""

import gymnasium as gym
import numpy as np
from scipy.optimize import approx_fprime

from rlsuite.agents.parts.replay import Step
from rlsuite.agents.registry import agent_class

PLANE = gym.spaces.Box(-1, 1, (2,), np.float64)


def small(name, observations=None, actions=None, **settings):
    spaces = observations or gym.spaces.Discrete(3), actions or gym.spaces.Discrete(2)
    return agent_class(name)(*spaces, seed=0, **settings)


def feed(agent, *steps, end="terminated"):
    for i, step in enumerate(steps, 1):
        agent.observe(*step, *(i == len(steps) and end == e for e in ("terminated", "truncated")))


def check_gradient(network, objective, gradient):
    weights = 0.5 * np.random.default_rng(1).standard_normal(len(network.weights))

    def at(trial):
        network.weights[:] = trial
        return objective()

    expected = approx_fprime(weights, at)
    at(weights)
    assert np.abs(expected).max() > 0.1
    assert np.allclose(gradient(), expected, atol=1e-4, rtol=1e-4)


def batch(actions, legal=None):
    points = np.random.default_rng(0).uniform(-1, 1, (len(actions), 2))
    return Step(points, np.array(actions), *[None] * 3, legal, None)
