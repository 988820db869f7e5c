"""A score is of the policy that the agent really follows."""

import gymnasium as gym
import numpy as np
import pytest
import scipy.sparse.linalg
from threadpoolctl import threadpool_info, threadpool_limits

import rlsuite
from tests.helpers import TAXI, same, table


def masked_policy(agent, env):
    return np.array([agent.predict(s, mask=env.unwrapped.action_mask(s)) for s in range(500)])


@pytest.mark.parametrize("name", ["linear-q", "q"])
@pytest.mark.usefixtures("plain_python")
def test_an_agent_that_learned_under_masks_is_scored_under_them(name, cli):
    command = f"train --agent {name} --env {TAXI} --masks --episodes 4 --eval-every 4 --out run"
    reported = cli(command, "--json").json
    env, agent = gym.make(TAXI), rlsuite.load("run")
    mdp = rlsuite.MDP.from_env(env)
    true = rlsuite.score(masked_policy(agent, env), mdp)
    if name == "linear-q":
        assert rlsuite.score([agent.predict(s) for s in range(500)], mdp) != true
    assert rlsuite.score(agent, mdp) == true
    assert rlsuite.resume("run").evaluations["policy_loss"] == pytest.approx([true.policy_loss])
    for found in reported, cli("eval run --episodes 1 --json").json:
        assert found["policy_value"] == pytest.approx(true.policy_value)


@pytest.mark.usefixtures("plain")
def test_an_agent_that_saw_no_masks_is_scored_without_them():
    env = gym.make(TAXI)
    agent, mdp = rlsuite.make_agent("random", env), rlsuite.MDP.from_env(env)
    masks = np.array([env.unwrapped.action_mask(s) for s in range(500)])
    for shown, weights in (True, masks), (False, np.ones((500, 6))):
        fresh = agent if shown else rlsuite.make_agent("random", env)
        rlsuite.train(fresh, env, steps=1, masks=shown, engine="gym")
        true = rlsuite.score(weights / weights.sum(axis=1, keepdims=True), mdp, greedy=False)
        assert rlsuite.score(fresh, mdp, greedy=False).policy_value == true.policy_value


@pytest.mark.usefixtures("plain")
def test_the_value_of_an_illegal_action_is_no_part_of_the_value_error():
    env = rlsuite.MDPEnv(table([(0, 1, 0, 1.0, -5.0, True)]))
    agent = rlsuite.make_agent("linear-q", env, alpha=1.0)
    assert rlsuite.train(agent, env, episodes=1, eval_every=1).evaluations["value_error"] == [0]


class Rising(gym.Env):
    """Shows 0 until it has been played 50 times, and then 1. Pays the action."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)
    played = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.array([Rising.played >= 50], np.float32), {}

    def step(self, action):
        Rising.played += 1
        return self.reset()[0], float(action), True, False, {}


class AboveAverage:
    def __init__(self, observation_space, action_space, *, seed):
        pass

    def act(self, obs):
        return int(obs[0] > 0.9)

    predict = act

    def observe(self, *step):
        pass

    def state_dict(self):
        return {}

    def load_state_dict(self, saved):
        pass


def test_a_policy_is_tried_on_the_statistics_that_it_was_trained_with(cli, monkeypatch):
    def normalised():
        return gym.wrappers.NormalizeObservation(Rising())

    monkeypatch.setattr(Rising, "played", 0)
    env = normalised()
    agent = rlsuite.make_agent(AboveAverage, env)
    history = rlsuite.train(agent, env, episodes=60, eval_every=60, seed=0, out="run")
    # A 1 lies two deviations above the mean so far, and none above the mean of new episodes.
    assert history.returns[-1] == 1
    assert history.evaluations["eval_return"].tolist() == [1]
    assert env.update_running_mean

    spec = gym.envs.registration.EnvSpec("Rising-v0", normalised, disable_env_checker=True)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    monkeypatch.setattr(rlsuite, "AboveAverage", AboveAverage, raising=False)
    assert (
        cli("eval run --env Rising-v0 --agent rlsuite:AboveAverage --json").json["mean_return"] == 1
    )
    again = normalised()
    rlsuite.resume("run", env=again, agent=AboveAverage)
    assert same(again.obs_rms.mean, env.obs_rms.mean)


def test_training_has_one_blas_thread_and_gives_the_others_back(grid):
    def threads(*_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    agent, seen = rlsuite.make_agent("dqn", grid, seed=0), []
    rlsuite.train(agent, grid, steps=2)  # loads every library
    with threadpool_limits(2, "blas"):
        before = threads()
        rlsuite.train(agent, grid, episodes=1, callback=lambda _: seen.append(threads()))
        assert threads() == before
    assert seen == [before and {1}]


def test_a_large_policy_evaluation_has_one_blas_thread(monkeypatch):
    """On a busy machine, two threads wait for each other at every inner product."""
    seen, solver = set(), scipy.sparse.linalg.bicgstab

    def watched(*given, **options):
        seen.update(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas")
        return solver(*given, **options)

    monkeypatch.setattr("scipy.sparse.linalg.bicgstab", watched)
    mdp = rlsuite.MDP.from_env(rlsuite.make_env("garnet", states=5000))
    with threadpool_limits(2, "blas"):
        rlsuite.evaluate_policy(mdp, [0] * 5000)
    assert seen == {1}
