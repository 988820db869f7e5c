"""Each value update against its tabular twin, hand arithmetic or finite differences."""

import gymnasium as gym
import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import SGDRegressor

import rlsuite
from tests.agents.approximate.helpers import PLANE, feed, small
from tests.approx.reference import check_gradient, outputs, randomise
from tests.helpers import random_mdp, same, uncompiled


@pytest.mark.parametrize(
    ("linear", "table", "settings"),
    [
        ("linear-q", "q", {"epsilon": 0.3}),
        ("linear-sarsa", "sarsa", {"epsilon": 0.3}),
        ("linear-td", "td", {"lam": 0.0}),
        ("linear-td", "td", {"lam": 0.8}),
        ("linear-due", "due", {}),
    ],
)
def test_on_one_hot_features_a_linear_agent_equals_its_tabular_twin(linear, table, settings):
    env = rlsuite.MDPEnv(random_mdp(3, n_states=8, noise=0.5))
    ours = uncompiled(rlsuite.make_agent(linear, env, seed=0, alpha=0.25, **settings))
    more = {"every_visit": True} if table == "due" else {}
    twin = uncompiled(rlsuite.make_agent(table, env, seed=0, alpha=0.25, **settings, **more))
    runs = [
        rlsuite.train(each, env, steps=1000, seed=0, engine="gym", max_episode_steps=7)
        for each in (ours, twin)
    ]
    expected = twin.q_values.T if hasattr(twin, "q_values") else twin.values
    assert same(runs[0].returns, runs[1].returns)
    assert np.abs(expected).max() > 0.5
    assert np.allclose(ours.weights, expected, atol=1e-9)


def test_the_step_is_normalised_by_the_size_of_the_features():
    agent = small("linear-q", features=[[3, 4], [0, 1], [0, 0]], alpha=0.5)
    feed(agent, (0, 1, 10.0, 1))
    assert np.allclose(agent.weights, [[0, 0], [0.6, 0.8]])
    assert agent.value(0) == pytest.approx(5)


@pytest.mark.parametrize(("name", "credit"), [("linear-sarsa", 0.2), ("linear-q", 0.0)])
def test_traces_credit_earlier_steps_unless_q_learning_explored(name, credit):
    agent = small(name, alpha=0.5, gamma=0.8, lam=0.5)
    feed(agent, (0, 0, 0.0, 1), (1, 0, 1.0, 2))
    assert np.allclose(agent.weights, [[0.2, 0.5, 0], [0, 0, 0]])
    # Action 1 is now the worse one in state 1. Q-learning also moves toward max Q(1,·) = 0.5.
    feed(agent, (2, 0, 0.0, 1), (1, 1, 1.0, 0))
    assert np.allclose(agent.weights, [[0.2, 0.5, credit if credit else 0.2], [0, 0.5, 0]])


@pytest.mark.parametrize("name", ["linear-q", "linear-sarsa", "linear-td"])
@pytest.mark.parametrize("between", ["truncated", "jump", "end_episode"])
def test_no_trace_outlives_its_episode(name, between):
    agent = small(name, alpha=0.5, lam=1.0)
    feed(agent, (0, 0, 0.0, 1), end=between)
    if between == "end_episode":
        agent.end_episode()
    feed(agent, (2 if between == "jump" else 1, 0, 1.0, 0))
    assert (agent.value(0), np.sum(agent.weights)) == (0, 0.5)


@pytest.mark.parametrize("name", ["linear-td", "linear-due"])
def test_off_policy_updates_are_weighted_by_importance(name):
    policies = {"policy": [[0.8, 0.2]] * 3, "behaviour": [[0.4, 0.6]] * 3}
    agent = small(name, alpha=0.5, gamma=0.5, **policies, **{"lam": 1.0} if "td" in name else {})
    feed(agent, (0, 0, 0.0, 1), (1, 1, 6.0, 2))
    # ρ is 2 and then 1/3, so the returns are 2 · 0.5 · 2 and 6/3.
    assert np.allclose(agent.weights, [1, 1, 0])


