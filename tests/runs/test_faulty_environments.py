"""Every command meets a faulty environment in the same way, and loses nothing to it."""

import itertools
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import RlsuiteError
from tests.helpers import same, trained

pytestmark = pytest.mark.usefixtures("plain")

WORLD = """
import os
import gymnasium as gym, numpy as np

def pay(fault):
    return 1 / 0 if fault == "raises" else np.nan if fault == "reward" else 1.0

class Faulty(gym.Env):
    observation_space, action_space = gym.spaces.Box(-1, 1, (2,), float), gym.spaces.Discrete(2)
    calls = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(2) if os.environ.get("FAULT") == "reset" else (np.zeros(2), {})

    def step(self, action):
        self.calls += 1
        fault = os.environ.get("FAULT") if self.calls > 7 else None
        obs = np.array([0.0, np.nan if fault == "observation" else 0.0])
        result = obs, pay(fault), self.calls % 3 == 0, False, {}
        return result[1:] if fault == "four" else result

gym.register("Faulty-v0", Faulty, disable_env_checker=True)
"""
FAULTS = {
    "reward": "the reward is nan",
    "observation": "holds a NaN",
    "four": "step must return (observation, reward, terminated, truncated, info)",
    "reset": "reset must return (observation, info)",
    "raises": "faulty.py, line 20, in step > ",
}
COMMANDS = [
    "train --agent random",
    "eval run",
    "collect --out steps.csv",
    "distill run",
    "compare --agents random --seeds 1",
]


@pytest.fixture
def faulty(cli):
    Path("faulty.py").write_text(WORLD)
    yield "--env", "faulty:Faulty-v0"
    del sys.modules["faulty"], gym.registry["Faulty-v0"]


@pytest.mark.parametrize("fault", FAULTS)
def test_each_command_names_the_fault_in_one_line(fault, faulty, cli, monkeypatch):
    assert cli("train --agent random --steps 5 --out run", *faulty).status == 0
    monkeypatch.setenv("FAULT", fault)
    for command in COMMANDS:
        assert FAULTS[fault] in cli(command, *faulty).error, command
    assert not Path("steps.csv").exists()


def test_an_environment_that_raises_shows_its_own_frames_and_leaves_the_run(
    faulty, cli, monkeypatch
):
    monkeypatch.setenv("FAULT", "raises")
    error = cli("train --agent random --steps 50 --out run", *faulty).error
    file = Path.cwd() / "faulty.py"
    assert error == (
        "error: the environment raised ZeroDivisionError: division by zero at "
        f"{file}, line 20, in step > {file}, line 6, in pay. "
        "The run is saved in run, and can be resumed."
    )
    assert rlsuite.load("run").steps == 7


@pytest.mark.parametrize(
    ("method", "call"), [("step", 0), ("step", 1), ("step", 333), ("reset", 0), ("reset", 20)]
)
def test_a_run_that_its_environment_broke_goes_on_as_if_undisturbed(method, call, tmp_path):
    def fail_once(self, *given, **more):
        result = getattr(self.env, method)(*given, **more)
        if next(calls) == call:
            raise OSError("unplugged")
        return result

    flaky, calls = type("Flaky", (gym.Wrapper,), {method: fail_once}), itertools.count()
    env = flaky(gym.make("FrozenLake-v1"))
    with pytest.raises(OSError, match="unplugged"):
        rlsuite.train(rlsuite.make_agent("q", env, seed=0), env, steps=500, seed=0, out=tmp_path)
    assert method == "reset" or rlsuite.load(tmp_path).steps == call
    resumed = rlsuite.resume(tmp_path, env=flaky(gym.make("FrozenLake-v1")))
    whole = trained("q", gym.make("FrozenLake-v1"), steps=500)
    assert same(resumed.lengths, whole.lengths)
    assert same(resumed.agent.state_dict(), whole.agent.state_dict())


class Masked(gym.Env):
    """Pays 1 for each step that obeys its mask, which has a part for each part of the action."""

    observation_space = gym.spaces.Discrete(1)

    def __init__(self, action_space, mask, allowed):
        self.action_space, self.info, self.allowed = action_space, {"action_mask": mask}, allowed

    def reset(self, *, seed=None, options=None):
        return 0, self.info

    def step(self, action):
        parts = list(action.values() if isinstance(action, dict) else action)
        return 0, float(parts in self.allowed), True, False, self.info


PARTS = np.array([0, 1], np.int8), np.array([1, 0, 1], np.int8)
PAIR = gym.spaces.Discrete(2), gym.spaces.Discrete(3)


@pytest.mark.parametrize("name", ["random", "linear-q", "reinforce"])
@pytest.mark.parametrize(
    ("space", "mask", "allowed"),
    [
        (gym.spaces.MultiDiscrete([2, 3]), PARTS, [[1, 0], [1, 2]]),
        (gym.spaces.MultiDiscrete([2, 3], start=[5, 0]), PARTS, [[6, 0], [6, 2]]),
        (gym.spaces.MultiDiscrete([2, 3]), (0, 0, 0, 1, 0, 1), [[1, 0], [1, 2]]),
        (gym.spaces.Tuple(PAIR), PARTS, [[1, 0], [1, 2]]),
        (gym.spaces.Dict(a=PAIR[0], b=PAIR[1]), {"b": PARTS[1], "a": PARTS[0]}, [[1, 0], [1, 2]]),
        (gym.spaces.MultiBinary(2), np.array([2, 0], np.int8), [[0, 0], [1, 0]]),
    ],
)
def test_gymnasiums_masks_for_actions_of_several_parts_are_obeyed(name, space, mask, allowed):
    env = Masked(space, mask, allowed)
    agent = rlsuite.make_agent(name, env, seed=0)
    assert sorted(agent.action_probabilities(0, mask=mask))[-2:] == pytest.approx([0.5, 0.5])
    assert rlsuite.train(agent, env, episodes=30, masks=True).returns.all()


def test_a_mask_with_parts_of_the_wrong_sizes_is_refused():
    agent = rlsuite.agents.QLearning(gym.spaces.Discrete(1), gym.spaces.MultiDiscrete([2, 3]))
    with pytest.raises(RlsuiteError, match="a mask for each part"):
        agent.predict(0, mask=PARTS[::-1])
