"""The estimated models in docs/development/benchmarks.md: python benchmarks/estimates.py [CELLS...]

Each row runs `rlsuite solve` on CartPole, with seeds that no tuning used. It takes a quarter of an
hour in all.
"""

import json
import statistics
import subprocess
import sys
import time

SEEDS = range(1000, 1010)
TARGET = 195


def run(cells, seed):
    """The real mean return, the cells visited, and the seconds that the whole command took."""
    command = f"-m rlsuite solve --env CartPole-v1 --discretize {cells} --seed {seed} --json"
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *command.split()], capture_output=True, check=True)
    found = json.loads(done.stdout)
    return found["mean_return"], found["coverage"]["states_visited"], time.perf_counter() - started


if __name__ == "__main__":
    print(f"| Cells | Visited | Return | Range | Seeds with {TARGET} or more | Seconds (most) |")
    print("|---|--:|--:|--:|--:|--:|")
    for cells in sys.argv[1:] or ("kmeans:200", "grid:3x3x6x6", "grid:6"):
        returns, visited, seconds = zip(*(run(cells, seed) for seed in SEEDS), strict=True)
        print(
            f"| `{cells}` | {statistics.median(visited):.0f} | {statistics.median(returns):.0f} "
            f"| {min(returns):.0f} to {max(returns):.0f} | {sum(r >= TARGET for r in returns)} "
            f"| {statistics.median(seconds):.0f} ({max(seconds):.0f}) |",
            flush=True,
        )
