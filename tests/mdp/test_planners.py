import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlsuite
from rlsuite import MDP, RlsuiteError, evaluate_policy, optimality_operator, policy_operator, solve
from tests.helpers import random_mdp, table

METHODS = ["vi", "pi", "mpi", "lp"]
seeds = st.integers(0, 10**6)
every_method = pytest.mark.parametrize("method", METHODS)


def by_dense_algebra(mdp, policy):
    """Σ (γP)^t r to t = 2^40, by repeated squaring. An endless loss shows as a huge negative."""
    rows = np.arange(mdp.n_states) * mdp.n_actions + policy
    step, total = mdp.gamma * mdp.transitions.toarray()[rows], mdp.expected_reward.ravel()[rows]
    for _ in range(40):
        total, step = total + step @ total, step @ step
    return np.where(total < -1e6, -np.inf, total)


def all_policies(mdp):
    return map(np.array, itertools.product(*map(np.flatnonzero, mdp.legal)))


@given(seeds, st.sampled_from([0, 0.5, 0.99, 1]))
def test_every_planner_finds_the_best_of_all_policies(seed, gamma):
    mdp = random_mdp(seed, gamma, n_states=4)
    best = np.max([by_dense_algebra(mdp, policy) for policy in all_policies(mdp)], axis=0)
    for method in METHODS:
        if np.isinf(best).any():
            with pytest.raises(RlsuiteError, match="unbounded"):
                solve(mdp, method)
            continue
        solution = solve(mdp, method)
        within = pytest.approx(best, abs=solution.error_bound + 1e-11, rel=0)
        assert solution.error_bound <= 1e-6
        assert solution.values == within
        assert by_dense_algebra(mdp, solution.policy) == pytest.approx(best, abs=2e-6)


@given(seeds, st.sampled_from([0.9, 1]))
def test_policy_evaluation_matches_dense_algebra(seed, gamma):
    mdp = random_mdp(seed, gamma)
    for policy in itertools.islice(all_policies(mdp), 0, None, 37):
        assert evaluate_policy(mdp, policy) == pytest.approx(by_dense_algebra(mdp, policy))


@given(seeds, st.sampled_from(["vi", "mpi"]), st.sampled_from([10, 0.1]))
def test_the_bound_holds_when_a_loose_tolerance_stops_early(seed, method, tol):
    mdp = random_mdp(seed, 0.95)
    rough, exact = solve(mdp, method, tol=tol), solve(mdp, "pi")
    assert np.abs(rough.values - exact.values).max() <= rough.error_bound + 1e-9
    assert rough.error_bound <= tol


@given(seeds, st.floats(0, 0.99), st.booleans())
def test_the_operators_contract_toward_their_fixed_points(seed, gamma, on_q):
    mdp, rng = random_mdp(seed, gamma, masks=False), np.random.default_rng(seed)
    pi = rng.dirichlet(np.ones(mdp.n_actions), mdp.n_states)
    x, y = rng.normal(0, 5, (2, *mdp.legal.shape[: 1 + on_q]))
    for operator in (lambda v: optimality_operator(mdp, v), lambda v: policy_operator(mdp, pi, v)):
        assert np.abs(operator(x) - operator(y)).max() <= gamma * np.abs(x - y).max() + 1e-12
    best = solve(mdp).q_values if on_q else solve(mdp).values
    assert optimality_operator(mdp, best) == pytest.approx(best, abs=1e-5)
    assert policy_operator(mdp, pi, evaluate_policy(mdp, pi)) == pytest.approx(
        evaluate_policy(mdp, pi)
    )


def test_the_policy_operator_on_q_by_hand():
    mdp = table([(0, 0, 0, 1, 1), (0, 1, 0, 1, 2, True)], gamma=0.5)
    assert policy_operator(mdp, [[0.25, 0.75]], [[8, 4]]).tolist() == [[1 + 0.5 * 5, 2]]


@every_method
def test_at_gamma_1_the_policy_leaves_a_loop_that_ties_with_the_exit(method):
    mdp = table([(0, 0, 0, 1, 0), (0, 1, 1, 1, 0), (1, 0, 0, 1, 0), (1, 1, 1, 1, 1, True)])
    solution = solve(mdp, method)
    assert (solution.values.tolist(), solution.policy.tolist()) == ([1, 1], [1, 1])


@every_method
def test_at_gamma_1_idling_beats_a_costly_exit_and_a_reward_that_must_be_repaid(method):
    mdp = table([(0, 0, 1, 1, 5), (0, 1, 0, 1, 0), (1, 0, 1, 1, -6, True)])
    solution = solve(mdp, method)
    assert (solution.values.tolist(), solution.policy[0]) == ([0, -6], 1)


@every_method
def test_absorbing_states_in_arrays_need_no_terminated_flag(method):
    mdp = MDP.from_arrays([[[0.5, 0.5], [0, 1]]], [-1, 0], gamma=1)
    assert solve(mdp, method).values == pytest.approx([-2, 0])


