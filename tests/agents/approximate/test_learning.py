"""Each agent learns, against exact answers where there are any."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import rlsuite
from rlsuite.evaluation.measures import value_error
from rlsuite.runs.trials import Trials
from tests.helpers import random_mdp, table, trained

PPO = {"alpha": 0.01, "update_every": 512, "epochs": 5, "batch_size": 64}


def mean_return(agent, env, episodes=5):
    return Trials(agent, env, 99, 1000, may_compile=False).mean(episodes)


@pytest.mark.parametrize(
    ("name", "steps", "settings"),
    [
        ("linear-q", 10_000, {}),
        ("linear-sarsa", 10_000, {"lam": 0.5}),
        ("fqi", 3000, {}),
        ("dqn", 6000, {"hidden": [16]}),
        ("reinforce", 10_000, {"alpha": "0.05/(1+step/50000)"}),
        ("actor-critic", 10_000, {"alpha": "0.05/(1+step/50000)"}),
        ("ppo", 20_000, PPO),
        ("es", 40_000, {"alpha": 0.2, "sigma": 1, "pairs": 25}),
    ],
)
def test_the_4x3_world_is_learned(name, steps, settings, grid):
    mdp = rlsuite.MDP.from_env(grid)
    assert rlsuite.score(rlsuite.make_agent(name, grid, seed=0), mdp).policy_loss > 1
    assert rlsuite.score(trained(name, grid, steps=steps, **settings).agent, mdp).policy_loss < 0.1


@pytest.mark.parametrize("model", ["linear", "network", "DecisionTreeRegressor"])
def test_fitted_q_iteration_finds_the_optimal_values_with_each_kind_of_model(model):
    env = rlsuite.make_env("random-walk", gamma=0.8)
    mdp = rlsuite.MDP.from_env(env)
    settings = {"model": model, "epsilon": 1, "warmup": 2000, "iterations": 30, "hidden": [16]}
    assert value_error(rlsuite.make_agent("fqi", env, **settings), mdp) > 0.2
    assert value_error(trained("fqi", env, steps=2000, **settings).agent, mdp) < 0.05


@pytest.mark.parametrize("name", ["linear-td", "linear-due"])
@pytest.mark.usefixtures("plain_python")
def test_off_policy_agents_learn_the_values_of_the_policy_and_not_of_the_behaviour(name):
    mdp = random_mdp(2, gamma=0.6, n_actions=2, masks=False)
    policy, behaviour = np.tile([0.9, 0.1], (6, 1)), np.tile([0.5, 0.5], (6, 1))
    settings = {"policy": policy, "behaviour": behaviour, "alpha": "50/(500+step)"}
    agent = trained(name, rlsuite.MDPEnv(mdp), steps=8000, **settings).agent
    errors = [
        np.abs(agent.weights - rlsuite.evaluate_policy(mdp, p)).max() for p in (policy, behaviour)
    ]
    assert errors[0] < 0.25 < errors[1] / 2


@pytest.mark.usefixtures("plain_python")
def test_off_policy_td_diverges_on_baird_and_the_last_checkpoint_stays(tmp_path):
    env = rlsuite.make_env("baird")
    settings = {"policy": [1] * 7, "behaviour": [[6 / 7, 1 / 7]] * 7, "alpha": 0.1}
    agent = rlsuite.make_agent("linear-td", env, seed=0, **settings)
    rlsuite.train(agent, env, steps=500, seed=0, out=tmp_path)
    with pytest.raises(rlsuite.RlsuiteError, match=r"diverged at step .*lower alpha.*behaviour"):
        rlsuite.resume(tmp_path, steps=100_000)
    kept = rlsuite.load(tmp_path)
    assert kept.steps >= 500
    assert np.abs(kept.weights).max() < 1e10


@pytest.mark.parametrize("change", [{"behaviour": None}, {"features": "one-hot"}])
@pytest.mark.usefixtures("plain_python")
def test_td_converges_on_baird_when_on_policy_or_tabular(change):
    settings = {"policy": [1] * 7, "behaviour": [[6 / 7, 1 / 7]] * 7, "initial_weights": 1.0}
    env = rlsuite.make_env("baird")
    agent = trained("linear-td", env, steps=4000, alpha=0.1, gamma=0.9, **settings | change).agent
    assert abs(agent.value(6)) < 0.01


@pytest.mark.usefixtures("plain_python")
def test_reinforce_finds_the_short_corridors_mixed_policy():
    env = rlsuite.make_env("short-corridor")
    best = minimize_scalar(lambda p: (4 - 2 * p) / (p * (1 - p)), bounds=(0.01, 0.99))
    agent = trained("reinforce", env, steps=30_000, alpha="0.01/(1+step/10000)").agent
    assert agent.action_probabilities(0)[1] == pytest.approx(best.x, abs=0.04)
    score = rlsuite.score(agent, rlsuite.MDP.from_env(env), greedy=False)
    assert score.policy_value == pytest.approx(-best.fun, abs=0.08)


@pytest.mark.parametrize(
    ("name", "steps", "settings"),
    [
        ("lookahead", 1500, {}),
        ("reinforce", 15_000, {}),
        ("ppo", 20_000, PPO | {"alpha": 0.001}),
        ("q", 30_000, {"discretize": "grid:1x1x6x6"}),
    ],
)
def test_the_pole_is_balanced(name, steps, settings):
    env = rlsuite.make_env("CartPole-v1", max_episode_steps=200)
    assert mean_return(rlsuite.make_agent(name, env, seed=0, **settings), env) < 20
    assert mean_return(trained(name, env, steps=steps, **settings).agent, env) > 120


def test_lookahead_swings_the_pendulum_up():
    env = rlsuite.make_env("Pendulum-v1")
    assert mean_return(rlsuite.make_agent("lookahead", env, seed=0), env) < -900
    assert mean_return(trained("lookahead", env, steps=2000).agent, env) > -400


def test_lookahead_plans_on_distributions_in_a_finite_world():
    env = rlsuite.make_env("grid4x3")
    agent = trained("lookahead", env, steps=2000).agent
    assert rlsuite.score(agent, rlsuite.MDP.from_env(env)).policy_loss < 0.2


class Aim(gym.Env):
    """One step, which pays most for the action 12 + x."""

    observation_space = gym.spaces.Box(-1, 1, (1,), np.float64)
    action_space = gym.spaces.Box(10, 14, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.choice([-1.0, 1.0], 1)
        return self.x, {}

    def step(self, action):
        assert action in self.action_space
        return self.x, -abs(action[0] - 12 - self.x[0]), True, False, {}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("reinforce", {"model": "linear", "update_every": 8}),
        ("actor-critic", {"alpha": 0.001, "update_every": 8}),
        ("ppo", PPO | {"model": "linear", "update_every": 50, "epochs": 4, "batch_size": 25}),
        ("es", {"model": "linear", "alpha": 0.02, "sigma": 0.1}),
        ("lookahead", {"levels": 5, "horizon": 1}),
        ("q", {"levels": 5, "discretize": "grid:2"}),
        ("dqn", {"levels": 5, "hidden": [16], "warmup": 50, "alpha": 0.01}),
        ("linear-sarsa", {"levels": 5}),
    ],
)
@pytest.mark.usefixtures("plain_python")
def test_continuous_actions_are_learned(name, settings):
    untrained = rlsuite.make_agent(name, Aim(), seed=0, **settings)
    assert untrained.predict([-1]) == untrained.predict([1])
    agent = trained(name, Aim(), steps=1500, **settings).agent
    assert [agent.predict([x])[0] for x in (-1, 1)] == pytest.approx([11, 13], abs=0.3)


@pytest.mark.parametrize("lam", [0.0, 0.8])
@pytest.mark.usefixtures("plain_python")
def test_on_policy_td_reaches_its_fixed_point_though_features_differ_in_size(lam):
    # Two states in a cycle. Weighting each by 1/‖φ‖² would make this diverge.
    env = rlsuite.MDPEnv(table([(0, 0, 1, 1.0, 1.0), (1, 0, 0, 1.0, 0.0)], gamma=0.9))
    phi, p = np.array([1.0, 2.0]), np.array([[0.0, 1.0], [1.0, 0.0]])
    traces = phi @ np.linalg.inv(np.eye(2) - 0.9 * lam * p)
    fixed_point = traces @ [1, 0] / (traces @ (phi - 0.9 * p @ phi))
    settings = {"features": phi[:, None], "lam": lam, "alpha": "10/(100+step)"}
    agent = trained("linear-td", env, steps=10_000, **settings).agent
    assert agent.weights[0] == pytest.approx(fixed_point, rel=0.02)
