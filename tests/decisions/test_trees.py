"""`simplify`, and a tree's text, picture and file."""

import dataclasses
import enum
import itertools
import runpy
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.evaluation.trees import search
from tests.decisions.conftest import SHOP
from tests.decisions.helpers import dense_model


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(search, "_MOST_MOVES", 150)
    monkeypatch.setattr(search, "_FEWEST_MOVES", 30)


def exported(tree, folder):
    rlsuite.export(tree, folder / "rule.py")
    return runpy.run_path(folder / "rule.py")["predict"]


def test_the_shop_orders_up_to_ten_at_two(shop):
    tree = rlsuite.simplify(rlsuite.solve(shop), shop, depth=2)
    assert (
        tree.rules == "if stock <= 2:\n    action = 10 - stock  # up to 10\nelse:\n    action = 0"
    )
    assert (tree.policy_loss, tree.policy_value) == (0, pytest.approx(-358.015185, abs=1e-5))
    assert rlsuite.predict(tree, [1, 3]).tolist() == [9, 0]
    texts = [each.get_text() for each in tree.plot().axes[0].texts]
    assert {"stock ≤ 2?", "action: up to 10\n(10 - stock)", "action: 0"} < {*texts}


def test_it_keeps_the_limits_and_is_the_best_such_rule(shop):
    best = rlsuite.solve(shop, criterion="average", at_most={"lost": 0.1})
    tree = rlsuite.simplify(best.agent(), shop, depth=1)
    rules = [
        np.where(np.arange(21) <= s, S - np.arange(21), 0)
        for s in range(3, 7)
        for S in range(9, 15)
    ]
    scores = [rlsuite.score(rule, shop, criterion="average") for rule in rules]
    top = max(each.policy_value for each in scores if each.metrics["lost"] <= 0.1)
    assert (tree.policy_value, tree.policy_loss) == pytest.approx((top, best.start_value - top))
    assert not tree.broken


def test_it_says_when_it_misses_a_limit(shop):
    best = rlsuite.solve(shop, criterion="average", at_most={"lost": 0.1, "orders": 0.3})
    assert "does not keep" in str(rlsuite.simplify(best, shop, depth=0))


@pytest.mark.parametrize("seed", range(5))
def test_a_stump_is_the_best_of_all_by_value(seed):
    mdp, _ = dense_model(seed, n_states=8, n_actions=2)
    stumps = itertools.product(range(8), range(2), range(2))
    every = [np.where(np.arange(8) <= cut, yes, no) for cut, yes, no in stumps]
    tree = rlsuite.simplify(rlsuite.solve(mdp), mdp, depth=1)
    assert tree.policy_value == pytest.approx(
        max(rlsuite.score(x, mdp).policy_value for x in every)
    )
    assert rlsuite.score(tree, mdp).policy_loss == tree.policy_loss


@pytest.mark.parametrize("world", ["blackjack", "garnet", "gambler"])
def test_it_beats_a_tree_fitted_to_the_optimal_actions(world):
    fitted = pytest.importorskip("sklearn.tree").DecisionTreeClassifier(max_depth=3, random_state=0)
    mdp = MDP.from_env(rlsuite.make_env(world))
    best = rlsuite.solve(mdp)
    tree = rlsuite.simplify(best, mdp)
    x = np.column_stack([each.values for each in tree.rows.variables])
    theirs = tree.rows.stand_in[
        tree.rows.all, fitted.fit(x[tree.rows.live], best.policy[tree.rows.live]).predict(x)
    ]
    assert tree.depth <= 3
    assert tree.policy_loss < rlsuite.score(theirs, mdp).policy_loss / 2


def test_with_a_horizon_it_may_ask_the_step(tmp_path):
    """A crop pays 3 a step after it is sown, and grain that is eaten pays 1 at once."""

    def step(sown, action, rng):
        return action == "sow", 3 * sown + (action == "eat"), False

    mdp = MDP.from_function(step, False, ["sow", "eat"], 1)
    tree = rlsuite.simplify(rlsuite.solve(mdp, horizon=4), mdp, 1)
    assert tree.rules == "if step <= 2:\n    action = sow\nelse:\n    action = eat"
    assert tree.policy_value == rlsuite.score(tree, mdp).policy_value == 10
    assert [exported(tree, tmp_path)(True, step) for step in (2, 3)] == ["sow", "eat"]


class Sky(enum.Enum):
    SUN, RAIN = "sun", "rain"


class Day(NamedTuple):
    sky: Sky
    warmth: float


@dataclasses.dataclass(frozen=True)
class Trip:
    day: Day
    is_late: bool


