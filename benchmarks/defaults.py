"""How well `auto`, the defaults and the diagnosis do: python FILE [PART...]

Each run is the `train` command. The rules were tuned on seeds below 200, of runs and of worlds.
"""

import contextlib
import io
import json
import math
import shlex
import statistics
import sys
import tempfile
import time

import numpy as np
from timing import header, row

from rlsuite.cli import main
from rlsuite.envs.description import describe
from rlsuite.envs.registry import WORLDS, make_env

SEEDS = range(3000, 3010)
TOY_TEXT = [
    *("FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1"),
    *("Taxi-v4", "Blackjack-v1"),
]
HIDDEN = [name for name in WORLDS if describe(make_env(name)).pomdp]
VISIBLE = [name for name in (*WORLDS, *TOY_TEXT) if name not in HIDDEN]
CONTROL = "CartPole-v1", "MountainCar-v0", "Acrobot-v1", "Pendulum-v1", "MountainCarContinuous-v0"


def run(command):
    """Its JSON, with the seconds that it took."""
    printed, started = io.StringIO(), time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.suppress(SystemExit),
    ):
        main([*shlex.split(command.removeprefix("rlsuite ")), "--json", "--out", f"{folder}/run"])
    return json.loads(printed.getvalue()) | {"wall": time.perf_counter() - started}


def closed(result):
    """JSON has no −∞, which is what a policy that never ends has closed."""
    return -math.inf if result["gap_closed"] is None else result["gap_closed"]


def over_seeds(flags):
    return [run(f"train {flags} --seed {seed}") for seed in SEEDS]


def spread(shares):
    return f"{100 * statistics.median(shares):.1f} ({100 * min(shares):.1f})"


def agent_of(result):
    return f"`{result['command'].split()[3]}`"


def auto(worlds=VISIBLE):
    header("World", "Agent", "Seeds with 95%", "Gap closed, % (least)", "Most seconds")
    for name in worlds:
        results = over_seeds(f"--agent auto --env {name}")
        shares, slowest = [*map(closed, results)], max(each["wall"] for each in results)
        good = sum(share >= 0.95 for share in shares)
        row(name, agent_of(results[0]), good, spread(shares), f"{slowest:.1f}")


def hidden():
    auto(HIDDEN)


def random_worlds(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    for seed in SEEDS:
        paid = pick({}, {"goal_reward": 1, "step_reward": 0, "gamma": 0.99})
        maze = {"size": rng.integers(10, 50), "loops": pick(0, 0.1), "slip": pick(0, 0.1, 0.2)}
        yield "mazes", "maze", maze | paid | {"seed": seed}
        yield (
            "chains",
            *pick(
                ("river-swim", {"states": rng.integers(5, 35), "left_reward": pick(0.001, 0.01)}),
                ("deep-sea", {"size": rng.integers(8, 50), "seed": seed}),
                ("forest", {"states": rng.integers(4, 30), "fire": 0.02, "gamma": 0.97}),
            ),
        )
        garnet = {"states": rng.integers(20, 500), "actions": rng.integers(2, 14)}
        noise = {"branching": rng.integers(1, 15), "reward_std": pick(0, 0.5)}
        yield "garnets", "garnet", garnet | noise | {"seed": seed}


def untuned():
    results = {}
    for kind, name, settings in random_worlds(np.random.default_rng(SEEDS[0])):
        given = " ".join(f"--env-set {key}={value}" for key, value in settings.items())
        results.setdefault(kind, []).append(run(f"train --agent auto --env {name} {given}"))
    header("Ten random", "With 90%", "Gap closed, % (least)", "Most seconds")
    for kind, found in results.items():
        shares, slowest = [*map(closed, found)], max(each["wall"] for each in found)
        row(kind, sum(share >= 0.9 for share in shares), spread(shares), f"{slowest:.1f}")


def control():
    header("World", "Agent", "Median return (least)", "Most seconds")
    for name in CONTROL:
        results = over_seeds(f"--agent auto --env {name} --eval-episodes 100")
        returns = [each["eval_return"] for each in results]
        returned = f"{statistics.median(returns):.1f} ({min(returns):.1f})"
        row(name, agent_of(results[0]), returned, f"{max(each['wall'] for each in results):.1f}")


def q():
    fixed = "--episodes 10000 --set alpha=20/(19+n)"
    header("World", "`q`, fixed α and budget", "`q`", "`q-explore`")
    for name in VISIBLE:
        runs = (over_seeds(f"--env {name} {flags}") for flags in (fixed, "", "--agent q-explore"))
        row(name, *(spread([*map(closed, results)]) for results in runs))


def diagnosis():
    agents = "q", "sarsa", "mc", "adp-greedy", "q --set epsilon=0", "q --set alpha=1"
    failed, named, cured, good, alarms, followed = 0, 0, 0, 0, 0, {}
    for name in (*VISIBLE, *HIDDEN):
        for agent in agents:
            for steps in 1000, 100_000:
                result = run(
                    f"train --env {name} --agent {agent} --steps {steps} --seed {SEEDS[0]}"
                )
                good += closed(result) > 0.99
                alarms += closed(result) > 0.99 and bool(result["diagnosis"])
                failed += closed(result) < 0.9
                if closed(result) < 0.9 and result["diagnosis"]:
                    command = result["diagnosis"][0]["command"]
                    followed[command] = followed.get(command) or run(command)
                    named, cured = named + 1, cured + (closed(followed[command]) >= 0.9)
    header("Runs under 90%", "Diagnosed", "Cured", "Runs over 99%", "False alarms")
    row(failed, named, cured, good, alarms)
    print("\nNot cured:", *(each for each in followed if closed(followed[each]) < 0.9), sep="\n")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("auto", "untuned", "hidden", "control", "q", "diagnosis"):
        globals()[part]()
