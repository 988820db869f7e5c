"""What the release of format 1 stored. Its runs were stopped at step 157, most in mid-episode."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import rlsuite
from rlsuite.agents.parts.replay import ReplayBuffer
from rlsuite.agents.policy_search.evolution_strategies import Perturbations
from rlsuite.agents.registry import AGENTS
from rlsuite.runs.config import RunConfig
from tests.helpers import TABULAR, same

STORED = Path(__file__).parent / "format-1"


@pytest.fixture(autouse=True)
def copies(cli, tmp_path, plain_python):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


def close(first, second):
    """Single precision rounds otherwise than double did, and so may another processor."""
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(close(first[k], second[k]) for k in first)
    if isinstance(first, list):
        return len(first) == len(second) and all(map(close, first, second))
    return same(first, second) or np.allclose(first, second, atol=1e-6, equal_nan=True)


def draw_as_released(name, monkeypatch):
    """Two agents now put their random numbers to use in another order."""

    def draw(self, rows, rng):
        rows[:] = rng.integers(self.size(), size=len(rows))

    def transpose_the_last_layer(self):
        last = self.noise[:, -10:-2]  # the stored run has 4 hidden units, and 2 actions
        last[:] = last.reshape(-1, 4, 2).transpose(0, 2, 1).reshape(-1, 8)

    def begin(self, *given, first=Perturbations.__init__):
        first(self, *given)
        transpose_the_last_layer(self)

    def redraw(self, rng):
        self.noise[:] = rng.standard_normal(self.noise.shape)
        transpose_the_last_layer(self)

    if name == "dqn":
        monkeypatch.setattr(ReplayBuffer, "draw", draw)
    if name == "es":
        monkeypatch.setattr(Perturbations, "__init__", begin)
        monkeypatch.setattr(Perturbations, "redraw", redraw)


@pytest.mark.parametrize("name", sorted(path.name for path in (STORED / "runs").iterdir()))
def test_a_stored_run_goes_on_as_if_it_had_been_trained_today(name, monkeypatch):
    draw_as_released(name, monkeypatch)
    config = RunConfig.read(Path("runs", name, "config.toml"))
    plugin = None if config.agent in AGENTS else config.agent
    resumed = rlsuite.resume(Path("runs", name), steps=400, agent=plugin)

    env = rlsuite.make_env(config.env, **config.env_settings)
    agent = rlsuite.make_agent(config.agent, env, seed=config.seed, **config.settings)
    whole = rlsuite.train(agent, env, steps=400, seed=config.seed)
    agree = same if plugin or config.agent in TABULAR else close
    assert agree(resumed.returns, whole.returns)
    assert agree(resumed.agent.state_dict(), agent.state_dict())


def test_a_stored_dataset_gives_the_agent_that_was_fitted_to_it(cli):
    as_then = "--allow-untried --set iterations=100"
    assert cli(f"fit steps.csv --env grid4x3 {as_then} --out again --json").json["steps"] == 200
    then, now = rlsuite.load("fitted"), rlsuite.load("again")
    values = [then.value(s) for s in range(11)]
    assert min(values) < -0.1
    assert values == pytest.approx([now.value(s) for s in range(11)])


def test_a_distilled_agent_still_copies_its_teacher():
    teacher, student = rlsuite.load("fitted"), rlsuite.load("distilled")
    seen = student.support.argmax(axis=1).tolist()
    assert len({teacher.predict(s) for s in seen}) > 1
    assert [student.predict(s) for s in seen] == [teacher.predict(s) for s in seen]


@pytest.mark.usefixtures("unrendered")
def test_a_stored_experiment_gives_its_results_without_running_again(cli):
    results = Path("experiment/results.csv")
    before = results.read_text().splitlines()
    results.unlink()
    assert "holds 5 of the 5 runs" in cli("run experiment/experiment.toml --out experiment").err
    assert results.read_text().splitlines() == before


@pytest.mark.usefixtures("unrendered")
def test_a_stored_study_keeps_its_trials(cli):
    best = RunConfig.read(Path("study/best.toml")).settings["alpha"]
    command = "tune --agent linear-q --env grid4x3 --search alpha=0.1..0.5 --trials 2 --seeds 1"
    found = cli(f"{command} --confirm-seeds 1 --episodes 20 --out study --json").json
    assert (found["trials"], found["settings"]["alpha"]) == (2, best)


def test_a_blackjack_run_from_before_it_had_a_model_keeps_its_columns():
    before = Path("blackjack/run/episodes.csv").read_text()
    resumed = rlsuite.resume("blackjack/run", episodes=40)
    assert Path("blackjack/run/episodes.csv").read_text().startswith(before)
    assert list(resumed.evaluations) == ["episode", "eval_return"]

    env = rlsuite.make_env("Blackjack-v1")
    today = rlsuite.train(
        rlsuite.make_agent("q", env, seed=0), env, episodes=40, seed=0, eval_every=10
    )
    assert same(today.returns, resumed.returns)
    assert len(resumed.evaluations["eval_return"]) == 4
    assert list(today.evaluations) == ["episode", "policy_loss", "value_error", "regret"]
    assert (today.evaluations["regret"] > 0).all()


@pytest.mark.usefixtures("unrendered")
def test_a_blackjack_experiment_from_then_is_finished_and_ranked_as_it_was(cli):
    command = "run blackjack/experiment/experiment.toml --out blackjack/experiment"
    results = Path("blackjack/experiment/results.csv")
    before = results.read_text()
    Path("blackjack/experiment/runs/env1-agent1-seed1.json").unlink()
    assert cli(command).status == 0
    assert results.read_text() == before
