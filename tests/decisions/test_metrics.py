"""Metrics from a function, a class and a table, and their exact expectations."""

import itertools
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete

import rlsuite
from rlsuite import MDP, RlsuiteError
from tests.decisions.helpers import dense_model, play
from tests.helpers import random_mdp, table


def test_the_shop(shop):
    best = rlsuite.solve(shop)
    assert best.start_value == pytest.approx(-358.015185, abs=1e-5)
    assert best.metrics == pytest.approx({"lost": 5.519883, "orders": 8.348140}, abs=1e-5)
    assert rlsuite.score(best, shop).metrics == pytest.approx(best.metrics)
    steady = rlsuite.score(rlsuite.solve(shop, criterion="average"), shop)
    assert (steady.policy_value, steady.metrics["lost"]) == pytest.approx(
        (-17.311469, 0.261129), abs=1e-5
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("gamma", "horizon"), [(0.7, None), (1.0, 5)])
def test_expectations_agree_with_sampling(seed, gamma, horizon):
    rng, mdp = np.random.default_rng(seed), random_mdp(seed, gamma)
    mdp = mdp.with_metrics({"wear": rng.normal(size=mdp.legal.shape), "steps": np.ones(6)})
    policy = rng.random(mdp.legal.shape) * mdp.legal
    policy /= policy.sum(axis=1, keepdims=True)
    found, played = (
        rlsuite.score(policy, mdp, horizon=horizon),
        play(mdp, policy, horizon or 30, 4000, rng),
    )
    for name, exact in found.metrics.items():
        assert exact == pytest.approx(played[name].mean(), abs=4.5 * played[name].std() / 63 + 1e-4)
    assert found.occupancy.sum() == pytest.approx(found.metrics["steps"])


@pytest.mark.parametrize("n_states", [5, 120])
def test_occupancy_agrees_with_dense_algebra(n_states):
    mdp, P = dense_model(0, n_states=n_states)
    chain, policy = P[:, 1], np.ones(n_states, int)
    discounted = np.linalg.solve(np.eye(n_states) - 0.9 * chain.T, mdp.start)
    assert rlsuite.score(policy, mdp).occupancy == pytest.approx(discounted)
    stationary = mdp.start @ np.linalg.matrix_power(chain, 512)
    assert rlsuite.score(policy, mdp, criterion="average").occupancy == pytest.approx(stationary)


def test_the_long_run_weighs_each_class_and_restarts():
    fork = table(
        [(0, 0, 1, 0.25, 0), (0, 0, 2, 0.75, 0), (1, 0, 1, 1, 1), (2, 0, 3, 1, 0), (3, 0, 2, 1, 0)]
    )
    assert rlsuite.score([0] * 4, fork, criterion="average").occupancy == pytest.approx(
        [0, 0.25, 0.375, 0.375]
    )
    episodes = table([(0, 0, 1, 1, 0), (1, 0, 1, 0.5, 0), (1, 0, 0, 0.5, 1, True)])
    assert rlsuite.score([0, 0], episodes, criterion="average").occupancy == pytest.approx(
        [1 / 3, 2 / 3]
    )


def test_without_a_discount_only_what_recurs_is_infinite():
    trap = table([(0, 0, 0, 0.5, 1), (0, 0, 1, 0.5, 1), (1, 0, 1, 1, 0)])
    found = rlsuite.score([0, 0], trap.with_metrics({"tries": [1, 0], "waits": [0, 1]}))
    assert found.metrics == {"tries": pytest.approx(2), "waits": np.inf}


def test_without_a_discount_the_occupancy_adds_up_to_an_episode():
    cliff = MDP.from_env(rlsuite.make_env("cliff"))
    assert rlsuite.score(rlsuite.solve(cliff), cliff).occupancy.sum() == pytest.approx(13)


def test_a_metric_keeps_an_absorbing_state_from_ending_the_episode():
    def step(works, action, rng):
        return False, float(works), False, {} if works else {"down": 1}

    mdp = MDP.from_env(rlsuite.MDPEnv(MDP.from_function(step, True, [0], 0.5)))
    assert rlsuite.solve(mdp).metrics == pytest.approx({"down": 1})


def test_a_policy_with_a_memory_has_them_too():
    tiger = rlsuite.POMDP.from_env(rlsuite.make_env("tiger"))
    listens = np.array([[a == "listen" for a in tiger.actions]] * tiger.n_states)
    counted = rlsuite.POMDP(tiger.mdp.with_metrics({"listens": listens}))
    found = rlsuite.score(rlsuite.solve(counted.with_gamma(1), horizon=2), counted.with_gamma(1))
    assert (found.policy_value, found.metrics["listens"], found.occupancy.sum()) == pytest.approx(
        (-2, 2, 2)
    )


