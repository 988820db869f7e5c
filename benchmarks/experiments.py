"""`rlsuite compare` as a user runs it: a usual job, its memory, and two workers against one.

Name any of job, memory, workers, overhead and coverage (of the intervals) to run only those.
Each takes a minute or two. Needs Unix.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from timing import header, row, spread

USUAL = "--env grid4x3 --episodes 1000"
LONG = "--agents q,sarsa --env FrozenLake8x8-v1 --seeds 16"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    results: bytes


def compare(flags, folder=None):
    """The whole command, from starting Python to the finished report."""
    with tempfile.TemporaryDirectory() as new:
        out = folder or new
        command = [sys.executable, "-m", "rlsuite", "compare", *flags.split(), "--out", out]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        assert status == 0 and Path(out, "report.html").exists()
        cpu = usage.ru_utime + usage.ru_stime
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Cost(seconds, cpu, peak, Path(out, "results.csv").read_bytes())


def job():
    header("30 seeds × 1,000 episodes on grid4x3", "Seconds, report included", "CPU seconds")
    for agents in "q,sarsa,mc", "q,sarsa,adp":
        compare(f"--agents {agents} {USUAL} --seeds 1")  # fills Numba's cache
        costs = [compare(f"--agents {agents} {USUAL} --seeds 30") for _ in range(3)]
        row(agents, spread([c.seconds for c in costs]), spread([c.cpu_seconds for c in costs]))


def memory():
    header("Seeds of q, sarsa and mc", "Peak MB", "Seconds")
    compare(f"--agents q,sarsa,mc {USUAL} --seeds 1")
    for seeds in 30, 300:
        cost = compare(f"--agents q,sarsa,mc {USUAL} --seeds {seeds}")
        row(seeds, f"{cost.megabytes:.0f}", f"{cost.seconds:.1f}")


def workers():
    header("32 runs of 60 million steps", "One worker, s", "Two workers, s", "Ratio", "Same bytes")
    compare(f"{LONG} --steps 10")
    one, two = (compare(f"{LONG} --steps 60000000 --workers {n}") for n in (1, 2))
    times = (f"{value:.3g}" for value in (one.seconds, two.seconds, one.seconds / two.seconds))
    row("FrozenLake8x8-v1", *times, one.results == two.results)


def overhead():
    """The report's time is that of the same command on a folder whose runs are all finished."""
    import rlsuite

    ways, worlds = "epsilon-greedy,softmax,ucb,optimistic,glie", ["FrozenLake8x8-v1", "car-rental"]
    flags = f"--agents q --sweep exploration={ways} --env {' --env '.join(worlds)} --seeds 5"

    def learning(steps):
        started = time.perf_counter()
        for env in map(rlsuite.make_env, worlds):
            for way, seed in itertools.product(ways.split(","), range(5)):
                agent = rlsuite.make_agent("q", env, seed=seed, exploration=way)
                rlsuite.train(agent, env, steps=steps, seed=seed)
        return time.perf_counter() - started

    header("50 runs", "`compare`, s", "Its report, s", "Learning alone, s", "The rest / learning")
    learning(10), compare(f"{flags} --steps 10")
    rounds = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as out:
            whole, report = (compare(f"{flags} --steps 2000000", out).seconds for _ in range(2))
        rounds.append((whole, report, alone := learning(2_000_000), (whole - report) / alone))
    row("2M steps each", *map(spread, zip(*rounds, strict=True)))


def coverage():
    import numpy as np
    from scipy import integrate, stats

    from rlsuite.experiments.statistics import estimate

    header("Of 2,000 simulated intervals, hold the truth", "5 seeds", "10 seeds", "30 seeds")
    for average, law in itertools.product(["iqm", "mean"], [stats.norm, stats.expon]):
        truth = law.mean() if average == "mean" else 2 * integrate.quad(law.ppf, 0.25, 0.75)[0]
        shares = []
        for seeds in 5, 10, 30:
            scores = law.rvs(size=(2000, seeds), random_state=np.random.default_rng(7))
            _, low, high = estimate(scores, average, resamples=1000)
            shares.append(f"{np.mean((low <= truth) & (truth <= high)):.1%}")
        row(f"{average}, {law.name}", *shares)


if __name__ == "__main__":
    parts = {"job": job, "memory": memory, "workers": workers}
    parts |= {"overhead": overhead, "coverage": coverage}
    for name in sys.argv[1:] or parts:
        parts[name]()
