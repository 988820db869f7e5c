"""What `compare` and `train` say, so that nobody draws the wrong conclusion."""

import json
import math
from pathlib import Path

import pytest

import rlsuite
from rlsuite.agents.registry import agent_class
from rlsuite.errors import nearest
from rlsuite.experiments.episodes import expected_episode
from tests.helpers import TAXI

SMALL = {"seeds": 3, "episodes": 20, "points": 1, "plots": []}
pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.mark.usefixtures("nothing_compiles")
def test_settings_that_differ_are_named_unless_the_labels_show_them():
    text = str(rlsuite.compare(["q", "sarsa"], "grid4x3", **SMALL))
    q, sarsa = (agent_class(name).Settings() for name in ("q", "sarsa"))
    assert f"epsilon is {q.epsilon} for q, {sarsa.epsilon} for sarsa" in text
    assert ("alpha is" in text) == (q.alpha != sarsa.alpha)
    assert "gamma is" not in text
    shared = {"alpha": 0.5, "epsilon": 0.1}
    alike = rlsuite.compare(["q", "sarsa"], "grid4x3", settings=shared, **SMALL)
    swept = rlsuite.compare({"name": "q", "grid": {"alpha": [0.1, 0.5]}}, "grid4x3", **SMALL)
    assert "Settings differ" not in f"{alike}{swept}"


@pytest.mark.parametrize(
    ("more", "measure"),
    [
        ({}, "policy_return"),
        ({"rank_by": "regret"}, "policy_return"),
        ({"eval_episodes": 2}, "eval_return"),
    ],
)
def test_losses_at_different_discounts_are_not_ranked(more, measure):
    agents = {"name": "q", "grid": {"gamma": [0.1, 0.9]}}
    result = rlsuite.compare(agents, "choice.csv", **SMALL | more)
    assert {row["measure"] for row in result.summary} == {measure}
    assert "cannot be ranked" in str(result)


def test_policies_with_a_memory_are_played_to_rank_their_discounts(nothing_compiles):
    agents = {"name": "q", "settings": {"memory": 1}, "grid": {"gamma": [0.1, 0.9]}}
    result = rlsuite.compare(agents, "choice.csv", **SMALL | {"seeds": 1})
    assert [(row["measure"], row["score"]) for row in result.summary] == [("eval_return", 1)] * 2


def test_stored_runs_without_the_policys_return_still_open():
    agents = {"name": "q", "grid": {"gamma": [0.1, 0.9]}}
    out = rlsuite.compare(agents, "choice.csv", target_loss=0, **SMALL).out
    for file in out.glob("runs/*.json"):
        record = json.loads(file.read_text())
        file.write_text(
            json.dumps({key: record[key] for key in ("format", "curves", "seconds", "versions")})
        )
    again = rlsuite.compare(agents, "choice.csv", target_loss=0, **SMALL)
    assert (again.out, again.summary[0]["measure"], again.summary[0]["reached"]) == (
        out,
        "return",
        3,
    )
    assert "only the return of training" in str(again)


# Each step costs 1, and then wins 10 with probability 1/4, loses with 1/4, or goes on.
COIN = """state,action,next_state,probability,reward,terminated
0,0,0,0.5,-1,false
0,0,1,0.25,9,true
0,0,2,0.25,-1,true
"""


def test_planners_and_learners_get_the_same_return_and_success_rate():
    Path("coin.csv").write_text(COIN)
    given = SMALL | {"max_episode_steps": 2, "rank_by": "success_rate"}
    result = rlsuite.compare(["q", {"name": "pi", "settings": {"gamma": 0.1}}], "coin.csv", **given)
    for row in result.summary:  # one step is sure, and the second comes half the time
        assert (row["policy_return"], row["success_rate"]) == pytest.approx((1.5 * 1.5, 1.5 / 4))
    assert str(result).count("37.5%") == 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cliff", (-13, 13, 1)),  # no ending pays, so it is enough to get there
        ("gambler", (0.4, 1, 0.4)),  # all in from 50
        (TAXI, (7.93, 21 - 7.93, 1)),  # too many states for a dense matrix
        ("baird", (0, 200, math.nan)),
    ],
)
def test_an_optimal_episode(name, expected):
    mdp = rlsuite.MDP.from_env(rlsuite.make_env(name))
    found = expected_episode(mdp, rlsuite.solve(mdp).policy, 200)
    assert found == pytest.approx(expected, nan_ok=True)