def dqn_targets(agent):
    rows = np.arange(agent.buffer.size())
    return agent.targets(rows)[rows].tolist()


@pytest.mark.parametrize(("end", "target"), [("terminated", 1.0), ("truncated", 3.0)])
@pytest.mark.parametrize("name", ["dqn", "fqi"])
def test_only_a_true_ending_drops_the_future(name, end, target):
    agent = small(name, gamma=0.5, **{"hidden": [], "double": False} if name == "dqn" else {})
    feed(agent, (1, 1, 4.0, 2))
    feed(agent, (0, 0, 1.0, 1), end=end)
    if name == "dqn":
        agent.target.weights[:] = [0, 0, 0, 4, 0, 0]
        assert dqn_targets(agent) == [4, target]
    else:
        agent.fit()
        assert agent.value(0) == pytest.approx(target, rel=0.01)


@pytest.mark.parametrize(("double", "mask", "target"), [(0, None, 9), (1, None, 2), (1, [0, 1], 9)])
def test_double_q_chooses_by_one_network_and_values_by_the_other(double, mask, target):
    agent = small("dqn", gamma=1, hidden=[], double=double)
    agent.observe(0, 0, 0.0, 1, False, False, next_mask=mask)
    agent.network.weights[2:4], agent.target.weights[2:4] = [5, 1], [2, 9]
    assert dqn_targets(agent) == [target]
    agent.network.weights[2:4] = [1, 5]
    assert dqn_targets(agent) == [9]


def test_n_step_targets_stop_at_an_ending_a_jump_and_the_newest_step():
    agent = small("dqn", gamma=0.5, hidden=[], double=False, n_steps=2, buffer_size=6)
    agent.target.weights[:] = [80, 0, 160, 0, 320, 0]
    feed(agent, (1, 0, 99.0, 0), (0, 0, 1.0, 1), (1, 0, 2.0, 2), (2, 0, 4.0, 0))
    feed(agent, (0, 0, 8.0, 1), end="truncated")
    feed(agent, (2, 0, 16.0, 2), (2, 0, 32.0, 0), end=None)
    # The last step has replaced the first, and ends where the oldest one starts.
    expected = [32 + 40, 1 + 1 + 80, 2 + 2, 4, 8 + 80, 16 + 16 + 20]
    assert dqn_targets(agent) == expected


@pytest.mark.parametrize("end", ["truncated", "end_episode"])
def test_an_n_step_target_stops_at_a_time_limit_though_the_next_episode_starts_there(end):
    agent = small("dqn", gamma=0.5, hidden=[], double=False, n_steps=3)
    feed(agent, (0, 0, 1.0, 0), end=end)
    agent.end_episode()
    feed(agent, (0, 0, 8.0, 1))
    assert dqn_targets(agent) == [1, 8]


def test_lms_is_scikit_learns_gradient_descent_with_a_normalised_step():
    rng = np.random.default_rng(0)
    phi, returns = rng.standard_normal((20, 4)), rng.standard_normal(20)
    agent = small("linear-due", gym.spaces.Discrete(21), features=[*phi, [0] * 4], alpha=0.3)
    peer = SGDRegressor(penalty=None, fit_intercept=False, learning_rate="constant")
    for s in range(20):
        feed(agent, (s, 0, returns[s], 0))
        peer.set_params(eta0=0.3 / (phi[s] @ phi[s])).partial_fit(phi[[s]], returns[[s]])
    feed(agent, (20, 0, 1.0, 0))
    assert np.allclose(agent.weights, peer.coef_)


def test_dqn_forgets_its_oldest_steps_and_copies_its_network_on_time():
    agent = small(
        "dqn", hidden=[], batch_size=2, buffer_size=100, warmup=0, update_every=1, target_every=130
    )
    for t in range(1, 131):
        assert not outputs(agent.target, np.eye(3)).any()
        agent.observe(0, 0, t, 1, True, False)
    assert sorted(agent.buffer.take().reward) == list(range(31, 131))
    assert same(agent.target.weights, agent.network.weights)


