"""How well the tabular agents learn with default settings: python FILE [SECTION...]

The defaults were tuned on seeds 0 to 299, and these runs use seeds from 3000.
"""

import itertools
import resource
import sys

import gymnasium as gym
import numpy as np
from timing import header, row, spread

import rlsuite
from rlsuite.evaluation.measures import value_error
from rlsuite.runs.trials import Trials

SEEDS = range(3000, 3100)
GRID = rlsuite.make_env("grid4x3")


def trained(name, env, seed, **budget):
    agent = rlsuite.make_agent(name, env, seed=seed)
    return rlsuite.train(agent, env, seed=seed, **budget).agent


def active():
    mdp = rlsuite.MDP.from_env(GRID)
    budgets = {"q": 10_000} | dict.fromkeys(["adp", "sweeping", "adp-greedy", "adp-glie"], 100)
    others = "q-explore sarsa expected-sarsa double-q mc td-active dyna-q psrl"
    header("Agent on grid4x3", "Episodes", "Seeds of 100 with policy loss ≤ 0.02")
    for name, episodes in (budgets | dict.fromkeys(others.split(), 20_000)).items():
        agents = (trained(name, GRID, seed, episodes=episodes) for seed in SEEDS)
        good = sum(rlsuite.score(agent, mdp).policy_loss <= 0.02 for agent in agents)
        row(f"`{name}`", f"{episodes:,}", good)


def few_episodes():
    mdp = rlsuite.MDP.from_env(GRID)
    header("20 episodes on grid4x3", "Seeds of 100 with policy loss ≤ 0.02", "Steps taken")
    for name in "psrl", "adp":
        agents = [trained(name, GRID, seed, episodes=20) for seed in SEEDS]
        good = sum(rlsuite.score(agent, mdp).policy_loss <= 0.02 for agent in agents)
        row(f"`{name}`", good, spread([agent.steps for agent in agents], 5))
    sea = rlsuite.make_env("deep-sea", size=20)
    agents = (trained("psrl", sea, seed, episodes=500) for seed in SEEDS)
    good = sum(rlsuite.score(agent, rlsuite.MDP.from_env(sea)).policy_loss == 0 for agent in agents)
    print(f"\n`psrl` on deep-sea 20: optimal after 500 episodes on {good} seeds of 100")


def passive():
    mdp = rlsuite.MDP.from_env(GRID)
    header("Agent on grid4x3", "RMS error after 200,000 episodes")
    for name in "due", "td", "adp-passive":
        agents = (trained(name, GRID, seed, episodes=200_000) for seed in SEEDS)
        row(f"`{name}`", spread([value_error(agent, mdp) for agent in agents], 2))


def average_reward():
    env = rlsuite.make_env("access-control")
    header("200,000 steps on access-control", "Seeds of 100 within 2% of the gain", "% short")
    for name in "differential-q", "differential-sarsa":
        short = np.array([shortfall(name, env, seed, 200_000) for seed in SEEDS])
        row(f"`{name}`", (short <= 2).sum(), spread(short, 2))


def shortfall(name, env, seed, steps):
    score = rlsuite.score(trained(name, env, seed, steps=steps), rlsuite.MDP.from_env(env))
    return 100 * score.policy_loss / abs(score.optimal_value)


def gymnasium():
    header("`q` after 5M steps on", "% short of the optimum, 10 seeds")
    lakes = ["FrozenLake-v1", "FrozenLake8x8-v1"]
    for name in [*lakes, "CliffWalking-v1", "CliffWalkingSlippery-v1", "Taxi-v4"]:
        env = gym.make(name)
        row(name, spread([shortfall("q", env, seed, 5_000_000) for seed in SEEDS[:10]], 2))


def steps_needed():
    """The least budget, in steps of 1, 2, 5, 10..., at which all five seeds are within 5%."""
    envs = {name: gym.make(name) for name in ("Taxi-v4", "FrozenLake8x8-v1")}
    budgets = [m * 10**e for e in range(4, 8) for m in (1, 2, 5)]

    def least(name, env):
        return next(n for n in budgets if all(shortfall(name, env, s, n) <= 5 for s in SEEDS[:5]))

    header("Steps to come within 5%", *envs)
    for name in "q", "sarsa", "dyna-q", "adp", "sweeping":
        row(f"`{name}`", *(f"{least(name, env):,}" for env in envs.values()))


def blackjack():
    env, seed = gym.make("Blackjack-v1"), SEEDS[0]
    agent = rlsuite.agents.QLearning(env.observation_space, env.action_space, seed=seed)
    obs, _ = env.reset(seed=seed)
    while agent.episodes < 500_000:
        action = agent.act(obs)
        next_obs, reward, terminated, truncated, _ = env.step(action)
        agent.observe(obs, action, reward, next_obs, terminated, truncated)
        obs = env.reset()[0] if terminated else next_obs
    returns = np.array([*Trials(agent, env, seed + 1, 100).returns(300_000)])
    error = returns.std() / len(returns) ** 0.5
    print(f"\nBlackjack after 500,000 episodes: mean return {returns.mean():.4f} ± {error:.4f}")


def backups_to_shortest_path(name, seed, world, settings):
    env = rlsuite.make_env("maze", size=30, seed=seed, **world)
    mdp, agent = rlsuite.MDP.from_env(env), rlsuite.make_agent(name, env, seed=seed, **settings)
    for episode in itertools.count():
        rlsuite.train(agent, env, episodes=1, seed=seed + episode)
        score = rlsuite.score(agent, mdp)
        if abs(score.policy_value / score.optimal_value - 1) < 1e-3:
            return agent.backups / 1000


def maze():
    header("30×30 mazes, 10 seeds", "`dyna-q`, thousands of backups", "`sweeping`", "Ratio")
    pays = {"step_reward": 0.0, "goal_reward": 1.0, "gamma": 0.95}
    alike = {"exploration": "epsilon-greedy", "epsilon": 0.2}
    for label, world, dyna, sweeping in (
        ("a step costs 1; defaults", {}, {}, {}),
        ("a step costs 1; both ε-greedy", {}, alike, alike),
        ("a step costs 1; both ε-greedy, α = 1", {}, alike | {"alpha": 1}, alike),
        ("the goal pays 1, γ = 0.95; both ε-greedy, α = 1", pays, alike | {"alpha": 1}, alike),
    ):
        slow, fast = (
            np.array([backups_to_shortest_path(name, s, world, settings) for s in SEEDS[:10]])
            for name, settings in (("dyna-q", dyna), ("sweeping", sweeping))
        )
        row(label, spread(slow, 4), spread(fast, 4), spread(slow / fast))


def large_maze():
    env = rlsuite.make_env("maze", size=300)
    agent = rlsuite.make_agent("sweeping", env, seed=SEEDS[0], n_e=1)
    rlsuite.train(agent, env, steps=20_000_000, seed=SEEDS[0], max_episode_steps=10**7)
    loss = rlsuite.score(agent, rlsuite.MDP.from_env(env)).policy_loss
    seen, peak = np.mean(agent.state_visits > 0), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"\n300×300 maze: {seen:.0%} seen, policy loss {loss:g}, peak {peak / 1000:.0f} MB")


if __name__ == "__main__":
    sections = (active, passive, average_reward, gymnasium, steps_needed, blackjack, maze)
    for section in (*sections, few_episodes, large_maze):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
