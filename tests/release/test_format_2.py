"""Runs with checkpoints of format 2, each stopped at step 57, in mid-episode.

The archives were deflated to keep them small. Their members are as rlsuite wrote them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite.agents.learner import NOWHERE
from rlsuite.runs.config import RunConfig
from tests.helpers import TABULAR, same, uncompiled
from tests.release.test_format_1 import close

pytestmark = pytest.mark.usefixtures("plain_python")

STORED = Path(__file__).parent / "format-2"
NAMES = ["q-grid", "dyna-q", "linear-td", "linear-sarsa", "dqn", "fqi", "reinforce", "es", "ppo"]


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_has_format_2_and_loads_in_mid_episode(name):
    with np.load(STORED / name / "agent.npz") as arrays:
        assert json.loads(arrays["index"].tobytes())["format"] == 2
    agent = rlsuite.load(STORED / name)
    assert agent.steps == 57
    assert agent.episodes > 0
    assert agent.here != NOWHERE


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_run_goes_on_as_if_it_had_been_trained_today(name, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    config = RunConfig.read(folder / "config.toml")
    resumed = rlsuite.resume(folder, steps=150)

    env = rlsuite.make_env(config.env, **config.env_settings)
    agent = rlsuite.make_agent(config.agent, env, seed=config.seed, **config.settings)
    limit = config.max_episode_steps
    whole = rlsuite.train(agent, env, steps=150, seed=config.seed, max_episode_steps=limit)
    agree = same if config.agent in TABULAR else close
    assert agree(resumed.returns, whole.returns)
    assert agree(resumed.agent.state_dict(), agent.state_dict())


def test_a_stored_tree_search_keeps_its_model_and_goes_on(grid):
    agent = uncompiled(rlsuite.load(STORED / "mcts.npz"))
    assert (agent.steps, agent.visits.sum(), agent.settings.depth) == (57, 57, 10)
    assert same(agent.learned.tried, agent.visits > 0)
    rlsuite.train(agent, grid, steps=5, seed=0)
    assert agent.steps == 62


@pytest.mark.parametrize("name", ["memory", "latent-model", "solved-policy"])
def test_a_stored_agent_with_a_memory_still_reads_the_sign(name):
    agent = rlsuite.load(STORED / "hidden-state" / f"{name}.npz")
    maze = rlsuite.POMDP.from_env(rlsuite.make_env("t-maze", length=0))
    assert rlsuite.score(agent, maze).policy_value == pytest.approx(4 * 0.98**2)
