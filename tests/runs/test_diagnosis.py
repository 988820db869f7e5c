"""What a run says of itself, and whether the command that it advises works."""

import json
import shlex
from pathlib import Path

import gymnasium as gym
import pytest

import rlsuite
from tests.helpers import CLIFF

PLUGIN = """
import numpy as np

class Table:
    def __init__(self, observation_space, action_space, seed=None, growth=1.0):
        self.q = np.zeros((observation_space.n, action_space.n))
        self.began, self.buffer = 1.8e9, np.array([np.nan, 1e300])  # which are not values
        self.rng, self.growth = np.random.default_rng(seed), growth

    def act(self, obs):
        return int(self.rng.integers(self.q.shape[1]))

    def predict(self, obs):
        return int(self.q[obs].argmax())

    def observe(self, obs, action, reward, next_obs, terminated, truncated):
        self.q[obs, action] = 1 + self.growth * self.q[next_obs].max()
"""


def kinds(result):
    return [each["kind"] for each in result["diagnosis"]]


def followed(cli, result):
    (command,) = {each["command"] for each in result["diagnosis"]}
    return cli("", *shlex.split(command)[1:], "--json").json


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        ("--env dyna-maze --steps 10", "no-reward"),
        ("--env dyna-maze --steps 2000 --max-episode-steps 5", "time-limit"),
        ("--env deep-sea", "untried-path"),
        ("--env river-swim --env-set states=8 --steps 50000", "untried-path"),
        ("--env cliff --set initial_value=1000 --steps 300", "overestimated"),
        ("--env FrozenLake8x8-v1 --steps 100000", "still-improving"),
        ("--env maze --steps 3000", "never-ends"),
        ("--env t-maze --episodes 300", "hidden-state"),
        ("--env FrozenLake-v1 --wrapper TimeLimit:max_episode_steps=3 --steps 99", "time-limit"),
        ("--env dyna-maze --env-set max_episode_steps=5 --steps 99", "time-limit"),
        ("--env forest --criterion average --gamma 0.1 --steps 400000", "short-sighted"),
        ("--env forest --agent random --episodes 100", "stalled"),
    ],
)
def test_a_failure_is_named_and_its_command_cures_it(cli, flags, kind):
    failed = cli(f"train {flags} --json").json
    assert kind in kinds(failed)
    cured = followed(cli, failed)
    assert (cured["diagnosis"], cured["optimal_value"]) == ([], failed["optimal_value"])
    assert cured["gap_closed"] >= 0.9 > (failed["gap_closed"] or 0)


def test_the_gap_by_hand(cli):
    """One pull, greedy from then on, keeps to whichever arm it was."""
    bandit = "--env bandit --env-set means=[1,2,6] --env-set reward_std=0"
    shares = {}
    for seed in range(8):
        run = cli(f"train {bandit} --episodes 1 --seed {seed} --json").json
        assert run["random_value"] == pytest.approx(3)
        assert bool(run["diagnosis"]) == (run["policy_value"] != 6)
        shares[run["policy_value"]] = run["gap_closed"]
    assert shares == pytest.approx({1: -2 / 3, 2: -1 / 3, 6: 1})


def test_a_run_that_works_shows_its_coverage_and_no_alarm(cli):
    forest = "train --env forest --env-set states=500 --episodes 2000"
    run = cli(f"{forest} --json").json
    seen = int((rlsuite.load(run["run_dir"]).state_visits > 0).sum())
    assert (run["diagnosis"], run["gap_closed"], run["states_reachable"]) == ([], 1, 500)
    assert run["states_visited"] == seen < 20
    assert cli(forest).out.endswith(f"It visited {seen} of 500 reachable states.\n")


def test_states_that_no_policy_reaches_do_not_count(cli):
    """Of the 48 cells, the cliff's 10 return to the start, and the goal ends the episode."""
    run = cli("train --env cliff --episodes 500 --json").json
    assert (run["states_visited"], run["states_reachable"]) == (37, 37)


