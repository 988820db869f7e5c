"""Terminal values, policies that depend on the step, and the distribution of the return."""

import csv
import itertools
import runpy

import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.evaluation import risk
from tests.decisions.helpers import play
from tests.helpers import random_mdp, table

# Action 1 pays the state's number and stays, and action 0 moves up.
LADDER = MDP.from_function(
    lambda s, a, rng: (s if a else min(s + 1, 2), a * s, False), 0, [0, 1], 1
)


def rule_of_thumb(stock):
    return 12 - stock if stock <= 3 else 0


def test_the_shop(shop):
    year = shop.with_gamma(1)
    assert rlsuite.solve(year, horizon=12).start_value == pytest.approx(-212.759281, abs=1e-5)
    best = rlsuite.solve(year, horizon=12, terminal=lambda stock: 2 * stock)
    assert best.start_value == pytest.approx(-209.977405, abs=1e-5)
    assert rlsuite.score(best.agent(), year).policy_value == pytest.approx(-209.977405, abs=1e-5)
    assert rlsuite.score(rule_of_thumb, shop).policy_value == pytest.approx(-364.307232, abs=1e-5)
    found = rlsuite.score(rule_of_thumb, year, horizon=12)
    figures = found.policy_value, found.quantile(0.05), found.cvar(0.05), found.returns.error_bound
    assert figures == pytest.approx((-224.326489, -264, -276.785458, 0), abs=1e-5)


@pytest.mark.parametrize("terminal", [lambda s: 40 * (s == 2), {2: 40}, [0, 0, 40]])
def test_terminal_values_in_any_form_are_discounted(terminal):
    best = rlsuite.solve(LADDER.with_gamma(0.5), horizon=2, terminal=terminal)
    assert (best.start_value, best.value(1, step=1)) == (10, 20)
    assert rlsuite.score(best, LADDER.with_gamma(0.5)).quantile(0.5) == 10


def test_an_absorbing_state_has_a_terminal_value_but_an_ended_episode_has_none():
    rows = [(0, 0, 1, 0.5, 1), (0, 0, 2, 0.5, 1, True), (1, 0, 1, 1, 0)]
    mdp = MDP.from_env(rlsuite.MDPEnv(table(rows)))
    assert rlsuite.solve(mdp, horizon=3, terminal=10).start_value == 6


def test_a_hidden_state_has_terminal_values():
    tiger = rlsuite.POMDP.from_env(rlsuite.make_env("tiger")).with_gamma(1)
    best = rlsuite.solve(tiger, horizon=2, terminal=[4, 6])
    assert (best.start_value, rlsuite.score(best, tiger).policy_value) == pytest.approx((3, 3))


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"terminal": 1}, "give one, as in horizon=12"),
        ({"horizon": 1, "terminal": [1, 2]}, "3 finite numbers"),
        ({"horizon": 1, "terminal": lambda s: 1 / s}, "terminal failed on 0: ZeroDiv"),
        ({"horizon": 1, "terminal": {7: 1}}, "no state 7"),
    ],
)
def test_wrong_terminal_values_are_refused(given, said):
    with pytest.raises(RlsuiteError, match=said):
        rlsuite.solve(LADDER, **given)


PLAN = np.array([[0, 0, 0], [1, 1, 1], [0, 0, 0], [1, 1, 1]])
BY_STEP = [
    lambda s, step: step % 2,
    lambda t, s: t % 2,
    lambda s, scale=1, t=0: scale * t % 2,
    [lambda s: 0, {0: 1, 1: 1, 2: 1}, np.zeros(3), lambda s: 1],
    PLAN,
    np.eye(2)[PLAN],
]


@pytest.mark.parametrize("policy", BY_STEP)
def test_a_policy_may_depend_on_the_step(policy, tmp_path):
    found = rlsuite.score(policy, LADDER, horizon=4)
    assert (found.policy_value, found.optimal_value, *found.occupancy) == (3, 4, 1, 2, 1)
    rlsuite.export(policy, tmp_path / "p.csv", LADDER, horizon=4)
    rows = csv.DictReader((tmp_path / "p.csv").read_text().splitlines())
    assert [(int(row["step"]), int(row["action"])) for row in rows] == [
        (t, t % 2) for t in range(4) for _ in range(3)
    ]
    rlsuite.export(policy, tmp_path / "p.py", LADDER, horizon=4)
    predict = runpy.run_path(tmp_path / "p.py")["predict"]
    assert [predict(s) for s in (0, 1, 1, 2, 2)] == [0, 1, 0, 1, 1]


def test_such_a_policy_is_followed_in_an_environment():
    env = rlsuite.MDPEnv(LADDER)
    agent = rlsuite.agents.Follower(np.eye(2)[PLAN], env)
    history = rlsuite.train(agent, env, episodes=2, max_episode_steps=4)
    assert [*history.returns] == [3, 3]


