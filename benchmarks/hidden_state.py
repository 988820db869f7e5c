"""The POMDP solver's bounds, and how well agents learn where the state is hidden.

Any .pomdp files that are named on the command line are solved too, for 10 and for 30 seconds.
"""

import sys
from pathlib import Path

from timing import header, race, row, spread

import rlsuite

SEEDS = range(1000, 1010)  # no default was tuned on these


def model_of(world):
    return rlsuite.POMDP.from_env(rlsuite.make_env(world))


def bounds(work, seconds, solution):
    lower, upper = solution.start_value, solution.upper_bound
    row(work, seconds, f"{lower:.4f}", f"{upper:.4f}", f"{upper - lower:.2g}")


def solving(files):
    header("World", "Seconds", "Lower", "Upper", "Gap")
    for world in "tiger", "rock-sample":
        (times,), (solution,) = race(lambda world=world: rlsuite.solve(model_of(world)))
        bounds(world, spread(times, 2), solution)
    for file in files:
        for seconds in 10, 30:
            bounds(Path(file).stem, seconds, rlsuite.solve(model_of(file), seconds=seconds))


def learning():
    header("Agent", "World", "Steps", "Value", "Optimum", "Seconds")
    for name, world, steps, settings in (
        ("latent-model", "tiger", 100_000, {}),
        ("latent-model", "tiger", 100_000, {"states": 2}),
        ("latent-model", "t-maze", 30_000, {}),
        ("q", "t-maze", 100_000, {"memory": 4}),
        ("q", "t-maze", 100_000, {}),
    ):
        pomdp, scores, times = model_of(world), [], []
        for seed in SEEDS:
            env = rlsuite.make_env(world)
            agent = rlsuite.make_agent(name, env, seed=seed, **settings)
            times.append(rlsuite.train(agent, env, steps=steps, seed=seed).seconds)
            scores.append(rlsuite.score(agent, pomdp))
        label = " ".join([name, *(f"{key}={value}" for key, value in settings.items())])
        values, best = [each.policy_value for each in scores], f"{scores[0].upper_bound:.4g}"
        row(label, world, f"{steps:,}", spread(values, 4), best, spread(times, 2))


if __name__ == "__main__":
    solving(sys.argv[1:])
    learning()
