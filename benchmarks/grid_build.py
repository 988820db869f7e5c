"""Time and memory to build a large grid from its file: python benchmarks/grid_build.py [SIDE...]

Each build has a fresh process. Its time runs from the file to the first step, and includes
importing SciPy and pydantic; its memory is the whole process's peak.
"""

import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rlsuite

REPEATS = 3


def write_map(path, side):
    """Slippery, so three outcomes an action, and with no walls, so that every cell is a state."""
    cells = np.where(np.random.default_rng(0).random((side, side)) < 0.05, "H", ".")
    cells[:2, :2] = cells[-2:, -2:] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    rows = "\n".join(map("".join, cells))
    path.write_text(f'step_reward = -0.04\nslip = 0.2\nmap = """\n{rows}\n"""\n')


def build(path):
    started = time.perf_counter()
    env = rlsuite.make_env(path)
    env.reset(seed=0)
    env.step(0)
    seconds = time.perf_counter() - started
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(side):
    with tempfile.TemporaryDirectory() as folder:
        write_map(path := Path(folder, "grid.toml"), side)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            runs = [pool.apply(build, [path]) for _ in range(REPEATS)]
    return [statistics.median(column) for column in zip(*runs, strict=True)]


if __name__ == "__main__":
    sides = [int(side) for side in sys.argv[1:]] or [500, 1000, 2000]
    fixed_seconds, fixed_mb = measure(4)
    fixed = f"{fixed_seconds:.2f} s and {fixed_mb:.0f} MB"
    print(f"Medians of {REPEATS}. The costs a cell leave out a 4×4 grid's {fixed}.")
    print(f"{'grid':>11} {'seconds':>8} {'peak MB':>8} {'µs a cell':>10} {'bytes a cell':>13}")
    for side in sides:
        seconds, mb = measure(side)
        each = (seconds - fixed_seconds) * 1e6 / side**2, (mb - fixed_mb) * 1e6 / side**2
        print(f"{f'{side}×{side}':>11} {seconds:8.2f} {mb:8.0f} {each[0]:10.2f} {each[1]:13.0f}")
