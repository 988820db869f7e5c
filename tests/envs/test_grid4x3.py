import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rlsuite


@pytest.mark.parametrize("reward_on", ["state", "arrival"])
def test_check_env_gives_no_warning(reward_on):
    env = gym.make("rlsuite:rlsuite/Grid4x3-v0", reward_on=reward_on).unwrapped
    check_env(env)  # the test settings turn any warning into an error
    assert env.observation_space == gym.spaces.Discrete(11)


@pytest.mark.parametrize(
    ("reward_on", "rewards"), [("state", [-0.04] * 5 + [1]), ("arrival", [-0.04] * 4 + [1])]
)
def test_the_two_reward_conventions(reward_on, rewards):
    env = rlsuite.make_env("grid4x3", reward_on=reward_on, slip=0)
    assert env.reset(seed=0)[0] == 7
    steps = [env.step(action) for action in [0, 0, 1, 1, 1, 2][: len(rewards)]]
    assert [step[0] for step in steps[:5]] == [4, 0, 1, 2, 3]
    assert [step[1] for step in steps] == rewards
    assert [step[2] for step in steps] == [False] * (len(rewards) - 1) + [True]


def test_pictures_follow_the_agent():
    text, picture = (
        rlsuite.make_env("grid4x3", render_mode=m, slip=0) for m in ("ansi", "rgb_array")
    )
    frames = []
    for env in text, picture:
        env.reset(seed=0)
        frames.append(env.render())
        env.step(1)
        frames.append(env.render())
    assert [frame.splitlines()[2].split().index("@") for frame in frames[:2]] == [0, 1]
    height, width, _ = frames[2].shape
    rows, columns = np.nonzero((frames[2] != frames[3]).any(axis=2))
    assert rows.min() >= height * 2 / 3
    assert width / 4 < columns.max() < width / 2


def test_import_and_help_load_nothing_heavy():
    code = (
        "import sys, rlsuite.cli\n"
        "try: rlsuite.cli.main(['--help'])\n"
        "finally: print(sorted({'numba', 'pygame', 'matplotlib', 'scipy'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "train" in done.stdout
    assert done.stdout.endswith("[]\n")
