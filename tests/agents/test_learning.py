"""Agents with their default settings reach the optimum. benchmarks/learning.py uses more seeds."""

import gymnasium as gym
import numpy as np
import pytest

import rlsuite
from rlsuite import MDP, RlsuiteError
from rlsuite.evaluation.measures import value_error
from tests.helpers import CLIFF, SLIPPERY, TAXI, recent, trained

SEEDS = range(2000, 2010)


def losses(name, env, seeds=SEEDS, **budget):
    mdp = MDP.from_env(env)
    assert not rlsuite.score(rlsuite.make_agent(name, env), mdp).policy_loss < 0.1
    agents = (trained(name, env, seed, **budget).agent for seed in seeds)
    return np.array([rlsuite.score(agent, mdp).policy_loss for agent in agents])


@pytest.mark.parametrize(
    ("name", "episodes"),
    [("q", 10_000), ("adp", 100), ("sweeping", 100), ("psrl", 2000), ("dyna-q", 5000)]
    + [
        (n, 20_000) for n in ("q-explore", "sarsa", "expected-sarsa", "double-q", "mc", "td-active")
    ],
)
def test_active_agents_solve_the_4x3_world(name, episodes, grid):
    assert (losses(name, grid, episodes=episodes) <= 0.02).sum() >= 9


def test_psrl_is_near_the_optimum_of_the_4x3_world_after_20_trials(grid):
    assert (losses("psrl", grid, range(2000, 2100), episodes=20) <= 0.02).sum() >= 80


def test_psrl_finds_the_treasure_of_a_deep_sea():
    assert losses("psrl", rlsuite.make_env("deep-sea", size=20), episodes=500).max() == 0


@pytest.mark.parametrize(
    ("name", "world"),
    [("psrl", "cliff"), ("psrl", "maze"), ("adp", "river-swim"), ("sweeping", "river-swim")],
)
def test_the_defaults_explore_neither_too_much_nor_too_little(name, world, request):
    if world == "river-swim":  # the others have grid4x3's width
        request.getfixturevalue("any_width")
    assert losses(name, rlsuite.make_env(world), SEEDS[:3], steps=100_000).max() == 0


def test_greedy_adp_often_settles_for_less_and_glie_less_often(grid):
    greedy, glie = (
        (losses(name, grid, range(2000, 2030), episodes=300) > 0.02).sum()
        for name in ("adp-greedy", "adp-glie")
    )
    assert greedy >= 8
    assert glie < greedy


@pytest.mark.parametrize("name", ["due", "td", "adp-passive"])
def test_passive_agents_learn_the_books_values_where_they_go(name, grid):
    agent = trained(name, grid, episodes=50_000, policy="optimal").agent
    book = [0.812, 0.868, 0.918, 1, 0.762, 0.660, -1, 0.705, 0.655, 0, 0]
    assert agent.values == pytest.approx(book, abs=0.05)
    assert value_error(agent, MDP.from_env(grid)) < 0.02


@pytest.mark.parametrize(
    "env_id",
    ["FrozenLake-v1", "FrozenLake8x8-v1", CLIFF, recent(SLIPPERY), TAXI],
)
def test_q_learning_comes_within_2_percent_on_gymnasiums_worlds(env_id):
    env = gym.make(env_id)
    optimum = rlsuite.solve(MDP.from_env(env)).start_value
    assert losses("q", env, [2000], steps=5_000_000)[0] <= 0.02 * abs(optimum)


@pytest.mark.parametrize("name", ["adp", "sweeping"])
@pytest.mark.usefixtures("any_width")
def test_the_default_optimism_is_enough_for_taxi(name):
    assert losses(name, gym.make(TAXI), [2000], steps=300_000)[0] <= 0.05 * 6.327464


def test_q_learning_in_a_users_own_loop_learns_when_to_stick_at_blackjack():
    env = gym.make("Blackjack-v1")
    agent = rlsuite.agents.QLearning(env.observation_space, env.action_space, seed=0)
    obs, _ = env.reset(seed=0)
    for _ in range(25_000):
        action = agent.act(obs)
        next_obs, reward, terminated, truncated, _ = env.step(action)
        agent.observe(obs, action, reward, next_obs, terminated, truncated)
        obs = env.reset()[0] if terminated else next_obs
    assert (agent.predict((20, 10, 0)), agent.predict((10, 10, 0))) == (0, 1)


def test_a_passive_agent_follows_an_array_a_function_or_a_saved_run_alike(grid, tmp_path):
    teacher = trained("q", grid, episodes=3000).agent
    teacher.save(tmp_path / "teacher.npz")
    actions = np.array([teacher.predict(s) for s in range(11)])
    forms = [actions, np.eye(4)[actions], teacher.predict, str(tmp_path / "teacher.npz")]
    values = [trained("td", grid, episodes=200, policy=form).agent.values for form in forms]
    assert values[0][7] > 0.5
    assert all((other == values[0]).all() for other in values)

    with pytest.raises(RlsuiteError, match=r"teacher.npz was made for Discrete\(11\)"):
        rlsuite.make_agent("td", gym.make("FrozenLake-v1"), policy=forms[-1])
    with pytest.raises(RlsuiteError, match=r"shape \(10,\); this world needs \(11,\)"):
        rlsuite.make_agent("td", grid, policy=actions[1:])
