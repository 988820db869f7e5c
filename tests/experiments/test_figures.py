"""The findings of Sutton & Barto's figures 2.2 to 12.3, from their files with fewer seeds."""

import math

import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.evaluation.measures import value_errors
from rlsuite.evaluation.scoring import values_of
from rlsuite.experiments.design import Design
from rlsuite.jit import Struct
from tests.experiments.helpers import ROOT, rows
from tests.experiments.test_gallery import curves, means
from tests.helpers import small_agent, table, trained


def design_of(name):
    return Design.read(ROOT / "configs" / f"{name}.toml")


def test_a_little_exploring_finds_the_best_arm():
    often, seldom, never = means("ten-armed-testbed", "optimal_action", seeds=60, points=2).values()
    assert 70 < often[-1] < 91  # it explores on a tenth of the pulls
    assert often[-1] > seldom[-1] > never[-1]
    assert never[-1] == pytest.approx(100 / 3, abs=13)


def test_weighted_importance_sampling_errs_less_at_first():
    error = means("importance-sampling", "start_error", seeds=30, episodes=1000, points=7)
    assert error["ordinary"][:3].sum() > 3 * error["weighted"][:3].sum()
    assert max(error["ordinary"][-1], error["weighted"][-1]) < 0.02


def test_the_blackjack_state_is_worth_what_the_book_says():
    design = design_of("importance-sampling")
    mdp = MDP.from_env(rlsuite.make_env("blackjack", **design.envs[0].settings))
    policy = np.array(design.settings["policy"])
    assert policy.tolist() == [total < 20 for total, *_ in mdp.states]
    assert mdp.start @ values_of(mdp, policy) == pytest.approx(-0.27726, abs=2e-4)


@pytest.mark.parametrize(
    ("name", "setting", "values"),
    [("n-step-td", "n_steps", [1, 4, 64]), ("lambda-return", "lam", [0, 0.8, 1])],
)
def test_a_return_of_middling_length_does_best(name, setting, values, monkeypatch):
    monkeypatch.setattr(Struct, "_compiles", False)
    (entry,) = design_of(name).agents
    entry = dict(entry) | {"grid": {setting: values, "alpha": [0.05, 0.4, 0.8]}}
    errors = curves(name, "full_value_error", agents=[entry], seeds=6, engine="gym").values()
    short, middling, long = np.reshape([each.mean() for each in errors], (3, 3)).min(axis=1)
    assert middling == pytest.approx(0.27, abs=0.04)
    assert middling < min(short, long) - 0.04


def test_differential_sarsa_keeps_servers_for_those_who_pay_most():
    design, env = design_of("access-control"), rlsuite.make_env("access-control")
    (entry,), mdp = design.agents, MDP.from_env(env)
    agent = trained(entry.name, env, steps=design.steps, **entry.settings).agent
    accepts = np.reshape([agent.predict(s) for s in range(44)], (11, 4))  # by free servers
    assert accepts[1:9, 2:].all()
    assert not accepts[:7, 0].any()
    assert (accepts[1, 1], accepts[6, 1]) == (0, 1)
    assert (np.diff(agent.values.reshape(11, 4)[:7], axis=0) > 0).all()
    assert rlsuite.score(agent, mdp).policy_loss < 0.03


@pytest.mark.usefixtures("plain_python")
def test_on_bairds_counterexample_td_diverges_and_tdc_ends_its_projected_error():
    error = means("baird", "value_error", seeds=2, points=2, engine="gym")
    assert error["TD(0)"][-1] > 100
    assert error["TDC"][-1] == pytest.approx(2, abs=0.2)

    design, env = design_of("baird"), rlsuite.make_env("baird")
    settings = design.settings | design.agents[1].settings
    agent = trained("linear-td", env, steps=1000, engine="gym", **settings).agent
    # The features span every value function, so the Bellman error is its own projection.
    u = env.unwrapped.features @ agent.weights
    assert np.sqrt(np.mean((0.99 * u[6] - u) ** 2)) < 0.1  # from 8.2


@pytest.mark.usefixtures("nothing_compiles")
def test_each_seed_can_have_a_world_of_its_own():
    given = {"seeds": 3, "episodes": 50, "points": 1, "plots": [], "workers": 1}
    agents, bandit = ["random"], {"name": "bandit", "settings": {"arms": 1, "reward_std": 0}}
    result = rlsuite.compare(agents, [bandit], fresh_worlds=True, **given)
    paid = [MDP.from_env(rlsuite.make_env("bandit", arms=1, seed=k)).reward[0] for k in range(3)]
    assert [float(row["return"]) for row in rows(result.out / "results.csv")] == pytest.approx(paid)
    assert (result.summary[0]["optimal_action"], len(set(paid))) == (100, 3)
    with pytest.raises(RlsuiteError, match="remove the world's own"):
        rlsuite.compare(agents, ["bandit"], fresh_worlds=True, env_settings={"seed": 1})
    with pytest.raises(RlsuiteError, match="unknown setting 'seed'"):
        rlsuite.compare(agents, ["cliff"], fresh_worlds=True)


@pytest.mark.usefixtures("nothing_compiles")
def test_actions_that_tie_are_all_optimal():
    agent = {"name": "q", "settings": {"exploration": "optimistic"}}
    bandit = {"name": "bandit", "settings": {"means": [0.3, 0.1 + 0.2, 0, -1]}}
    given = {"seeds": 1, "episodes": 1200, "points": 1, "plots": [], "workers": 1}
    result = rlsuite.compare([agent], [bandit], settings={"n_e": 300}, **given)
    assert result.summary[0]["optimal_action"] == 50  # it tries each arm 300 times


def test_the_three_value_errors():
    mdp = table([(0, 0, 1, 1, 1), (1, 0, 2, 1, 2), (2, 0, 3, 1, 4, True)])  # worth 7, 6 and 4
    agent = small_agent("td", 4, 1, gamma=1)
    agent.u[:2], agent.state_visits[:2] = [4, 5], 1
    assert list(value_errors(agent, mdp).values()) == pytest.approx(
        [math.sqrt((9 + 1) / 2), math.sqrt((9 + 1 + 16) / 3), 9]
    )


def test_a_terminal_state_that_forbids_an_action_is_no_part_of_the_full_error():
    mdp = table([(0, 0, 1, 1, 3), (0, 1, 1, 1, 0), (1, 0, 1, 1, 0, True)])  # worth 3, and over
    agent = small_agent("q", 2, 2, gamma=1)
    agent.state_visits[0] = 1
    assert value_errors(agent, mdp)["full_value_error"] == 3


@pytest.mark.parametrize(
    ("episodes", "points", "stops"),
    [(1000, 4, [1, 10, 100, 1000]), (3, 50, [1, 2, 3]), (9, 1, [9])],
)
def test_points_can_be_spaced_by_logarithms(episodes, points, stops):
    given = {"agents": "q", "envs": "bandit", "episodes": episodes, "points": points}
    assert Design.of("test", given | {"spacing": "log"}).stops == stops
