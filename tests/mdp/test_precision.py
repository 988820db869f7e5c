"""Large and small numbers in one model, against exact fractions and hand arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

from rlsuite import MDP, RlsuiteError, evaluate_policy, score, solve
from rlsuite.planning.planners import PLANNERS
from tests.helpers import table
from tests.mdp.exact import (
    distance,
    every_policy,
    exact_values,
    optimal_values,
    outcomes,
    settled_values,
    wild_mdp,
)

every_method = pytest.mark.parametrize("method", PLANNERS)
every_gamma = pytest.mark.parametrize(("gamma", "models"), [(1, 40), (0.999999, 10), (0.9, 10)])


@pytest.fixture(autouse=True)
def _hand_over_early(monkeypatch):
    """Values here creep for billions of steps, so the planners' many sweeps only cost time."""
    for limit in "MAX_SWEEPS", "MAX_TEXTBOOK_SWEEPS":
        monkeypatch.setattr(f"rlsuite.planning.planners.{limit}", 30)


def can_last_ages(mdp):
    lengths = (exact_values(mdp, policy, lambda reward: 1) for policy in every_policy(mdp))
    return any(1e13 < steps < np.inf for each in lengths for steps in each)


@every_gamma
def test_every_error_bound_is_true(gamma, models):
    solved = 0
    for seed in range(models):
        mdp = wild_mdp(seed, gamma)
        best, lasts_ages = optimal_values(mdp), can_last_ages(mdp)
        for method in PLANNERS:
            if np.inf in best or best[0] == -np.inf:
                with pytest.raises(RlsuiteError, match="unbounded"):
                    solve(mdp, method)
                continue
            try:
                solution = solve(mdp, method)
            except RlsuiteError as error:
                assert lasts_ages and "beyond floating point" in str(error), (seed, method)
                continue
            bound, solved = solution.error_bound, solved + 1
            assert distance(solution.values, best) <= bound, (seed, method)
            assert distance(solution.values, exact_values(mdp, solution.policy)) <= bound
            largest = max(abs(value) for value in best if value > -np.inf)
            assert lasts_ages or bound <= max(1e-6, 1e-9 * largest), (seed, method)
    assert solved > models * len(PLANNERS) / 2


@every_gamma
def test_a_policys_value_is_accurate_on_each_states_own_scale(gamma, models):
    for seed in range(models):
        mdp = wild_mdp(seed, gamma)
        for policy in every_policy(mdp)[seed % 5 :: 5]:
            exact, sizes = settled_values(mdp, policy), exact_values(mdp, policy, abs)
            for value, truth, size in zip(evaluate_policy(mdp, policy), exact, sizes, strict=True):
                error = 1e-13 * size + 1e-100 if size < np.inf else 0
                assert value == pytest.approx(float(truth), abs=error, rel=0, nan_ok=True), seed


@pytest.mark.parametrize("gamma", [1, 0.9])
def test_a_scored_loss_is_the_exact_one(gamma):
    for seed in range(12):
        mdp = wild_mdp(seed, gamma)
        best, policy = optimal_values(mdp), every_policy(mdp)[seed]
        value, size = exact_values(mdp, policy)[0], exact_values(mdp, policy, abs)[0]
        if np.isfinite(np.array([*best, size], float)).all() and not can_last_ages(mdp):
            error = 1e-8 * max(1, size, abs(best[0]))
            assert score(policy, mdp).policy_loss == pytest.approx(best[0] - value, abs=error)


@pytest.mark.parametrize("gamma", [1, 0.9])
def test_the_bound_of_backward_induction_is_true(gamma):
    for seed in range(10):
        mdp, exact = wild_mdp(seed, gamma), dict.fromkeys([None, *range(4)], 0)
        for _ in range(8):
            exact |= {
                s: max(
                    sum(p * (r + Fraction(gamma) * exact[to]) for p, r, to in outcomes(mdp, s, a))
                    for a in range(2)
                )
                for s in range(4)
            }
        solution = solve(mdp, horizon=8)
        assert distance(solution.values, [exact[s] for s in range(4)]) <= solution.error_bound


