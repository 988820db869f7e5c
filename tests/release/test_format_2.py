"""Runs with checkpoints of format 2, each stopped at step 57, in mid-episode.

The archives were deflated to keep them small. Their members are as rlsuite wrote them.
"""

import json
import re
import shutil
import tomllib
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite.agents.learner import NOWHERE
from rlsuite.jit import Struct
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


def test_a_stored_agent_that_was_given_its_model_is_as_if_trained_today(grid):
    agent = rlsuite.make_agent("rtdp", grid, seed=0)
    rlsuite.train(agent, grid, steps=57, seed=0)
    assert same(rlsuite.load(STORED / "rtdp.npz").state_dict(), agent.state_dict())


@pytest.mark.parametrize("name", ["memory", "latent-model", "solved-policy"])
def test_a_stored_agent_with_a_memory_still_reads_the_sign(name):
    agent = rlsuite.load(STORED / "hidden-state" / f"{name}.npz")
    maze = rlsuite.POMDP.from_env(rlsuite.make_env("t-maze", length=0))
    assert rlsuite.score(agent, maze).policy_value == pytest.approx(4 * 0.98**2)


class TestMemoryAsItWas:
    """`memory` was dyna-q's `model_window` and dqn's `buffer_size`; `history` was today's sense."""

    @pytest.fixture(autouse=True)
    def copies(self, cli, tmp_path, monkeypatch):
        monkeypatch.setattr(Struct, "_compiles", False)
        shutil.copytree(STORED / "memory", tmp_path, dirs_exist_ok=True)

    def test_a_run_resumes_twice_with_both_settings(self):
        rlsuite.resume("run", steps=80)
        resumed = rlsuite.resume("run", steps=100).agent
        env = rlsuite.make_env("t-maze")
        agent = rlsuite.make_agent(
            "dyna-q", env, seed=0, model_window=1, memory=2, planning_steps=1
        )
        rlsuite.train(agent, env, steps=100, seed=0)
        assert same(resumed.state_dict(), agent.state_dict())

    @pytest.mark.parametrize("file", ["design.toml", "experiment/experiment.toml"])
    @pytest.mark.usefixtures("unrendered")
    def test_an_experiment_keeps_its_runs(self, cli, file):
        before = Path("experiment/results.csv").read_text()
        assert "holds 4 of the 4 runs" in cli(f"run {file} --out experiment").err
        after = Path("experiment/results.csv").read_text()
        assert after == before.replace("memory=", "model_window=")
        stored = tomllib.loads(Path("experiment/experiment.toml").read_text())
        assert stored["agents"][0]["settings"] == {
            "memory": 2,
            "planning_steps": 1,
            "model_window": 1,
        }

    @pytest.mark.usefixtures("unrendered")
    def test_a_study_keeps_its_trials_and_takes_more(self, cli):
        command = "tune --agent dyna-q --env t-maze --set memory=2 --set planning_steps=1 --seeds 1"
        command += " --search model_window=1..5 --confirm-seeds 1 --steps 20 --out study --json"
        best = tomllib.loads(Path("study/best.toml").read_text())["settings"]["memory"]
        assert cli(command, "--trials", 2).json["settings"] == {"model_window": best}
        assert cli(command, "--trials", 3).json["trials"] == 3

    @pytest.mark.parametrize(
        ("top", "settings", "meant"),
        [
            ('agent = "dqn"', "memory = 9", {"buffer_size": 9}),
            ('agent = "q"', "history = 2", {"memory": 2}),
            ('agent = "q"', 'alpha = "1/sqrt(t)"', {"alpha": "1/sqrt(step)"}),
            ('agent = "q"', "memory = 2", {"memory": 2}),
            ('agent = "dyna-q"\nformat = 1', "memory = 2", {"model_window": 2}),
            ('agent = "dyna-q"\nformat = 2', "memory = 2", {"memory": 2}),
        ],
    )
    def test_a_config_keeps_its_meaning(self, top, settings, meant):
        Path("mine.toml").write_text(f"{top}\n[settings]\n{settings}")
        assert RunConfig.read(Path("mine.toml")).settings == meant

    @pytest.mark.parametrize("command", ["train --config mine.toml", "run mine.toml"])
    def test_a_file_that_could_mean_either_is_refused(self, cli, command):
        Path("mine.toml").write_text('agent = "dyna-q"\nenv = "t-maze"\n[settings]\nmemory = 1')
        refusal = cli(command)
        assert refusal.status
        assert re.search("mine.toml: .*write model_window; .*format = 2", refusal.err)