@every_method
@pytest.mark.parametrize(
    "rows",
    [
        [(0, 0, 0, 1, 1e-9), (0, 1, 0, 1, 5, True)],
        [(0, 0, 1, 1, 3), (0, 1, 0, 1, 0, True), (1, 0, 0, 1, -2)],
        [(0, 0, 1, 1, 0), (0, 1, 0, 1, 0, True), (1, 0, 1, 1, 1)],
        [(0, 0, 0, 1, -1)],
    ],
    ids=["tiny gain", "mixed loop", "gain with no way out", "endless loss"],
)
def test_unbounded_values_are_refused(rows, method):
    with pytest.raises(RlsuiteError, match=r"unbounded at gamma = 1.*gamma below 1"):
        solve(table(rows), method)


@every_method
def test_a_trap_that_can_be_avoided_is_worth_minus_infinity(method):
    mdp = table([(0, 0, 1, 1, 9), (0, 1, 0, 1, 2, True), (1, 0, 1, 1, -1)])
    solution = solve(mdp, method)
    assert (solution.values.tolist(), solution.start_value) == ([2, -np.inf], 2)


@pytest.mark.parametrize("gamma", [0.999999, 1])
def test_values_that_creep_are_finished_exactly(gamma):
    rows = [(0, 0, 0, 1 - 1e-6, 1), (0, 0, 0, 1e-6, 1, True), (0, 1, 0, 1, 2, True)]
    solution = solve(table(rows, gamma))
    assert solution.start_value == pytest.approx(1 / (1 - gamma * (1 - 1e-6)), rel=1e-9)


def test_backward_induction_by_hand():
    # Investing (action 1) pays nothing now and 3 a step later, so it is only worth it early.
    mdp = table([(0, 0, 0, 1, 1), (0, 1, 1, 1, 0), (1, 0, 1, 1, 3)])
    solution = solve(mdp, horizon=3)
    assert solution.values.tolist() == [6, 9]
    assert solution.policies.tolist() == [[1, 0], [1, 0], [0, 0]]


def test_a_long_horizon_approaches_the_optimum(grid):
    assert solve(MDP.from_env(grid), horizon=200).start_value == pytest.approx(0.705308, abs=1e-6)


def test_scores_by_hand():
    mdp = table([(0, 0, 0, 1, -1), (0, 1, 0, 1, 4, True)])
    assert dataclasses.asdict(rlsuite.score([1], mdp)) == {
        "policy_value": 4,
        "optimal_value": 4,
        "policy_loss": 0,
        "upper_bound": 4,
        "low": 4,
        "high": 4,
        "is_exact": True,
    }
    assert rlsuite.score([0], mdp).policy_loss == np.inf


@pytest.mark.parametrize("greedy", [True, False])
def test_probabilities_are_scored_as_they_are_given(greedy):
    mdp = table([(0, 0, 0, 1, -1), (0, 1, 0, 1, 4, True)])
    passive = rlsuite.make_agent("td", rlsuite.MDPEnv(mdp), policy=[[0.75, 0.25]])
    for policy in [[0.75, 0.25]], passive:  # it waits three times on average, and then earns 4
        assert rlsuite.score(policy, mdp, greedy=greedy).policy_value == pytest.approx(4 - 3)
    gain = rlsuite.score([[0.25, 0.75]], mdp, greedy=greedy, criterion="average").policy_value
    assert gain == pytest.approx(0.75 * 4 - 0.25)


@pytest.mark.parametrize(("back", "value"), [(-1, np.inf), (-2, np.nan), (-3, -np.inf)])
def test_an_endless_loop_is_worth_the_sign_of_its_gain(back, value):
    mdp = table([(0, 0, 1, 1, 2), (1, 0, 0, 1, back)])
    np.testing.assert_equal(evaluate_policy(mdp, [0, 0]), [value, value])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0], r"shape \(1,\)"),
        ([0, 2], "action 2 in state 1"),
        ([0, 1], "illegal"),
        ([[1, 1], [1, 0]], "sum to 2"),
    ],
)
def test_a_wrong_policy_is_named(policy, message):
    mdp = table([(0, 0, 1, 1, 0), (0, 1, 1, 1, 0), (1, 0, 1, 1, 0, True)])
    with pytest.raises(RlsuiteError, match=message):
        rlsuite.score(policy, mdp, greedy=False)


def test_an_agent_for_another_world_is_not_scored(grid):
    agent = rlsuite.make_agent("q", rlsuite.make_env("FrozenLake-v1"))
    with pytest.raises(RlsuiteError, match="the world it was made for"):
        rlsuite.score(agent, MDP.from_env(grid))


@every_method
def test_a_fair_bet_is_not_taken_for_an_endless_gain(method):
    bet = table([(0, 0, 0, 0.6, -2), (0, 0, 0, 0.4, 3), (0, 1, 1, 1, 0)])
    assert solve(bet, method).start_value == 0


def test_a_huge_penalty_elsewhere_does_not_hide_a_small_loss():
    mdp = table([(0, 0, 0, 1, 1), (0, 1, 0, 1, 1.001), (1, 0, 1, 1, -1e9)], 0.99)
    assert rlsuite.score([0, 0], mdp).policy_loss == pytest.approx(0.1)


@pytest.mark.parametrize("method", ["vi", "pi", "mpi"])
def test_a_callback_may_keep_the_values_it_is_shown(method, grid):
    shown = []
    solution = solve(MDP.from_env(grid, 0.9), method, callback=shown.append)
    assert len(shown) == solution.iterations
    assert shown[0].sum() < shown[-1].sum()