def sell_or_hold(price, ending, gamma=1.0):
    """Two states that sell for `price`, or pass to each other for five times that in all."""
    wage, rows = 5 * price * ending, [(2, 0, 2, 1, -1e9, True)]
    for s in 0, 1:
        rows += [(s, 0, s, 1, price, True), (s, 1, s, ending, wage, True)]
        rows += [(s, 1, 1 - s, 1 - ending, wage)]
    return table(rows, gamma)


@every_method
@pytest.mark.parametrize("price", [1e-9, 1, 1e9])
@pytest.mark.parametrize("ending", [1e-5, 1e-12])
def test_a_huge_cost_elsewhere_hides_no_slow_gain(method, price, ending):
    solution = solve(sell_or_hold(price, ending), method)
    assert solution.start_value == pytest.approx(5 * price, rel=1e-12, abs=0)
    assert solution.policy.tolist() == [1, 1, 0]


@every_method
def test_a_gain_below_the_rounding_of_the_value_is_found(method):
    assert solve(sell_or_hold(1e9, 1e-17), method).start_value == pytest.approx(5e9, rel=1e-12)


@every_method
def test_a_tiny_endless_gain_is_refused_beside_a_huge_reward(method):
    rows = [(0, 0, 1, 1, 1e9), (0, 1, 0, 1, 1e-9), (1, 0, 0, 1, -2e9), (1, 1, 1, 1, 0, True)]
    with pytest.raises(RlsuiteError, match="collect rewards for ever"):
        solve(table(rows), method)


def test_a_loop_of_huge_rewards_is_worth_the_sign_of_what_is_left():
    mdp = table([(0, 0, 1, 1, 1e9), (1, 0, 0, 1, -1e9 - 0.5)])
    assert evaluate_policy(mdp, [0, 0]).tolist() == [-np.inf, -np.inf]


def ring(n, stride=1):
    """Each step costs 1, moves on by `stride`, and ends the episode with a chance of 1e-17."""
    rows = [(s, 0, (s + stride) % n, 1, -1) for s in range(n)]
    return table(rows + [(s, 0, s, 1e-17, -1, True) for s in range(n)])


@every_method
@pytest.mark.parametrize(("n", "stride"), [(1, 0), (2, 1), (150, 1), (1200, 0)])
def test_an_exit_too_rare_to_subtract_from_one_still_counts(n, stride, method):
    mdp = ring(n, stride)
    assert solve(mdp, method).values == pytest.approx(-1e17, rel=1e-12)
    assert evaluate_policy(mdp, [0] * n) == pytest.approx(-1e17, rel=1e-12)


@every_method
def test_values_beyond_floating_point_get_one_message(method):
    for mdp in ring(1200), table([(0, 0, 0, 1, 1e308)], 0.9), table([(0, 0, 0, 1, -1e308)], 0.9):
        with pytest.raises(RlsuiteError, match=r"state 0 is beyond floating point.*lower gamma"):
            solve(mdp, method)


def test_a_horizon_that_overflows_gets_the_same_message():
    with pytest.raises(RlsuiteError, match="beyond floating point"):
        solve(table([(0, 0, 0, 1, 1e308)]), horizon=3)


def test_only_the_states_that_last_too_long_lose_their_value():
    rows = [(0, 0, 1, 1, -1), (1, 0, 0, 1, -1), (1, 0, 0, 1e-17, -1, True)]
    mdp = table(rows + [(s, 0, s + 1, 1, -1) for s in range(2, 1200)])
    values = evaluate_policy(mdp, [0] * 1201)
    np.testing.assert_allclose(values, [np.nan, np.nan, *range(-1198, 1)])


def test_a_large_chain_keeps_small_values_accurate_beside_huge_ones():
    n, rng = 600, np.random.default_rng(0)
    states = np.arange(2 * n).repeat(3)
    mdp = MDP.from_outcomes(
        2 * n,
        1,
        state=states,
        action=0,
        next_state=states // n * n + rng.integers(n, size=len(states)),
        probability=1 / 3,
        reward=np.where(states < n, 1e-9, 1e9),
        gamma=0.9,
    )
    expected = np.repeat([1e-8, 1e10], n)
    assert evaluate_policy(mdp, [0] * 2 * n) == pytest.approx(expected, rel=1e-11, abs=0)
