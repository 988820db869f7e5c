"""The engines against plain Python, and every agent's pace. Needs no peer library."""

import gymnasium as gym
import numpy as np
from timing import header, race, rates, row, spread

import rlsuite
from rlsuite.agents.registry import AGENTS
from rlsuite.envs.grid import Cell, Grid
from rlsuite.envs.grid_env import GridEnv

LAKE = "FrozenLake8x8-v1"
FAST, SLOW = 20_000_000, 100_000


def numpy_loop(env, steps):
    """Q-learning as a tutorial would write it, with rlsuite's settings and random ties."""
    rng, q = np.random.default_rng(0), np.zeros((64, 4))
    visits = np.zeros_like(q)
    s, _ = env.reset(seed=0)
    for _ in range(steps):
        if rng.random() < 0.2:
            a = int(rng.integers(4))
        else:
            a = int(rng.choice(np.flatnonzero(q[s] == q[s].max())))
        s_next, reward, terminated, truncated, _ = env.step(a)
        visits[s, a] += 1
        target = reward + (0.0 if terminated else 0.99 * q[s_next].max())
        q[s, a] += 20 / (19 + visits[s, a]) * (target - q[s, a])
        s = env.reset()[0] if terminated or truncated else s_next


def only_steps(env, actions):
    env.reset(seed=0)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()


def training(name, env, steps, engine="auto"):
    return rlsuite.train(
        rlsuite.make_agent(name, env, seed=0), env, steps=steps, seed=0, engine=engine
    )


def our_lake():
    rows = [row.tobytes().decode() for row in gym.make(LAKE).unwrapped.desc]
    legend = {
        "S": Cell(start=True),
        "F": Cell(),
        "H": Cell(exit=True),
        "G": Cell(exit=True, reward=1),
    }
    grid = Grid(rows, legend, slips=(1 / 3, 1 / 3, 0, 1 / 3))
    return gym.make(
        gym.envs.registration.EnvSpec("Lake-v0", lambda: GridEnv(grid), max_episode_steps=200)
    )


def engines():
    env, ours = gym.make(LAKE), our_lake()
    actions = np.random.default_rng(0).integers(4, size=SLOW).tolist()
    (compiled, on_gym, plain, bare, own), _ = race(
        lambda: training("q", env, FAST, "compiled"),
        lambda: training("q", env, SLOW, "gym"),
        lambda: numpy_loop(env, SLOW),
        lambda: only_steps(env, actions),
        lambda: only_steps(ours, actions),
    )
    header("Work", "rlsuite, M steps/s", "Peer, M steps/s", "Ratio", "Peer")
    rates("Q-learning, compiled engine", compiled, plain, "a plain NumPy loop", (FAST, SLOW))
    rates("Q-learning, gym engine", on_gym, plain, "a plain NumPy loop", (SLOW, SLOW))
    rates("Q-learning, gym engine", on_gym, bare, "`env.step` alone", (SLOW, SLOW))
    rates("`step` of our slippery 8×8 grid", own, bare, "FrozenLake8x8's `step`", (SLOW, SLOW))


def agents():
    env = rlsuite.make_env("grid4x3")
    header("Agent on grid4x3", "Engine", "M steps/s")
    for name in AGENTS:
        trial = training(name, env, 5000)
        steps = max(5000, int(0.3 * trial.steps / trial.seconds))
        (times,), _ = race(lambda: training(name, env, steps), repeats=3)  # noqa: B023
        row(f"`{name}`", trial.engine, spread([steps / t / 1e6 for t in times]))


if __name__ == "__main__":
    engines()
    agents()