@pytest.mark.usefixtures("nothing_compiles")
class TestStepAsItWas:
    """A schedule's `step` was also spelled `t`."""

    @pytest.fixture(autouse=True)
    def copies(self, cli, tmp_path):
        shutil.copytree(STORED / "t", tmp_path, dirs_exist_ok=True)

    @pytest.mark.usefixtures("unrendered")
    def test_an_experiment_is_finished_as_it_would_have_been(self, cli):
        before = Path("experiment/results.csv").read_text()
        command = "compare --agent q:alpha=1/step,epsilon=1/step/step --env grid4x3 --seeds 2"
        assert (
            "holds 1 of the 2 runs" in cli(f"{command} --steps 20 --points 2 --out experiment").err
        )
        assert Path("experiment/results.csv").read_text() == before.replace("/t", "/step")

    @pytest.mark.usefixtures("unrendered")
    def test_a_study_keeps_its_trials_and_takes_more(self, cli):
        command = "tune --agent q:alpha=1/step --env grid4x3 --steps 20 --seeds 1 --confirm-seeds 1"
        command += " --search epsilon=1/step,2/(1+step) --rank-by value_error --out study --json"
        assert cli(command, "--trials", 2).json["settings"] == {"epsilon": "1/step"}
        assert cli(command, "--trials", 3).json["trials"] == 3

    def test_a_command_is_told_the_new_spelling(self, cli):
        assert "write step for t" in cli("train --set alpha=1/t").err


def as_text(env):
    return gym.wrappers.TransformObservation(env, str, gym.spaces.Text(2, charset="0123456789"))


@pytest.mark.parametrize(
    ("file", "name", "world", "settings"),
    [
        ("q-lambda", "q", "grid4x3", {"lam": 0.9}),
        ("n-step-sarsa", "sarsa", "grid4x3", {"n_steps": 3}),
        ("cells-and-memory", "q", "CartPole-v1", {"discretize": "grid:2", "memory": 2}),
        ("growing", "q", "grid4x3", {}),
    ],
)
def test_a_stored_variant_or_encoder_is_as_if_trained_today(
    file, name, world, settings, monkeypatch
):
    monkeypatch.setattr(Struct, "_compiles", False)
    stored = rlsuite.load(STORED / f"{file}.npz", agent=name)
    env = as_text(rlsuite.make_env(world)) if file == "growing" else rlsuite.make_env(world)
    agent = rlsuite.make_agent(name, env, seed=0, **settings)
    rlsuite.train(agent, env, steps=stored.steps, seed=0)
    assert stored.q.any()
    assert close(stored.state_dict(), agent.state_dict())


def test_a_functions_table_of_version_1_is_read():
    """Waiting costs 1 a step. So does fixing, which half the time leads on to a prize of 4."""
    solution = rlsuite.solve(rlsuite.MDP.from_env(rlsuite.make_env(STORED / "world.npz")))
    assert solution.model.states == ((0, "low"), (1, "high"), "end")
    assert solution.predict((0, "low")) == "fix"
    assert solution.values == pytest.approx([0, 4, 0], abs=1e-6)  # v = −1 + (4 + v) / 4


def test_a_run_under_a_limit_on_a_table_of_version_3_is_read(cli):
    """A short cut pays 3 in place of 1, and crashes half the time. It may crash one time in ten."""
    found = cli("eval", STORED / "limited", "--episodes", 1, "--json").json
    assert (found["policy_value"], found["metrics"]["crashes"]) == pytest.approx((1.4, 0.1))


@pytest.mark.parametrize("states", ["listed", "packed"])
def test_a_functions_table_of_version_2_is_read(states):
    """Waiting costs 1 a step. A fix pays 2, and the second ends the episode; γ is a half."""
    path = STORED / f"world-2-{states}.npz"
    with np.load(path) as arrays:
        assert json.loads(arrays["about"].tobytes())["format"] == 2
        assert ("state_0" in arrays) == (states == "packed")
    solution = rlsuite.solve(rlsuite.MDP.from_env(rlsuite.make_env(path)))
    assert solution.model.states == ((0, "low"), (1, "high"), (2, "high"))
    assert solution.model.state_names[0] == "Machine(fixes=0, level='low')"
    assert solution.predict((0, "low")) == "fix"
    assert solution.values == pytest.approx([3, 2, 0], abs=1e-6)
