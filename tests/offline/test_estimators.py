"""`estimate_value`, against hand arithmetic and exact values."""

import math

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import estimate_value
from tests.helpers import random_mdp, table

TINY = {
    "episode": [0, 0, 1, 2, 2],
    "s": [0, 1, 0, 0, 1],
    "a": [0, 0, 1, 0, 1],
    "r": [1, 2, 3, 3, 6],
    "sp": [1, 1, 0, 1, 1],
    "done": [0, 1, 1, 0, 1],
    "propensity": [0.5, 0.25, 0.5, 0.5, 0.75],
}
POLICY = [[0.75, 0.25], [0.5, 0.5]]


def test_each_method_by_hand():
    found = {m: estimate_value(POLICY, TINY, gamma=0.5, method=m) for m in ("is", "fqe", "dr")}
    # The episodes weigh 1.5, 0.5 and 1.5 at the first step, and 3, 0.5 and 1 at the second.
    assert found["is"].value == pytest.approx(7.5 / 3.5 + 0.5 * 12 / 4.5)
    assert found["is"].effective_sample_size == pytest.approx(4.5**2 / 10.25)
    # V(1) = 4, so Q(0,·) = (2 + 2, 3). The two errors, ∓1, have equal weights.
    assert found["fqe"].value == found["dr"].value == pytest.approx(3.75)
    assert found["dr"].logged_value == pytest.approx((2 + 3 + 6) / 3)
    uneven = TINY | {"propensity": [0.25, 0.25, 0.5, 0.5, 0.75]}
    assert estimate_value(POLICY, uneven, gamma=0.5, method="dr").value == pytest.approx(3.75 - 0.3)
    assert (found["dr"].low, found["dr"].high) == (-math.inf, math.inf)
    assert "at least 10 episodes" in found["dr"].notes[-1]


def test_propensities_are_estimated_if_need_be_and_that_is_said():
    log = {key: column for key, column in TINY.items() if key != "propensity"}
    found = estimate_value(POLICY, log, gamma=0, method="is")
    assert found.value == pytest.approx(0.75 * 2 + 0.25 * 3)
    assert "no propensity column" in found.notes[0]


@pytest.mark.parametrize("method", ["fqe", "dr", "is"])
def test_the_interval_holds_the_exact_value(method, grid):
    mdp = rlsuite.MDP.from_env(grid)
    best = rlsuite.solve(mdp).policy
    data = rlsuite.collect(grid, best, episodes=400, epsilon=0.4, seed=1)
    found = estimate_value(best, data, method=method, env=grid)
    assert found.low < 0.705308 < found.high < found.low + (0.1 if method == "fqe" else 0.7)
    assert found.value == pytest.approx(0.705308, abs=0.1)
    logged = rlsuite.score(0.6 * np.eye(4)[best] + 0.1, mdp, greedy=False).policy_value
    assert found.logged_value == pytest.approx(logged, abs=0.1)


def test_a_large_model_and_a_task_that_never_ends():
    mdp = random_mdp(0, gamma=0.8, n_states=120, n_actions=2, masks=False)
    policy = np.full((120, 2), 0.5)
    found = estimate_value(policy, rlsuite.collect(rlsuite.MDPEnv(mdp), steps=8000), gamma=0.8)
    assert found.low < rlsuite.score(policy, mdp, greedy=False).policy_value < found.high < math.inf

    rows = [(s, a, t, 0.5, s + a * t) for s in (0, 1) for a in (0, 1) for t in (0, 1)]
    data = rlsuite.collect(rlsuite.MDPEnv(table(rows, 0.5)), steps=2000)
    found = estimate_value(rlsuite.fit(data, gamma=0.5), data)
    assert data.episodes == 1 and found.low < 1.5 < found.high < found.low + 1
    assert "whole episodes" in estimate_value(rlsuite.fit(data), data, method="dr").notes[-1]


def forked(rare):
    """The start leads to state 1 or, `rare` times in 100, to state 2, where 1 is never tried."""
    middle = np.repeat([2, 1], [rare, 100 - rare])
    s, a = np.column_stack([0 * middle, middle]).ravel(), np.column_stack([0 * middle, 2 - middle])
    return {"s": s, "a": a.ravel(), "r": 10 * (s == 1), "sp": np.repeat(middle, 2), "done": s > 0}