def test_a_horizon_overrides_what_a_policy_was_solved_for():
    best = rlsuite.solve(LADDER, horizon=4)
    assert rlsuite.score(best.predict, LADDER, horizon=4).policy_value == 4
    assert rlsuite.score(best, LADDER, horizon=3).policy_value == 2
    assert (
        rlsuite.score(rlsuite.solve(LADDER, criterion="average"), LADDER, horizon=3).policy_value
        == 2
    )
    with pytest.raises(RlsuiteError, match="needs a horizon"):
        rlsuite.score(BY_STEP[0], LADDER.with_gamma(0.5))


def test_quantiles_by_hand():
    coin = table([(0, 0, 0, 0.5, 0.1), (0, 0, 0, 0.25, 0.2), (0, 0, 0, 0.25, 0.3, True)])
    found = rlsuite.score([0], coin, horizon=2)
    assert found.returns.values == pytest.approx([0.2, 0.3, 0.4, 0.5])
    assert found.returns.probabilities == pytest.approx([4 / 16, 8 / 16, 3 / 16, 1 / 16])
    assert [*map(found.quantile, (0.25, 0.26, 1))] == pytest.approx([0.2, 0.3, 0.5])
    assert [*map(found.cvar, (0.1, 0.5, 1))] == pytest.approx([0.2, 0.25, found.policy_value])


@pytest.mark.parametrize("seed", range(10))
def test_quantiles_agree_with_sampling(seed):
    rng, mdp = np.random.default_rng(seed), random_mdp(seed, gamma=[1.0, 0.9][seed % 2])
    policy = mdp.legal / mdp.legal.sum(axis=1, keepdims=True)
    found, played = (
        rlsuite.score(policy, mdp, horizon=5),
        play(mdp, policy, 5, 10_000, rng)["reward"],
    )
    for level in 0.1, 0.5, 0.9:
        q = found.quantile(level)
        assert np.mean(played < q - 1e-9) - 0.02 < level < np.mean(played <= q + 1e-9) + 0.02
        worst, error = np.sort(played)[: int(10_000 * level)], np.maximum(q - played, 0).std() / 100
        assert found.cvar(level) == pytest.approx(worst.mean(), abs=4.5 * error / level + 1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_the_bound_holds_where_returns_are_rounded(seed, monkeypatch):
    rewards = np.random.default_rng(seed).normal(size=4)
    mdp = table([(0, 0, 0, 0.25, reward) for reward in rewards], gamma=0.9)
    every = np.sort(np.array([*itertools.product(rewards, repeat=6)]) @ 0.9 ** np.arange(6))
    monkeypatch.setattr(risk, "_MOST_CELLS", 16 * 200)
    found = rlsuite.score([0], mdp, horizon=6)
    assert 0 < (bound := found.returns.error_bound) < np.ptp(every) / 30
    for count in 1, 200, 2048, 4096:
        assert abs(found.quantile(count / 4096) - every[count - 1]) <= bound
        assert abs(found.cvar(count / 4096) - every[:count].mean()) <= bound


def test_very_many_rewards_are_rounded_too():
    rewards = np.random.default_rng(0).normal(size=200_000)
    mdp = MDP.from_outcomes(1, 1, state=0, action=0, next_state=0, probability=5e-6, reward=rewards)
    found = rlsuite.score([0], mdp, horizon=1)
    assert (
        abs(found.cvar(0.05) - np.sort(rewards)[:10_000].mean()) <= found.returns.error_bound < 0.01
    )


def test_what_has_no_distribution_is_refused():
    noisy = table([(0, 0, 0, 1, 1)], 0.5, reward_std=1.0)
    for found, level, said in (
        (rlsuite.score([0], noisy), 0.5, "needs a horizon"),
        (rlsuite.score([0], noisy, horizon=2), 0.5, "noisy"),
        (rlsuite.score([0] * 3, LADDER, horizon=2), 5, "as 0.05 is"),
    ):
        with pytest.raises(RlsuiteError, match=said):
            found.quantile(level)


def test_the_plot_shows_the_probabilities_and_marks_the_worst():
    coin = table([(0, 0, 0, 0.5, 0), (0, 0, 0, 0.5, 2)])
    (axes,) = rlsuite.score([0], coin, horizon=2).plot(0.5).axes
    assert [bar.get_center()[0] for bar in axes.patches] == pytest.approx([0, 2, 4])
    assert [bar.get_height() for bar in axes.patches] == [0.25, 0.5, 0.25]
    assert [line.get_xdata()[0] for line in axes.lines] == [2, 2, 1]
