"""Stable-Baselines3 learns the 4×3 world, and rlsuite scores what it learned exactly.

pip install stable-baselines3
python benchmarks/stable_baselines.py
"""

import time

import gymnasium as gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env

import rlsuite

STEPS, SEEDS, GAMMA = 30_000, range(3), 0.99


class Greedy:
    """rlsuite's `predict` returns the action alone."""

    def __init__(self, model):
        self.model = model

    def predict(self, observation):
        return int(self.model.predict(observation, deterministic=True)[0])


torch.set_num_threads(1)
print(f"PPO at its defaults, {STEPS:,} steps, gamma = {GAMMA}. Values are the greedy policy's.")
print(f"{'observation':12} {'seed':>4} {'before':>8} {'after':>8} {'optimal':>8} {'seconds':>8}")
for observation in "index", "coordinates", "one-hot":
    for seed in SEEDS:
        env = gym.make("rlsuite/Grid4x3-v0", observation=observation, max_episode_steps=100)
        check_env(env)
        mdp = rlsuite.MDP.from_env(env, gamma=GAMMA)
        model = PPO("MlpPolicy", env, gamma=GAMMA, seed=seed, device="cpu")
        before, started = rlsuite.score(Greedy(model), mdp), time.perf_counter()
        model.learn(STEPS)
        after, seconds = rlsuite.score(Greedy(model), mdp), time.perf_counter() - started
        values = before.policy_value, after.policy_value, after.optimal_value
        print(f"{observation:12} {seed:4}", *(f"{v:8.3f}" for v in values), f"{seconds:8.0f}")