@pytest.mark.parametrize(
    ("metrics", "said"),
    [
        (lambda rng: {"event": "sale"}, "metric 'event' is 'sale'"),
        (lambda rng: {"x": np.nan}, "finite number"),
        (lambda rng: {"x": rng.normal()}, "continuous draw"),
        (lambda rng, count=itertools.count(): {"calls": next(count)}, "running total"),  # noqa: B008
    ],
)
def test_a_wrong_metric_is_named(metrics, said):
    with pytest.raises(RlsuiteError, match=said):
        MDP.from_function(lambda s, a, rng: (0, 1, False, metrics(rng)), 0, [0])


class Stall(gym.Env):
    """It stocks 0 or 1, and 0, 1 or 2 customers come."""

    observation_space, action_space = Discrete(2), Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.sold, self.takings, self.day, self.was_busy = 0, 0, 0, False
        return 0, {}

    def step(self, action):
        wanted, was_busy = self.np_random.integers(3), self.was_busy
        self.sold, self.day, self.was_busy = min(wanted, action), self.day + 1, bool(wanted == 2)
        self.takings += self.sold
        info = {"lost": wanted - self.sold, "takings": self.takings, "mood": "fine"}
        info |= {
            "clock": time.perf_counter(),
            "was_busy": was_busy,
            "late": 1 if self.day > 3 else 0,
        }
        info |= {"rush": True} if wanted == 2 else {}
        return int(self.sold), float(self.sold), False, False, info


@pytest.mark.parametrize("ignore", [None, ["takings"]])
def test_only_info_that_follows_from_the_step_is_a_metric(ignore):
    mdp = MDP.from_env(Stall(), ignore=ignore)
    assert (mdp.n_states, [*mdp.metrics]) == (2, ["lost", "rush"])
    assert rlsuite.score([1, 1], mdp, criterion="average").metrics == pytest.approx(
        {"lost": 1 / 3, "rush": 1 / 3}
    )
    assert rlsuite.score([0, 0], mdp, criterion="average").metrics["lost"] == pytest.approx(1)


def test_a_wrapper_of_rewards_keeps_the_metrics():
    def step(s, a, rng):
        return 1 - s, 5 * s, False, {"ups": 1 - s}

    env = rlsuite.MDPEnv(MDP.from_function(step, 0, [0, 1], 0.5))
    best = rlsuite.solve(MDP.from_env(gym.wrappers.ClipReward(env, 0, 1)))
    assert (best.start_value, best.metrics["ups"]) == pytest.approx((2 / 3, 4 / 3))


def test_a_run_keeps_the_metrics_of_its_class(cli):
    cli(f"solve --env {__name__}:Stall --gamma 0.5 --out run")
    assert cli("eval run --episodes 1 --json").json["metrics"] == pytest.approx(
        {"lost": 2 / 3, "rush": 2 / 3}
    )


SHEET = """# gamma = 0,5
state;action;next_state;probability;reward;Lost sales;late;colour
a;go;a;0,25;1;2,5;yes;red
a;go;a;0,75;1;;no;blue
"""


@pytest.mark.filterwarnings("default:t.csv")
@pytest.mark.parametrize(
    "asked", ["lost_sales,LATE", "Lost sales (kg),late", '["Lost sales", "late"]']
)
def test_a_tables_columns_are_metrics_on_request(cli, asked):
    Path("t.csv").write_text(SHEET)
    assert cli("solve --env t.csv --json").json["metrics"] == {}
    result = cli("solve --env t.csv --json --env-set", f"metrics={asked}")
    assert result.json["metrics"] == pytest.approx({"Lost sales": 1.25, "late": 0.5})
    assert "the column 'colour' is not read" in result.err


@pytest.mark.filterwarnings("default:t.csv")
def test_a_column_that_is_no_metric_is_refused(cli):
    Path("t.csv").write_text(SHEET)
    assert "did you mean 'late'" in cli("solve --env t.csv --env-set metrics=lat").error
    assert "t.csv, line 3: colour is 'red'" in cli("solve --env t.csv --env-set metrics=colour").err


def test_an_exported_table_has_the_same_metrics(cli, shop_file):
    cli("export --env shop.py --env-set shelf=12 --out shop.csv")
    found = cli("solve --env shop.csv --json").json["metrics"]
    assert found == pytest.approx({"lost": 5.519883, "orders": 8.348140}, abs=1e-5)
