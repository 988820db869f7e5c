"""The defaults that go by rule, and the choices of `auto`."""

import shlex

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite.agents.auto import choose
from rlsuite.agents.registry import name_of
from rlsuite.envs.description import describe
from tests.helpers import TAXI, same, small_agent, trained


def gap_closed(agent, env):
    mdp = rlsuite.MDP.from_env(env, agent.gamma)
    random = rlsuite.score(mdp.legal / mdp.legal.sum(axis=1, keepdims=True), mdp)
    return 1 - rlsuite.score(agent, mdp).policy_loss / random.policy_loss


@pytest.mark.parametrize(
    ("name", "world", "settings"),
    [
        ("q", "gambler", {}),
        ("q", "blackjack", {}),
        ("q-explore", "deep-sea", {"size": 14}),
        ("q-explore", "river-swim", {"max_episode_steps": 50}),
        ("q-explore", "max-bias", {}),
        ("auto", "deep-sea", {"size": 25}),
        ("auto", "river-swim", {"states": 25}),
        ("auto", "shortcut-maze", {"change_at": 20_000}),
        ("auto", TAXI, {}),
    ],
)
def test_defaults_solve(name, world, settings):
    env = rlsuite.make_env(world, **settings)
    agent = rlsuite.make_agent(name, env, seed=3000)
    assert gap_closed(agent, env) < 0.9
    rlsuite.train(agent, env, seed=3000)
    assert gap_closed(agent, env) >= 0.95


def test_optimism_is_backed_up_by_hand():
    agent = small_agent("q-explore", gamma=0.5, alpha=1, r_plus=8, n_e=1, propagate=True)
    agent.observe(0, 1, 1.0, 1, False, False)
    assert (agent.q[0, 1], agent.variant.q_plus[0, 1]) == (1, 1 + 0.5 * 8)
    for action, reward in enumerate([2.0, 4.0]):
        agent.observe(1, action, reward, 2, True, False)
    agent.observe(0, 1, 1.0, 1, False, False)
    assert agent.q[0, 1] == 1 + 0.5 * 4
    assert agent.variant.q_plus[0, 1] == pytest.approx(5 + 100 / 101 * (3 - 5))


def test_a_setting_that_is_given_wins_and_one_by_rule_is_saved(tmp_path):
    env = rlsuite.make_env("gambler")
    assert rlsuite.make_agent("q", env, alpha=0.3).settings.alpha == 0.3
    rlsuite.make_agent("q-explore", env).save(tmp_path / "agent.npz")
    settings = rlsuite.load(tmp_path / "agent.npz").settings
    assert (settings.alpha, settings.n_e) == ("20/(1275+n)", 300_000 // (101 * 51))


def test_the_budget_is_raised_only_where_episodes_are_too_short(grid):
    assert trained("q", grid).episodes == 10_000
    wide = rlsuite.make_env("bandit", arms=50)
    assert trained("q", wide).steps == 50 * 1000
    assert trained("q", wide, episodes=10_000).steps == 10_000


def test_a_default_budget_resumes_to_the_same_end(tmp_path, monkeypatch):
    env = rlsuite.make_env("bandit", arms=30)
    whole = trained("q", env)
    assert same(trained("q", env, engine="gym").agent.q, whole.agent.q)
    with monkeypatch.context() as patch:
        stop = rlsuite.runs.run.Pace(stop=True)
        patch.setattr(rlsuite.runs.api, "_watchers", lambda *_: [lambda run: run.done and stop])
        rlsuite.train(rlsuite.make_agent("q", env, seed=0), env, seed=0, out=tmp_path / "run")
    rest = rlsuite.resume(tmp_path / "run")
    assert (rest.steps, same(rest.agent.q, whole.agent.q)) == (30_000, True)


@pytest.mark.parametrize(
    ("world", "agent", "setting"),
    [
        ("tiger", "q", "memory"),
        ("short-corridor", "q", "memory"),
        ("MountainCar-v0", "linear-sarsa", "features"),
        ("MountainCarContinuous-v0", "linear-sarsa", "features"),
        ("CartPole-v1", "ppo", "hidden"),
        ("Pendulum-v1", "ppo", "hidden"),
    ],
)
def test_auto_covers_each_kind_of_world(world, agent, setting):
    made = rlsuite.make_agent("auto", rlsuite.make_env(world), gamma=0.9)
    assert (name_of(made), made.gamma) == (agent, 0.9)
    assert made._origin.settings[setting]


def test_auto_keeps_a_table_for_floats_that_a_model_lists_and_for_cells():
    env = rlsuite.make_env("maze", size=3, observation="one-hot")
    agent = rlsuite.make_agent("auto", env, seed=0)
    rlsuite.train(agent, env, steps=300, seed=0)
    assert (agent.discretize, gap_closed(agent, env)) == ("exact", 1)
    assert name_of(rlsuite.make_agent("auto", gym.make("CartPole-v1"), discretize="grid:6")) == "q"


def test_auto_reads_neither_the_name_nor_the_solution(monkeypatch):
    env = rlsuite.make_env("river-swim")
    nameless = rlsuite.MDPEnv(rlsuite.MDP.from_env(env))
    monkeypatch.setattr("rlsuite.planning.solving.solve", pytest.fail)
    assert choose(describe(nameless), {}) == choose(describe(env), {})


def test_auto_prints_a_command_that_gives_the_same_run(cli):
    first = cli("train --agent auto --env river-swim --seed 2 --gamma 0.95 --json")
    command = first.json["command"]
    assert command in first.err
    assert "auto" not in command
    second = cli("", *shlex.split(command)[1:], "--json").json
    agents = [rlsuite.load(run["run_dir"]) for run in (first.json, second)]
    assert same(agents[0].visits, agents[1].visits)
    assert cli("train --agent auto --episodes 7 --json").json["episodes"] == 7


def test_auto_takes_an_environment_with_no_model():
    class Clock(gym.Env):
        observation_space = gym.spaces.Box(0, 1, (3,))
        action_space = gym.spaces.Discrete(2)

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            return self.np_random.random(3, np.float32), {}

        def step(self, action):
            return self.np_random.random(3, np.float32), 0.0, False, False, {}

    assert name_of(rlsuite.make_agent("auto", Clock())) == "ppo"