@pytest.mark.parametrize("kind", ["tuple", "dataclass"])
def test_variables_have_the_users_names(kind, tmp_path):
    days = [Day(sky, warmth) for sky in Sky for warmth in (0.1, 0.7)]
    states = (
        days if kind == "tuple" else [Trip(day, late) for day in days for late in (False, True)]
    )

    def step(state, action, rng):
        day = getattr(state, "day", state)
        return "home", (action == "walk") == (day.sky is Sky.SUN and day.warmth > 0.5), True

    mdp = MDP.from_function(step, lambda rng: states[rng.integers(len(states))], ["bus", "walk"])
    tree, stem = rlsuite.simplify(rlsuite.solve(mdp), mdp), "day_" * (kind == "dataclass")
    assert (tree.policy_loss, tree.depth) == (0, 2)
    assert f"{stem}sky == 'Sky." in tree.rules
    assert f"{stem}warmth <= 0.4:" in tree.rules
    assert [*map(exported(tree, tmp_path), states)] == [*map(rlsuite.solve(mdp).predict, states)]


def test_only_actions_that_are_amounts_get_formulas():
    small = MDP.from_env(rlsuite.make_env(SHOP, shelf=8))
    assert "up to 8" in rlsuite.simplify(rlsuite.solve(small), small, 1).rules
    codes = MDP.from_arrays([np.eye(6)] * 4, np.eye(4)[[3, 0, 2, 1, 3, 1]], 0.5)
    assert "to" not in rlsuite.simplify(rlsuite.solve(codes), codes, 1).rules


def test_an_illegal_action_is_named_only_if_the_depth_allows_nothing_else(tmp_path):
    def actions(is_broken):
        return ["run", "mend"] if is_broken else ["run"]

    def step(is_broken, action, rng):
        return action == "run", not is_broken, False

    mdp = MDP.from_function(step, False, actions, 0.9)
    short, full = (rlsuite.simplify(rlsuite.solve(mdp), mdp, depth) for depth in (0, 2))
    assert short.rules == "action = mend  # or where that is not allowed, run"
    assert [*map(exported(short, tmp_path), (False, True))] == ["run", "mend"]
    assert (full.depth, full.policy_loss, "allowed" in full.rules) == (1, 0, False)


def test_gymnasiums_blackjack_has_three_variables():
    mdp = MDP.from_env(gym.make("Blackjack-v1"), gamma=1)
    assert "player_sum <= 1" in rlsuite.simplify(rlsuite.solve(mdp), mdp, 1).rules


def test_a_class_and_an_agent(tmp_path):
    env = rlsuite.make_env(SHOP.with_name("parking.py"))
    mdp, agent = MDP.from_env(env, gamma=1), rlsuite.make_agent("q", env, gamma=1)
    tree = rlsuite.simplify(agent, mdp, depth=2)
    assert tree.policy_loss == 0 < rlsuite.score(agent, mdp).policy_loss
    assert "distance <= " in tree.rules
    predict = exported(tree, tmp_path)
    for distance, parks in (1, 1), (9, 0):
        obs = {"free": 1, "distance": distance}
        assert (
            predict(obs)
            == tree.predict(obs)
            == rlsuite.agents.Follower(tree, env).act(obs)
            == parks
        )


@pytest.mark.parametrize("world", ["grid4x3", "gambler"])
def test_the_file_acts_as_the_tree_does(world, tmp_path):
    mdp = MDP.from_env(rlsuite.make_env(world))
    tree, live = rlsuite.simplify(rlsuite.solve(mdp), mdp, 2), np.flatnonzero(mdp.is_live)
    states = [mdp.states[s] for s in live]
    assert [*map(exported(tree, tmp_path), states)] == [*map(tree.predict, states)]


def test_variables_may_be_given_and_their_names_stay_text(tmp_path):
    mdp = MDP.from_arrays([np.eye(4)] * 2, [[1, 0], [0, 1], [1, 0], [0, 1]], 0.5)
    tree = rlsuite.simplify(rlsuite.solve(mdp), mdp, 1, variables={"a\nb $x^$": ["\"'", "odd"] * 2})
    assert tree.policy_loss == 0
    assert [*map(exported(tree, tmp_path), range(4))] == [0, 1, 0, 1]
    assert tree.plot().as_bytes("svg")


@pytest.mark.parametrize(
    ("given", "said"), [({"depth": 9}, "from 0 to 8"), ({"variables": {"x": [1]}}, "21 values")]
)
def test_wrong_arguments_are_refused(shop, given, said):
    with pytest.raises(RlsuiteError, match=said):
        rlsuite.simplify(rlsuite.solve(shop), shop, **given)