def test_the_interval_widens_as_the_policy_leaves_the_log_until_the_log_cannot_tell():
    within, partly = (estimate_value([0, 1, a], forked(10), gamma=1) for a in (0, 1))
    assert (within.unsupported, partly.unsupported) == (0, pytest.approx(0.1))
    assert within.high < 10 == pytest.approx(partly.high, abs=0.05)
    for method in "fqe", "dr", "is":
        found = estimate_value([0, 1, 1], forked(40), gamma=1, method=method)
        assert math.isnan(found.value) and (found.low, found.high) == (-math.inf, math.inf)
        assert found.notes[-1].startswith("The log cannot tell: with probability 40%")


@pytest.mark.parametrize("method", ["fqe", "dr", "is"])
def test_the_interval_allows_for_an_event_that_the_log_never_saw(method):
    zeros = np.zeros(40, int)
    wins = {"s": zeros, "a": zeros, "r": zeros + 1, "sp": zeros, "done": zeros == 0}
    found = estimate_value([0], wins, method=method)
    # By Clopper and Pearson, 40 wins leave this probability of a loss, which would cost 2.
    assert (1 - found.low, found.high) == pytest.approx((2 * (1 - 0.025 ** (1 / 40)), 1), rel=0.2)

    # No member leaves in 400 months, as in 1 log of 7 where they do with probability 0.005.
    stays = {key: np.repeat(column, 10) for key, column in wins.items()}
    stays |= {"done": np.zeros(400), "episode": np.arange(400) // 10}
    found = estimate_value([0], stays, gamma=0.9, method=method)
    assert 5 < found.low < 1 / (1 - 0.9 * 0.995) < found.high <= 10 + 1e-9


def test_the_steps_that_an_agent_learned_from_give_no_interval():
    log = forked(10)
    found = estimate_value(rlsuite.fit(log, gamma=1, holdout=0), log)
    assert (found.low, found.value, found.high) == (-math.inf, pytest.approx(9), math.inf)
    assert "learned from these very steps" in found.notes[-1]


def test_a_loop_with_no_discount_and_too_few_like_episodes_cannot_be_told(grid):
    data = rlsuite.collect(grid, episodes=30)
    left = grid.unwrapped.mdp.actions.index("left")
    assert estimate_value([left] * 11, data, gamma=1).unsupported == pytest.approx(1)
    best = rlsuite.solve(grid.unwrapped.mdp).policy
    assert "effective number is" in estimate_value(best, data, gamma=1, method="dr").notes[-1]


def test_a_function_speaks_in_names_and_a_second_log_may_number_them_otherwise():
    first = {"s": ["low", "low", "high", "high"], "a": ["stay", "move"] * 2, "r": [1, 0, 4, 0]}
    first["sp"] = ["low", "high", "high", "low"]
    second = {key: column[2:] + column[:2] for key, column in first.items()}
    assert estimate_value(lambda s: "stay", first, gamma=0.5).value == pytest.approx(2)
    assert estimate_value(rlsuite.fit(first, gamma=0.5), second).value == pytest.approx(8)
    from_one = {"s": [1, 1, 2, 2], "a": [1, 2, 1, 2], "r": [1, 0, 4, 0], "sp": [1, 2, 2, 1]}
    for policy in [2, 1], [[0, 1], [1, 0]]:
        assert estimate_value(policy, from_one, gamma=0.5).value == pytest.approx(4)


def test_continuous_states_are_corrected_by_their_weights():
    rng = np.random.default_rng(0)
    x, a = rng.uniform(-1, 1, 1000), rng.integers(2, size=1000)
    log = {"x": x, "a": a, "r": a * x, "next_x": x, "done": a < 2, "propensity": 0 * x + 0.5}
    found = estimate_value(lambda x: int(x[0] > 0), log)
    assert found.method == "dr" and found.low < 0.25 < found.high < found.low + 0.1
    assert estimate_value(lambda x: 0, log, method="fqe").high == math.inf


@pytest.mark.parametrize(
    ("policy", "more", "message"),
    [
        ([0], {}, "has 1 states"),
        ("greedy", {}, "a policy must be"),
        ([[0.5, 0.4], [1, 0]], {}, "sum to 0.9"),
        (POLICY, {"method": "wis"}, "did you mean 'is'"),
        (POLICY, {"gamma": 2}, "gamma"),
    ],
)
def test_bad_arguments_are_refused(policy, more, message):
    with pytest.raises(rlsuite.RlsuiteError, match=message):
        estimate_value(policy, TINY, **more)


def test_an_agent_of_another_world_is_refused():
    with pytest.raises(rlsuite.RlsuiteError, match="1 obs columns"):
        estimate_value(rlsuite.make_agent("dqn", gym.make("CartPole-v1")), TINY)
