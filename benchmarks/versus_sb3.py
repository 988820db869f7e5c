"""DQN on CartPole, against Stable-Baselines3's on the CPU, with one thread each.

pip install stable-baselines3
python benchmarks/versus_sb3.py

Both get rlsuite's defaults: the same network, number and size of updates, n-step targets, schedules
and running normalisation. Stable-Baselines3 has no double Q, so it saves a forward pass an update.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import itertools
import statistics

import gymnasium as gym
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from timing import header, race, row, spread

import rlsuite
from rlsuite.agents.parts.schedules import schedule

ENV, STEPS, SEEDS, EPISODES = "CartPole-v1", 50_000, range(1000, 1003), 20
SETTINGS = rlsuite.agents.DQN.Settings()


def with_rlsuite(steps, seed):
    """The greedy policy, and the number of updates made."""
    agent = rlsuite.make_agent("dqn", env := gym.make(ENV), seed=seed)
    rlsuite.train(agent, env, steps=steps, seed=seed)
    return agent.predict, agent.adam.updates


def with_sb3(steps, seed):
    def by_progress(rate):
        formula = schedule(rate)
        return lambda left: formula.at(1.0, (1 - left) * steps, 1.0)

    env = VecNormalize(DummyVecEnv([lambda: gym.make(ENV)]), norm_reward=False)
    model = DQN(
        "MlpPolicy",
        env,
        learning_rate=by_progress(SETTINGS.alpha),
        buffer_size=SETTINGS.buffer_size,
        learning_starts=SETTINGS.warmup - 1,
        batch_size=SETTINGS.batch_size,
        gamma=SETTINGS.gamma,
        train_freq=SETTINGS.update_every,
        n_steps=SETTINGS.n_steps,
        target_update_interval=SETTINGS.target_every,
        policy_kwargs={"net_arch": SETTINGS.hidden},
        seed=seed,
        device="cpu",
    )
    model.exploration_schedule = by_progress(SETTINGS.epsilon)
    model.learn(steps)

    def predict(obs):
        return int(model.predict(env.normalize_obs(obs), deterministic=True)[0])

    return predict, model._n_updates


def mean_return(predict):
    env, total = gym.make(ENV), 0.0
    for episode in range(EPISODES):
        obs, is_over = env.reset(seed=10**6 + episode)[0], False
        while not is_over:
            obs, reward, *endings, _ = env.step(predict(obs))
            total, is_over = total + reward, any(endings)
    return total / EPISODES


def job(learn, results):
    """A short run for the round that is not timed, and then a seed a round."""
    runs = itertools.chain([(1000, 0)], ((STEPS, seed) for seed in SEEDS))
    return lambda: results.append(learn(*next(runs)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    results = [], []
    times, _ = race(job(with_rlsuite, results[0]), job(with_sb3, results[1]), repeats=len(SEEDS))
    header("Library", "Updates", f"Seconds for {STEPS:,} steps", "Greedy mean return")
    for name, seconds, runs in zip(("rlsuite", "Stable-Baselines3"), times, results, strict=True):
        policies, updates = zip(*runs[1:], strict=True)
        returns = [mean_return(policy) for policy in policies]
        row(name, f"{statistics.mean(updates):,}", spread(seconds), spread(returns))
    row("Ratio", "", spread([theirs / ours for ours, theirs in zip(*times, strict=True)]), "")