def test_dqns_gradient_matches_finite_differences():
    agent, points = small("dqn", PLANE, hidden=[5, 4]), np.random.default_rng(0).random((3, 2))
    actions, targets = [0, 1, 1], np.array([1.0, -2, 3])
    for x, a in zip(points, actions, strict=True):
        feed(agent, (x, a, 0.0, x))
    network, phi = randomise(agent.network), agent.features.transform(points)

    def objective(weights):
        return -np.mean((outputs(network, phi, weights)[range(3), actions] - targets) ** 2) / 2

    agent.add_gradient(np.arange(3), targets)
    check_gradient(agent.scratch_gradient, objective, network.weights)


def test_lookahead_recovers_linear_dynamics_and_plans_through_them():
    line = gym.spaces.Box(-9, 9, (1,), np.float64)
    agent = small("lookahead", line, features="coordinates", horizon=3, gamma=0.5, ridge=1e-9)
    for x in np.linspace(-8, 8, 20):
        for a in (0, 1):
            agent.observe([x], a, x, [x + 2 * a - 1], False, True)
    agent.fit()
    # From 1 the best plans pass through 1, 0, 1 and 1, 2, 3.
    assert np.allclose(agent.action_values(agent._look_up([1])), [1.25, 2.75])


@pytest.mark.parametrize(("end", "value"), [("terminated", 1.0), ("truncated", 3.0)])
@pytest.mark.parametrize("name", ["linear-q", "linear-sarsa", "linear-td", "linear-due"])
def test_a_linear_agent_looks_past_a_time_limit_but_not_past_an_ending(name, end, value):
    agent = small(name, alpha=1.0, gamma=0.5)
    agent.weights[..., 1] = 4.0
    feed(agent, (0, 0, 1.0, 1), end=end)
    assert agent.value(0) == value


@pytest.mark.parametrize("name", ["linear-q", "fqi"])
def test_an_illegal_action_adds_nothing_to_the_future(name):
    agent = small(name, gamma=0.5, **{"ridge": 1e-9} if name == "fqi" else {"alpha": 1.0})
    feed(agent, (1, 0, 2.0, 2))
    feed(agent, (1, 1, 8.0, 2))
    agent.observe(0, 0, 0.0, 1, False, True, next_mask=[1, 0])
    if name == "fqi":
        agent.fit()
    assert agent.value(0) == pytest.approx(1)


def test_an_off_policy_return_falls_back_on_the_estimate():
    policies = {"policy": [[1.0, 0.0]] * 3, "behaviour": [[0.5, 0.5]] * 3}
    agent = small("linear-due", alpha=1.0, gamma=1, initial_weights=[0, 5, 0], **policies)
    feed(agent, (0, 0, 0.0, 1), (1, 1, 99.0, 2))
    # The policy never takes the second action, so G there is U(1), and before it 2 · 5 − U(0).
    assert agent.weights.tolist() == [10, 5, 0]


def test_an_action_that_the_policy_favours_takes_away_part_of_the_estimate():
    policies = {"policy": [[1.0, 0.0]] * 3, "behaviour": [[0.5, 0.5]] * 3}
    agent = small("linear-due", alpha=1.0, initial_weights=[5, 0, 0], **policies)
    feed(agent, (0, 0, 4.0, 1))
    assert agent.value(0) == 2 * 4 - 5


@pytest.mark.parametrize("reward", [1.0, -1.0])
def test_fitted_values_stay_within_what_the_rewards_allow(reward):
    # w·1 is fitted to r + 0.9 w·2, which would grow for ever. No future is worth over 10 r.
    agent = small("fqi", features=[[1.0], [2.0], [0.0]], gamma=0.9, ridge=1e-9)
    for a in 0, 1:
        feed(agent, (0, a, reward, 1), end="truncated")
    agent.fit()
    assert agent.value(0) == pytest.approx(10 * reward)


def test_fitting_stops_once_a_backup_changes_nothing(monkeypatch):
    agent, checked = small("fqi", gamma=1, ridge=1e-12), []
    feed(agent, (0, 0, 0.0, 1), (1, 0, 0.0, 2), (2, 0, 1.0, 0))
    monkeypatch.setitem(vars(agent), "check_size", checked.append)
    agent.fit()
    assert (len(checked), agent.value(0)) == (3, pytest.approx(1))