def test_the_same_agent_is_advised_where_more_steps_are_enough(cli):
    run = cli("train --env maze --steps 3000 --set epsilon=0.1 --seed 4 --json").json
    command = run["diagnosis"][0]["command"]
    assert command.startswith("rlsuite train --agent q --env maze --set epsilon=0.1 --steps 3")
    assert command.endswith("--seed 4")


def test_the_command_keeps_the_problem_as_it_was_typed(cli):
    Path("my maze.txt").write_text("S....\n####.\nG....\n")
    words = "--env-set", "slip={left=0.1}", "--gamma", 0.8, "--steps", 5, "--json"
    failed = cli("train --out first --env", "my maze.txt", *words).json
    for run in failed, cli("train --resume first --steps 6 --json").json:
        assert followed(cli, run)["optimal_value"] == failed["optimal_value"]


def test_a_plug_in_that_diverges_fails(cli):
    Path("table.py").write_text(PLUGIN)
    result = cli("train --agent table.py --set growth=1.5 --steps 1000")
    assert (result.status, "Its values diverged" in result.out) == (1, True)
    calm = cli("train --agent table.py --set growth=0.5 --steps 1000 --json").json
    assert "diverged" not in kinds(calm)
    assert calm["states_visited"] == 11


@pytest.mark.parametrize("steps", [3000, 100_000], ids=["on its way", "stopped"])
def test_bairds_counterexample_is_diagnosed_and_cured(cli, steps):
    solid, dashed = str([1] * 7), str([[6 / 7, 1 / 7]] * 7)
    given = "--set", f"policy={solid}", "--set", f"behaviour={dashed}", "--steps", steps, "--json"
    result = cli("train --agent linear-td --env baird --set alpha=0.1", *given)
    run = json.loads(result.out)
    assert (result.status, kinds(run)) == (1, ["diverged"])
    assert "behaviour" in run["diagnosis"][0]["command"]
    assert followed(cli, run)["value_error"] < 5  # TDC stays bounded, but nears 0 very slowly


def test_a_plug_in_that_fails_on_its_own_nan_has_diverged(cli):
    crashing = "return int(self.rng.choice(np.flatnonzero(self.q[obs] >= self.q[obs].max())))"
    source = PLUGIN.replace("return int(self.rng.integers(self.q.shape[1]))", crashing)
    Path("table.py").write_text(source)
    assert "had diverged" in cli("train --agent table.py --set growth=nan").error


@pytest.mark.parametrize(
    ("flags", "kind"),
    [(f"--env {CLIFF} --episodes 10", "never-ends"), ("--env tiger", "hidden-state")],
)
def test_doing_nothing_is_no_success_where_a_random_policy_is_ruinous(cli, flags, kind):
    run = cli(f"train {flags} --json").json
    assert (kinds(run), run["gap_closed"] > 0.9) == ([kind], True)


def test_a_changed_task_is_not_held_to_its_threshold(cli):
    pole = "train --env CartPole-v1 --agent random --episodes 5 --engine gym"
    assert "475 is solved" in cli(f"{pole} --wrapper RecordEpisodeStatistics").out
    for change in "--max-episode-steps 5", "--env-set sutton_barto_reward=true":
        assert cli(f"{pole} {change}").out.endswith("to judge this run by.\n")


def test_a_passive_agent_is_not_blamed_for_its_policy(cli):
    run = cli("train --agent td --policy random --episodes 200 --json").json
    assert (run["gap_closed"], run["diagnosis"]) == (pytest.approx(0, abs=1e-9), [])


def test_without_a_model_it_goes_by_the_returns(cli, nothing_compiles):
    flags = "--env MountainCar-v0 --discretize grid:4 --episodes 2 --eval-episodes 1 --json"
    run = cli(f"train {flags}").json
    assert (kinds(run), run["gap_closed"]) == (["no-reward"], None)
    assert run["diagnosis"][0]["command"] == "rlsuite train --agent auto --env MountainCar-v0"
    assert run["eval_return"] < gym.spec("MountainCar-v0").reward_threshold