class Slow:
    """Takes the action that pays nothing, until it has seen `needs` steps."""

    def __init__(self, observations, actions, seed, needs=5):
        self.needs = needs

    def predict(self, obs, mask=None):
        return int(self.needs > 0)

    act = predict

    def observe(self, *step, next_mask=None):
        self.needs -= 1


def test_the_steps_to_reach_a_loss():
    agents = [{"name": Slow, "grid": {"needs": [5, 99]}}, "pi"]
    result = rlsuite.compare(agents, "choice.csv", target_loss=0.5, **SMALL | {"points": 20})
    soon, never, planner = result.summary
    assert (soon["reached"], soon["steps_to_target"]) == (3, 5)
    assert 0 < soon["seconds_to_target"] < soon["seconds"]
    assert (never["reached"], never["steps_to_target"]) == (0, math.inf)
    assert planner["seconds_to_target"] == planner["seconds"]
    with pytest.raises(rlsuite.RlsuiteError, match="needs a known model"):
        rlsuite.compare("random", "CartPole-v1", target_loss=1)


def test_a_planner_at_another_discount_leaves_the_ranking_alone():
    agents = ["q", {"name": "pi", "settings": {"gamma": 0.5}}]
    assert rlsuite.compare(agents, "choice.csv", **SMALL).summary[0]["measure"] == "policy_loss"


def test_a_clean_sweep_on_three_seeds_asks_for_more():
    result = rlsuite.compare(["random", "q"], "cliff", rank_by="total_return", **SMALL)
    assert (result.pairs[0]["probability"], result.pairs[0]["separated"]) == (1, False)
    assert "q did better than random in every pair of runs" in str(result)
    assert "do not separate" not in str(result)


def test_the_number_of_evaluation_episodes(cli):
    # One episode of FrozenLake pays 0 or 1, so the mean of seven is a number of sevenths.
    flags = "--env FrozenLake-v1 --episodes 3000 --points 1 --seeds 1 --eval-episodes 7 --json"
    (row,) = cli(f"compare --agents q {flags}").json["summary"]
    assert row["measure"] == "policy_loss"
    assert round(7 * row["eval_return"], 9) in range(1, 8)


def test_cells_go_to_tabular_agents_on_continuous_observations_only(cli):
    both = "--env CartPole-v1 --env grid4x3 --steps 1500 --points 1 --seeds 1 --eval-episodes 1"
    found = cli(f"compare --agents q --discretize grid:2 {both} --json").json
    assert [row["measure"] for row in found["summary"]] == ["eval_return", "policy_loss"]
    assert "there are none here" in cli("compare --agents q --discretize grid:2").error
    assert "add --discretize" in cli("compare --agents pi --env CartPole-v1").error


COUNTING = """
import gymnasium

class Counting(gymnasium.RewardWrapper):
    steps = 0

    def reward(self, reward):
        self.steps += 1
        return max(reward, -50) * (self.steps < 10**9)
"""


def test_train_tries_the_greedy_policy_where_there_is_no_model(cli):
    # The wrapper carries a count from one episode to the next, which hides the model.
    # Exploring costs falls, and the greedy policy takes 13 steps.
    Path("counting.py").write_text(COUNTING)
    command = "train --env cliff --wrapper counting:Counting --episodes 300 --json"
    found = cli(command).json
    assert (found["policy_loss"], found["eval_return"]) == (None, -13)
    assert found["mean_return"] < -20
    assert cli(f"{command} --eval-episodes 0").json["eval_return"] is None


def test_an_unknown_setting_points_to_the_agents_that_have_it(cli):
    error = cli("train --agent q --set planning_steps=5").error
    assert "belongs to" in error and "dyna-q" in error
    assert "did you mean" not in cli("train --agent q --set beta2=0.5").error


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("eps", "epsilon"), ("aplha", "alpha"), ("beta", None), ("lambda", None), ("decay", None)],
)
def test_a_hint_is_given_only_for_what_is_close(typed, meant):
    assert nearest(typed, ["gamma", "alpha", "epsilon", "levels", "temperature"]) == meant


def test_ranking_by_the_return_of_the_policy_measures_it_though_there_is_a_model():
    given = {"seeds": 1, "episodes": 2, "points": 1, "plots": [], "rank_by": "eval_return"}
    (row,) = rlsuite.compare("scripted.py", "choice.csv", **given).summary
    assert (row["measure"], row["score"], row["policy_loss"]) == ("eval_return", 1, 0)
