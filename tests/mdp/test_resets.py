"""`from_env` finds the start of an environment that has a table, but does not state its start."""

import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.utils import categorical_sample

from rlsuite import MDP, RlsuiteError


class Ring(gym.Env):
    def __init__(self, first):
        self.observation_space, self.action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(1)
        self.P = {s: {0: [(1.0, (s + 1) % 4, 1.0, False)]} for s in range(4)}
        self.first, self.resets, self.rng = first, 0, np.random.default_rng(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s, self.resets = self.first(self), self.resets + 1
        return self.s, {}


def state_of(env):
    generators = env.np_random, env.rng, env.observation_space.np_random
    own = [generator.bit_generator.state for generator in generators]
    _, key, place, *_ = np.random.get_state()  # noqa: NPY002
    return env.s, env.resets, own, random.getstate(), key.tolist(), place


def start_found(first):
    env = Ring(first)
    env.reset(seed=0)
    before, start = state_of(env), MDP.from_env(env).start
    assert state_of(env) == before
    return start


@pytest.mark.parametrize(
    ("first", "start"),
    [
        (lambda env: 2, [0, 0, 1, 0]),
        (lambda env: env.np_random.integers(1, 3), [0, 0.5, 0.5, 0]),
        (lambda env: 3 if env.np_random.random() < 1e-6 else 0, [1 - 1e-6, 0, 0, 1e-6]),
        (lambda env: env.rng.choice(4, p=[0.1, 0.2, 0.7, 0]), [0.1, 0.2, 0.7, 0]),
        (lambda env: categorical_sample([0.3, 0, 0, 0.7], env.np_random), [0.3, 0, 0, 0.7]),
        (lambda env: env.observation_space.sample(), [0.25] * 4),
    ],
)
def test_draws_from_its_own_generators_give_the_exact_start(first, start):
    assert start_found(first) == pytest.approx(start, abs=1e-12)


@pytest.mark.parametrize(
    "first",
    [
        lambda env: random.choice([1, 2]),
        lambda env: np.random.randint(1, 3),  # noqa: NPY002
        lambda env: 1 + int(env.np_random.vonmises(0, 1) > 0),
        lambda env: 1 + env.resets % 2,
    ],
)
def test_any_other_start_is_sampled_and_says_so(first, monkeypatch):
    monkeypatch.setattr("rlsuite.envs.p_table._SAMPLES", 2000)
    with pytest.warns(UserWarning, match="estimated from 2,000 resets"):
        assert start_found(first) == pytest.approx([0, 0.5, 0.5, 0], abs=0.04)


def test_a_reset_that_gives_no_state_is_refused_unless_the_start_is_stated():
    env = Ring(lambda env: (0, 1))
    with pytest.raises(RlsuiteError, match=r"\(0, 1\), which is no state.*initial_state_distrib"):
        MDP.from_env(env)
    env.initial_state_distrib = [0, 1, 0, 0]
    assert MDP.from_env(env).start.tolist() == [0, 1, 0, 0]
