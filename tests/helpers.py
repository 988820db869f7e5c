"""Small worlds and shortcuts that several test modules share."""

import os

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import MDP
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.agents.tabular.tabular_agent import TabularAgent


def table(rows, gamma=1.0, start=0, **more):
    """An MDP from (state, action, next_state, probability, reward[, terminated]) rows."""
    columns = zip(*[(*row, False)[:6] for row in rows], strict=True)
    names = ("state", "action", "next_state", "probability", "reward", "terminated")
    given = dict(zip(names, columns, strict=True))
    n_states = max(given["state"] + given["next_state"]) + 1
    return MDP.from_outcomes(
        n_states, max(given["action"]) + 1, **given, start=start, gamma=gamma, **more
    )


def random_mdp(seed, gamma=0.9, n_states=6, n_actions=3, *, masks=True, noise=0.0):
    """Small whole rewards and coarse probabilities make ties and endless loops common."""
    rng = np.random.default_rng(seed)
    rows = []
    for s in range(n_states):
        legal = [a for a in range(n_actions) if not masks or rng.random() < 0.8]
        for a in legal or [n_actions - 1]:
            outcomes = rng.integers(1, 4)
            for _ in range(outcomes):
                ends = rng.random() < 0.15
                reward = rng.integers(-2, 3) if ends or gamma < 1 else -rng.integers(2)
                rows.append((s, a, rng.integers(n_states), 1 / outcomes, reward, ends))
    return table(rows, gamma, start=None, reward_std=noise)


def same(first, second):
    """Whether two nested states are exactly equal."""
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(same(first[k], second[k]) for k in first)
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(same, first, second))
    return np.array_equal(first, second, equal_nan=np.asarray(first).dtype.kind == "f")


def uncompiled(agent):
    """Run an agent's rules as plain Python, which spares a short test the wait for a compile."""
    agent._compiles = False
    return agent


def small_agent(name, n_states=3, n_actions=2, **settings):
    spaces = gym.spaces.Discrete(n_states), gym.spaces.Discrete(n_actions)
    return uncompiled(agent_class(name)(*spaces, seed=0, **settings))


def trained(name, env, seed=0, *, episodes=None, steps=None, engine="auto", **settings):
    agent = rlsuite.make_agent(name, env, seed=seed, **settings)
    return rlsuite.train(agent, env, episodes=episodes, steps=steps, seed=seed, engine=engine)


TABULAR = [name for name in AGENTS if issubclass(agent_class(name), TabularAgent)]
# The newest that this Gymnasium has.
TAXI, CLIFF = (
    max(id for id in gym.registry if id.startswith(name)) for name in ("Taxi-v", "CliffWalking-v")
)
SLIPPERY = "CliffWalkingSlippery-v1"
posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals or file names")


def recent(*case):
    """A case that needs an environment or an option which Gymnasium 1.0 lacks."""
    is_old = TAXI == "Taxi-v3"
    return pytest.param(*case, marks=pytest.mark.skipif(is_old, reason="this Gymnasium lacks it"))
