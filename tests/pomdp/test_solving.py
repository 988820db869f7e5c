"""The point-based solver's bounds, and what a solution can be used for."""

import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, POMDP, RlsuiteError
from rlsuite.planning import belief_bounds, hsvi, solving
from rlsuite.plotting.beliefs import figure_of, policy_graph
from tests.helpers import random_mdp
from tests.pomdp.helpers import brute_force, model_of, played, random_pomdp


@pytest.fixture(scope="module")
def tiger():
    return rlsuite.solve(model_of("tiger"))


@pytest.mark.parametrize(("gamma", "published"), [(0.95, 19.3714), (0.75, 1.93343)])
def test_tiger_has_sarsops_value(gamma, published):
    solution = rlsuite.solve(model_of("tiger", gamma=gamma))
    assert solution.start_value == pytest.approx(published, abs=5e-5)
    assert 0 <= solution.upper_bound - solution.start_value <= 1e-6
    assert solution.stopped_by == "tol"


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("work", [1, 3_000, 30_000, 3_000_000])
def test_the_bounds_bracket_brute_force_wherever_it_stops(seed, work):
    pomdp, *tables = random_pomdp(seed, gamma=0.4)
    best, unseen = brute_force(pomdp.start, *tables, 0.4, depth=9), 0.4**9 / 0.6
    solution = solving.point_based(pomdp, 1e-7, work=work)
    assert solution.start_value <= best + unseen
    assert solution.upper_bound >= best - unseen
    assert work < 3_000_000 or solution.error_bound < 1e-3


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("work", [5_000, 1_000_000])
def test_the_policy_earns_its_lower_bound(seed, work):
    pomdp, *_ = random_pomdp(seed, gamma=0.9, n_states=4, n_actions=3)
    solution = solving.point_based(pomdp, 1e-7, work=work)
    returns = played(solution.agent(), rlsuite.MDPEnv(pomdp), 150, 0.9, cap=60)
    margin = 4 * returns.std() / 150**0.5 + 0.9**60 / 0.1
    assert solution.start_value - margin <= returns.mean() <= solution.upper_bound + margin


@pytest.mark.parametrize("seed", range(6))
def test_every_vector_is_backed_by_the_others(seed):
    """V(b) ≤ r(b,a) + γ Σ P(o) V(b') everywhere is why the greedy policy earns V."""
    pomdp, moves, emissions, reward = random_pomdp(seed, gamma=0.9, n_states=4, n_actions=3)
    solution = solving.point_based(pomdp, 1e-7, work=300_000)
    for belief in np.random.default_rng(seed).dirichlet(np.full(4, 0.5), 50):
        a = solution.action(belief)
        after = (belief @ moves[a])[:, None] * emissions[a]
        backed = belief @ reward[:, a] + 0.9 * (solution.alpha_vectors @ after).max(axis=0).sum()
        assert solution.value(belief) <= backed + 1e-12


@pytest.mark.parametrize("seed", range(5))
def test_seeing_the_state_gives_the_mdps_optimum(seed):
    mdp = random_mdp(seed, masks=False)
    solution = rlsuite.solve(POMDP.from_mdp(mdp, np.eye(6)))
    # The first state alone is unseen.
    expected = (mdp.start @ rlsuite.solve(mdp, tol=1e-9).q_values).max()
    assert solution.start_value == pytest.approx(expected, abs=2e-6)


def test_the_first_bounds_on_tiger():
    pomdp = model_of("tiger")
    # Seeing the state is worth 10 a step. Told it a step late, one listens and opens by turns.
    assert solving.seeing_bound(pomdp)[0] == pytest.approx([189, 90, 200])
    listening = (-1 + 0.95 * 10) / (1 - 0.95**2)
    assert belief_bounds.fast_informed(pomdp, solving.seeing_bound(pomdp), np.inf)[
        :, 0
    ] == pytest.approx(listening, abs=1e-3)
    assert belief_bounds.blind_policies(pomdp)[0][:, 0] == pytest.approx(-20)


def test_qmdp_never_looks_before_it_leaps():
    # Looking tells which door pays 1 and which −1. Waiting tells nothing, and costs less.
    a, s = np.indices((4, 2))
    reward = np.array([[-0.2, -0.2], [-0.01, -0.01], [1, -1], [-1, 1]])
    mdp = MDP.from_outcomes(
        2,
        4,
        state=s,
        action=a,
        next_state=s,
        probability=1,
        reward=reward,
        terminated=a > 1,
        gamma=0.9,
    )
    pomdp = POMDP.from_mdp(mdp, [np.eye(2), *[np.full((2, 2), 0.5)] * 3])
    baseline = rlsuite.solve(pomdp, "qmdp")
    assert (baseline.start_value, baseline.upper_bound) == pytest.approx((-0.01 / 0.1, 0.89))
    assert rlsuite.solve(pomdp).start_value == pytest.approx(-0.2 + 0.9)


def test_with_no_discount_episodes_must_be_able_to_end():
    assert rlsuite.solve(model_of("short-corridor")).start_value == pytest.approx(-3)
    maze = model_of("t-maze", gamma=1)
    assert rlsuite.score(rlsuite.solve(maze), maze).policy_value == pytest.approx(4)
    with pytest.raises(RlsuiteError, match=r"gamma = 1 .* use a gamma below 1"):
        rlsuite.solve(model_of("tiger", gamma=1))