@pytest.mark.parametrize("model", ["linear", "network"])
def test_fqi_fits_a_curve_with_either_model(model):
    agent = small("fqi", gym.spaces.Box(-1, 1, (1,), np.float64), model=model)
    for x in np.linspace(-1, 1, 41):
        feed(agent, ([x], 0, 1 + abs(x), [x]))
    for _ in range(5):
        agent.fit()
    assert [agent.value([x]) for x in (-0.9, 0, 0.9)] == pytest.approx([1.9, 1, 1.9], abs=0.15)


def test_fqi_takes_a_function_that_makes_a_regressor_but_not_any_object():
    agent = small("fqi", model=lambda: DummyRegressor(strategy="median"), iterations=1)
    for reward in 1.0, 2.0, 9.0:
        feed(agent, (0, 0, reward, 1))
    agent.fit()
    assert agent.value(0) == 2
    with pytest.raises(rlsuite.RlsuiteError, match="must be linear, network or a scikit-learn"):
        small("fqi", model=3)


def test_dqn_replays_on_every_few_steps_after_its_warmup():
    agent, updates = small("dqn", warmup=5, update_every=3), []
    for _ in range(10):
        feed(agent, (0, 0, 1.0, 1))
        updates.append(agent.adam.updates)
    assert updates == [0, 0, 0, 0, 0, 1, 1, 1, 2, 2]


def test_dqn_scales_its_inputs_by_what_it_has_seen():
    agent = small("dqn", PLANE)
    feed(agent, ([0, 0], 0, 0.0, [0.1, -1]), ([0.1, -1], 0, 0.0, [0.3, 0]))
    assert np.allclose(agent.dense_phi(agent._look_up([0.3, -1])), [1, 1, -1])


@pytest.mark.parametrize("features", ["one-hot", "coordinates"])
def test_a_plan_earns_nothing_after_the_episode_has_ended(features):
    agent = small("lookahead", features=features, horizon=3, gamma=1, ridge=1e-9)
    for s in range(3):
        feed(agent, (s, 0, 1.0, s), end="terminated")
        feed(agent, (s, 1, 1.0, s), end="truncated")
    agent.fit()
    assert np.allclose(agent.action_values(agent._look_up([1])), [1, 3])


def test_a_reflex_agent_changes_action_halfway_between_its_examples():
    agent = small("reflex", gym.spaces.Box(-9, 9, (1,), np.float64), kernel="linear")
    agent.imitate([[1], [3], [5], [8]], [0, 0, 1, 1])
    assert [agent.predict([x]) for x in (-9, 3.99, 4.01, 9)] == [0, 0, 1, 1]


def test_a_reflex_agent_has_a_machine_for_each_of_three_actions():
    agent = small("reflex", PLANE, gym.spaces.Discrete(3), kernel="linear")
    agent.imitate([[1, 0], [-1, 1], [-1, -1]], [0, 1, 2])
    assert agent.coefficients.any(axis=0).all()
    assert agent.action_probabilities([-0.9, 0.9]).tolist() == [0, 1, 0]


@pytest.mark.parametrize(("width", "narrows"), [(60, False), (4, True)])
def test_the_gaussian_kernel_narrows_only_until_it_separates_the_stripes(width, narrows):
    agent = small("reflex", gym.spaces.Box(0, 1, (1,), np.float64))
    points, stripes = np.linspace(0, 1, 120)[:, None], np.arange(120) // width % 2
    agent.imitate(points, stripes)
    assert [agent.predict(point) for point in points] == stripes.tolist()
    assert (agent.zoom > 1) == narrows


def test_stripes_that_no_line_separates_point_to_the_gaussian_kernel():
    agent = small("reflex", PLANE, kernel="linear")
    with pytest.raises(rlsuite.RlsuiteError, match="use kernel=gaussian"):
        agent.imitate([[-1, 0], [0, 0], [1, 0]], [0, 1, 0])
