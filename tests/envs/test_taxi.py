"""Taxi's names, against Gymnasium's own `encode`, and its numbers, which policies keep to."""

import csv
import runpy

import gymnasium as gym
import pytest

import rlsuite
from rlsuite import MDP, solve
from rlsuite.models.variables import visible_variables
from tests.helpers import TAXI

ENV = gym.make(TAXI)
WAITING = ENV.unwrapped.encode(4, 3, 3, 1)  # on the passenger, at blue, bound for green
NAME = "row=4, column=3, passenger=blue, destination=green"
PICK_UP = 4


@pytest.fixture(scope="module")
def solution():
    return solve(MDP.from_env(ENV))


def test_states_and_actions_have_names(solution, cli):
    mdp = solution.model
    assert (mdp.name_of_state(WAITING), mdp.name_of_action(PICK_UP)) == (NAME, "pick up")
    assert [*solution.to_frame().loc[WAITING]][:5] == [4, 3, "blue", "green", "pick up"]
    assert [*visible_variables(mdp)] == ["row", "column", "passenger", "destination"]
    assert all(text in cli(f"solve --env {TAXI}").out for text in ("(in taxi, red)", "drop off"))


def test_policies_take_and_give_numbers(solution):
    mdp, actions = solution.model, solution.policy.tolist()
    assert solution.predict(WAITING) == rlsuite.predict(solution, [WAITING])[0] == PICK_UP
    assert solution.predict((4, 3, "blue", "green")) == "pick up"
    for rule in dict(enumerate(actions)), lambda obs: dict(enumerate(actions)).get(obs, 0):
        assert rlsuite.score(rule, mdp).policy_loss == 0
    assert solve(mdp, horizon=0, terminal=lambda obs: obs).values[WAITING] == WAITING


def test_a_trees_file_gives_numbers(solution, tmp_path):
    rlsuite.export(tree := rlsuite.simplify(solution, solution.model, 0), tmp_path / "rule.py")
    assert runpy.run_path(str(tmp_path / "rule.py"))["predict"](0) == tree.predict(0) in range(6)


@pytest.mark.parametrize("world", ["none", "model", "env"])
def test_an_export_has_the_numbers_and_the_names(solution, world, tmp_path):
    env = {"none": None, "model": solution.model, "env": ENV}[world]
    for name in "p.csv", "p.py":
        rlsuite.export(solution, tmp_path / name, env)
    row = [*csv.DictReader((tmp_path / "p.csv").read_text().splitlines())][WAITING]
    assert row == {"obs": str(WAITING), "action": "4", "obs_name": NAME, "action_name": "pick up"}
    predict = runpy.run_path(str(tmp_path / "p.py"))["predict"]
    assert (predict(WAITING), predict(NAME)) == (PICK_UP, "pick up")