def test_the_gap_only_closes_and_ctrl_c_keeps_the_policy(monkeypatch):
    monkeypatch.setattr(hsvi, "_BURST", 20_000)
    shown = []

    def show(lower, upper):
        shown.append((lower, upper))
        if len(shown) == 100:
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="best policy so far"):
        solution = rlsuite.solve(model_of("grid4x3-sensor"), callback=show)
    lower, upper = np.transpose(shown)
    assert (np.diff(lower) >= -1e-12).all()
    assert (np.diff(upper) <= 0).all()
    assert lower[0] < lower[-1] <= solution.start_value + 1e-12 < upper[-1] == solution.upper_bound
    assert solution.stopped_by == "interrupt"


def test_it_stops_at_its_limits(monkeypatch):
    pomdp = model_of("grid4x3-sensor")
    assert rlsuite.solve(pomdp, seconds=1e-6).stopped_by == "seconds"
    assert 0.01 < rlsuite.solve(pomdp, tol=0.1).error_bound <= 0.1
    monkeypatch.setattr(hsvi, "MOST_GIGABYTES", 0.001)
    assert rlsuite.solve(pomdp).stopped_by == "memory"


@pytest.mark.parametrize("seed", range(12))
def test_a_horizon_gives_the_best_value_over_all_histories(seed):
    gamma, horizon = (1.0, 0.8)[seed % 2], 1 + seed // 2
    pomdp, *tables = random_pomdp(seed, gamma)
    solution = rlsuite.solve(pomdp, horizon=horizon, tol=1e-10)
    best = brute_force(pomdp.start, *tables, gamma, horizon)
    found = solution.start_value, solution.upper_bound, solution.value(pomdp.start)
    assert found == pytest.approx([best] * 3, abs=1e-9)
    hurried = rlsuite.solve(pomdp, "qmdp", horizon=horizon)
    assert hurried.start_value - 1e-9 <= best <= hurried.upper_bound + 1e-9
    assert rlsuite.solve(pomdp, horizon=0).upper_bound == pytest.approx(0)


def test_a_plan_with_a_horizon_counts_its_steps():
    env, pomdp = rlsuite.make_env("tiger"), model_of("tiger", gamma=1)
    solution = rlsuite.solve(pomdp, horizon=3)
    # Listen twice, and open a door if both agree: 0.85² × 10 − 0.15² × 100 − 0.255 − 2.
    assert solution.start_value == pytest.approx(2.72)
    assert solution.value([1, 0], step=2) == 10
    assert solution.action([0.5, 0.5], step=2) == pomdp.actions.index("listen")
    assert set(played(solution.agent(), env, 200, 1.0, cap=3)) == {8, -3, -102}
    assert solution._repr_png_()
    with pytest.raises(RlsuiteError, match="from 0 to 2"):
        solution.value(pomdp.start, step=3)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"method": "vi"}, "pomdp.mdp"),
        ({"horizon": -1}, "from 0"),
        ({"horizon": 1001}, "from 0 to 1,000"),
        ({"horizon": 2.5}, "whole number"),
        ({"criterion": "average"}, "discounted"),
        ({"seconds": 0}, "positive"),
        ({"seconds": np.nan}, "positive"),
        ({"tol": -1}, "positive"),
    ],
)
def test_wrong_arguments_are_refused(arguments, said):
    with pytest.raises(RlsuiteError, match=said):
        rlsuite.solve(model_of("tiger"), **arguments)


def test_an_mdp_takes_no_seconds(grid):
    with pytest.raises(RlsuiteError, match="for a POMDP"):
        rlsuite.solve(MDP.from_env(grid), seconds=1)


def test_a_solved_policy_is_saved_in_the_middle_of_an_episode(tiger, tmp_path):
    agent = tiger.agent()
    agent.observe(2, 0, -1.0, 0, False, False)
    agent.save(tmp_path / "agent.npz")
    loaded = rlsuite.load(tmp_path / "agent.npz")
    assert (loaded.belief.tolist(), loaded.act(0)) == (pytest.approx([0.85, 0.15]), 0)
    loaded.observe(0, 0, -1.0, 0, False, False)
    assert loaded.act(0) == loaded.predict(0) == 2
    assert rlsuite.score(loaded, model_of("tiger")).policy_loss == 0


def test_predict_alone_is_refused(tiger):
    assert tiger.agent().predict(2) == 0
    with pytest.raises(rlsuite.RlsuiteError, match="Follower"):
        tiger.agent().predict(0)


def test_tigers_policy_listens_until_one_side_leads_by_two(tiger):
    actions, edges = policy_graph(tiger)
    assert actions.tolist() == [0, 0, 0, 2, 1]
    ahead = {(0, 1): [0], (0, 2): [1], (1, 3): [0], (2, 4): [1]}
    assert edges == ahead | {(1, 0): [1], (2, 0): [0], (3, 0): [0, 1], (4, 0): [0, 1]}


def test_the_plot_shows_the_value_of_each_belief(tiger):
    vectors, graph = figure_of(tiger).axes
    top = np.nanmax([line.get_ydata() for line in vectors.lines[1::2]], axis=0)
    assert top[[0, 500, -1]] == pytest.approx(
        [10 + 0.95 * 19.3714, 19.3714, 10 + 0.95 * 19.3714], abs=1e-4
    )
    assert {"open-left", "hear-right", "any"} <= {text.get_text() for text in graph.texts}
    assert tiger._repr_png_().startswith(b"\x89PNG")
