"""Deriving the model of a Gymnasium class, and training on it. Needs no peer library.

Any arguments are further environments to time, as `--env` takes them.
"""

import functools
import sys
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
from timing import header, race, rates, row, spread

import rlsuite
from rlsuite.envs import deriving
from rlsuite.envs.description import describe
from rlsuite.models.functions.branches import Branches

STEPS = 10_000_000, 50_000  # on the compiled engine, and in the gym loop


class Endless(gym.Env):
    """A random walk that leaves any bound."""

    observation_space, action_space = gym.spaces.Box(-np.inf, np.inf, (2,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.zeros(2, np.float32)
        return self.place.copy(), {}

    def step(self, action):
        self.place[action] += self.np_random.choice([-1, 1])
        return self.place.copy(), -1.0, False, False, {}


def derived(env):
    deriving._latest.clear()
    return describe(env).model


def deriving_row(name, make):
    env = make()
    with mock.patch.object(Branches, "run", autospec=True, side_effect=Branches.run) as run:
        deriving._latest.clear()
        describe(env).insist()
    branches = run.call_count
    run.reset_mock()

    def stepping():
        env.reset(seed=0)
        for t in range(branches):
            if any(env.step(t % env.action_space.n)[2:4]):
                env.reset()

    def asked():
        deriving._latest.clear()
        return describe(env).require_model()

    (ours, real), (mdp, _) = race(asked, stepping, repeats=5)
    paces = (spread([branches / t / 1e3 for t in times]) for times in (ours, real))
    row(name, f"{mdp.n_states:,}", f"{branches:,}", spread(ours, 2), *paces)


def training(env, engine, steps):
    agent = rlsuite.make_agent("q", env, seed=0)
    rlsuite.train(agent, env, steps=steps, seed=0, engine=engine)


if __name__ == "__main__":
    names = [Path(__file__).parents[1] / "envs/parking.py", *sys.argv[1:]]
    worlds = {Path(name).name: functools.partial(rlsuite.make_env, name) for name in names}
    worlds["Taxi, fickle"] = lambda: gym.make("Taxi-v4", is_rainy=True, fickle_passenger=True)

    header("Class", "States", "Branches", "Seconds", "Thousand branches/s", "Thousand real steps/s")
    for name, make in worlds.items():
        deriving_row(name, make)

    header("`q` on", "Compiled, M steps/s", "Gym loop, M steps/s", "Ratio", "")
    for name, make in worlds.items():
        engines = zip(("compiled", "gym"), STEPS, strict=True)
        times, _ = race(
            *(functools.partial(training, make(), *each) for each in engines), repeats=5
        )
        rates(name, *times, steps=STEPS)

    (times,), (mdp,) = race(lambda: derived(Endless()), repeats=5)
    assert mdp is None
    print(f"\nA failed try, on a walk with no bound: {spread(times, 2)} s")
