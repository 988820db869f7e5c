"""Times and scores the tuned configs: python benchmarks/approximation.py [CONFIG...]

Each file in configs/tuned/ is trained on ten seeds that no tuning used. A run is scored by its
exact policy loss where the model is known, and otherwise by its greedy mean return over 100
episodes. The table takes about ten minutes, mostly for LunarLander; name files to run only those.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import statistics
import sys
import time
from pathlib import Path

import rlsuite
from rlsuite.envs.description import describe
from rlsuite.evaluation.measures import known_model
from rlsuite.runs.config import RunConfig
from rlsuite.runs.trials import Trials

SEEDS = range(1000, 1010)
EPISODES = 100
CONFIGS = Path(__file__).parents[1] / "configs" / "tuned"
# A return to reach, or a policy loss to stay within.
TARGETS = {
    **{f"cartpole-{name}": 475 for name in ("dqn", "reinforce", "es", "fqi", "actor-critic")},
    "cartpole-ppo": 475,
    "cartpole-q-kmeans": 195,
    "cartpole-lookahead": 195,
    "mountaincar-linear-sarsa": -110,
    "acrobot-dqn": -100,
    "pendulum-lookahead": -250,
    "pendulum-es": -250,
    "pendulum-ppo": -200,
    "lunarlander-ppo": 200,
    **{f"grid4x3-{n}": 0.05 for n in ("linear-q", "fqi", "dqn", "reinforce", "actor-critic", "es")},
    "grid4x3-ppo": 0.05,
}


def run(config, seed, target):
    """The score, whether it meets the target, and the CPU seconds that training took."""
    env = rlsuite.make_env(config.env, **config.env_settings)
    started = time.process_time()
    agent = rlsuite.make_agent(config.agent, env, seed=seed, **config.settings)
    rlsuite.train(agent, env, steps=config.steps, seed=seed)
    seconds = time.process_time() - started
    if mdp := known_model(agent, describe(env)):
        loss = rlsuite.score(agent, mdp).policy_loss
        return loss, loss <= target, seconds
    mean = Trials(agent, env, 10**6 + seed).mean(EPISODES)
    return mean, mean >= target, seconds


if __name__ == "__main__":
    print("| Config | Steps | Target | Median | Range | Seeds on target | CPU s, median (most) |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in [Path(given).stem for given in sys.argv[1:]] or TARGETS:
        config, target = RunConfig.read(CONFIGS / f"{name}.toml"), TARGETS[name]
        run(config.updated(name, steps=2000), 0, target)  # so that no seed's time is for compiling
        scores, met, seconds = zip(*(run(config, seed, target) for seed in SEEDS), strict=True)
        digits = 3 if abs(target) < 1 else 1
        low, middle, high = (f"{f(scores):.{digits}f}" for f in (min, statistics.median, max))
        print(
            f"| `{name}` | {config.steps:,} | {target} | {middle} | {low} to {high} | {sum(met)} "
            f"| {statistics.median(seconds):.2f} ({max(seconds):.2f}) |",
            flush=True,
        )
