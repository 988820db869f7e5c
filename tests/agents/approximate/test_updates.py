"""Each update against its tabular twin, hand arithmetic or finite differences."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_softmax
from scipy.stats import entropy, norm, rankdata

import rlsuite
from rlsuite.agents.approximate.base import Step
from rlsuite.agents.policy_search.evolution import centred_ranks
from rlsuite.agents.registry import agent_class
from tests.helpers import random_mdp, same, uncompiled

RNG = np.random.default_rng(0)
PLANE = gym.spaces.Box(-1, 1, (2,), np.float64)


def small(name, observations=None, actions=None, **settings):
    spaces = observations or gym.spaces.Discrete(3), actions or gym.spaces.Discrete(2)
    return agent_class(name)(*spaces, seed=0, **settings)


def feed(agent, *steps, end="terminated"):
    for i, step in enumerate(steps, 1):
        agent.observe(*step, *(i == len(steps) and end == e for e in ("terminated", "truncated")))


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
    ours = rlsuite.make_agent(linear, env, seed=0, alpha=0.25, **settings)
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
    rows = np.arange(len(agent.memory))
    return agent.targets(*agent.memory.spans(rows, agent.settings.n_steps, agent.gamma)).tolist()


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


def test_n_step_targets_stop_at_an_ending_a_jump_and_the_newest_step():
    agent = small("dqn", gamma=0.5, hidden=[], double=False, n_steps=2, memory=6)
    agent.target.weights[:] = [80, 0, 160, 0, 320, 0]
    feed(agent, (1, 0, 99.0, 0), (0, 0, 1.0, 1), (1, 0, 2.0, 2), (2, 0, 4.0, 0))
    feed(agent, (0, 0, 8.0, 1), end="truncated")
    feed(agent, (2, 0, 16.0, 2), (2, 0, 32.0, 0), end=None)
    # The last step has replaced the first, and ends where the oldest one starts.
    expected = [32 + 40, 1 + 1 + 80, 2 + 2, 4, 8 + 80, 16 + 16 + 20]
    assert dqn_targets(agent) == expected


def test_dqn_forgets_its_oldest_steps_and_copies_its_network_on_time():
    agent = small("dqn", memory=100, warmup=0, update_every=1, target_every=130)
    for t in range(1, 131):
        assert not agent.target.predict(np.eye(3)).any()
        agent.observe(0, 0, t, 1, True, False)
    assert sorted(agent.memory.take().reward) == list(range(31, 131))
    assert same(agent.target.weights, agent.network.weights)


def check_gradient(network, objective, gradient):
    weights = 0.5 * np.random.default_rng(1).standard_normal(len(network.weights))

    def at(trial):
        network.weights[:] = trial
        return objective()

    expected = approx_fprime(weights, at)
    at(weights)
    assert np.abs(expected).max() > 0.1
    assert np.allclose(gradient(), expected, atol=1e-4, rtol=1e-4)


def batch(actions, legal=None):
    return Step(RNG.uniform(-1, 1, (len(actions), 2)), np.array(actions), *[None] * 3, legal, None)


def test_dqns_gradient_matches_finite_differences():
    agent, steps, targets = (
        small("dqn", PLANE, hidden=[5, 4]),
        batch([0, 1, 1]),
        np.array([1, -2, 3]),
    )
    phi = agent._features.transform(steps.x)

    def loss():
        return np.mean((agent.network.predict(phi)[range(3), steps.action] - targets) ** 2) / 2

    check_gradient(agent.network, loss, lambda: agent.gradient(steps, targets))


@pytest.mark.parametrize("model", ["linear", "network"])
@pytest.mark.parametrize("continuous", [False, True])
def test_the_policy_gradient_matches_finite_differences(model, continuous):
    actions = PLANE if continuous else gym.spaces.Discrete(3)
    agent = small("reinforce", PLANE, actions, model=model, hidden=[4], entropy=0.3)
    legal = np.array([[1, 1, 1], [1, 0, 1], [0, 1, 0]], bool)
    steps = batch([[0.2, -1], [1, 0.5], [-0.7, 0]]) if continuous else batch([0, 2, 1], legal)
    phi, advantages = agent._features.transform(steps.x), np.array([1.5, -1, 0.5])

    def objective():
        out, a = agent.policy.predict(phi), steps.action
        if continuous:
            pi = norm(out[:, :2], np.exp(out[:, 2:]))
            logs = np.select([a == 1, a == -1], [pi.logsf(a), pi.logcdf(a)], pi.logpdf(a))
            return advantages @ logs.sum(axis=1) + 0.3 * pi.entropy().sum()
        logs = log_softmax(np.where(legal, out, -np.inf), axis=1)
        return advantages @ logs[range(3), a] + 0.3 * entropy(np.exp(logs), axis=1).sum()

    check_gradient(agent.policy, objective, lambda: agent.gradient(phi, steps, advantages))


def test_advantages_are_the_reward_to_go_or_the_fading_sum_of_surprises():
    rewards, values = np.array([1.0, 2.0]), np.array([3.0, 4.0])
    assert small("reinforce", gamma=0.5).advantages(rewards, values, 8.0).tolist() == [1, 2]
    critic = small("actor-critic", gamma=0.5, lam=0.25)
    assert critic.advantages(rewards, values, 8.0).tolist() == [0.25, 2]


@pytest.mark.parametrize(("baseline", "value"), [(True, 3.0), (False, 0.0)])
def test_reinforce_learns_a_baseline_only_if_asked(baseline, value):
    agent = small("reinforce", baseline=baseline, update_every=1)
    for _ in range(300):
        feed(agent, (0, 0, 3.0, 1))
    assert agent.critic.output(np.eye(3)[0]) * 3 == pytest.approx(value, abs=0.02)


@pytest.mark.parametrize("name", ["reinforce", "actor-critic"])
def test_a_policy_starts_from_the_chances_given(name):
    agent = small(name, initial_policy=[0.2, 0.8])
    assert np.allclose(agent.action_probabilities(1), [0.2, 0.8])
    assert np.mean([agent.act(1) for _ in range(1000)]) == pytest.approx(0.8, abs=0.04)
    assert agent.predict(1) == 1


@pytest.mark.parametrize(("end", "value"), [("terminated", 1.0), ("truncated", 2.0)])
def test_the_critic_looks_past_a_time_limit_but_not_past_an_ending(end, value):
    agent = small("actor-critic", gamma=0.5, update_every=1)
    for _ in range(600):
        feed(agent, (0, 0, 1.0, 0), end=end)
    assert agent.value(0) == pytest.approx(value, abs=0.02)


def test_ranks_match_scipy_ties_included():
    scores = RNG.integers(5, size=12).astype(float)
    assert np.allclose(centred_ranks(scores), (rankdata(scores) - 1) / 11 - 0.5)


def test_evolution_tries_mirrored_pairs_and_steps_up_the_gradient():
    agent, slope, tried = small("es", pairs=300, sigma=0.1), np.array([3, -2, 1, -1, 2, -3]), []
    for _ in range(600):
        tried.append(agent.variant.weights.copy())
        feed(agent, (0, 0, np.exp(slope @ tried[-1]), 1))
    assert np.allclose(tried[::2], -np.array(tried[1::2]))
    assert np.std(tried) == pytest.approx(0.1, rel=0.05)
    assert np.corrcoef(agent.adam.mean, -slope)[0, 1] > 0.97
    assert same(np.sign(agent.policy.weights), np.sign(slope))


def test_lookahead_recovers_linear_dynamics_and_plans_through_them():
    line = gym.spaces.Box(-9, 9, (1,), np.float64)
    agent = small("lookahead", line, features="coordinates", horizon=3, gamma=0.5, ridge=1e-9)
    for x in np.linspace(-8, 8, 20):
        for a in (0, 1):
            agent.observe([x], a, x, [x + 2 * a - 1], False, True)
    agent.fit()
    # From 1 the best plans pass through 1, 0, 1 and 1, 2, 3.
    assert np.allclose(agent.action_values(np.array([1.0])), [1.25, 2.75])
