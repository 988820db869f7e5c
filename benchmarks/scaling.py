"""Time and memory at 1, 10 and 100 times the usual size. Each job has a fresh process.

A job first runs at a tiny size, so that its time leaves out imports and loading compiled code.
Memory is what the job adds to the process's peak.
"""

import multiprocessing
import resource
import sys
import tempfile
import time

from timing import header, row

import rlsuite


def train(name, env, **budget):
    with tempfile.TemporaryDirectory() as folder:
        agent = rlsuite.make_agent(name, env, seed=0)
        rlsuite.train(agent, env, seed=0, out=folder, **budget)
        rlsuite.load(folder)


def maze(cells, **settings):
    return rlsuite.make_env("maze", size=round(cells**0.5), **settings)


def episodes(n):
    """`q` on grid4x3, saved and loaded; 100,000 episodes"""
    train("q", rlsuite.make_env("grid4x3"), episodes=round(100_000 * n))


def table(n):
    """`q` for 1M steps, saved and loaded; a maze of 10,000 cells"""
    train("q", maze(10_000 * n), steps=1_000_000)


def model(n):
    """`sweeping` for 300,000 steps, saved and loaded; a maze of 900 cells"""
    train("sweeping", maze(900 * n), steps=300_000)


def discounted(n):
    """`solve` at γ = 0.99; a slippery maze of 10,000 cells"""
    rlsuite.solve(rlsuite.MDP.from_env(maze(10_000 * n, loops=0.3, slip=0.2), 0.99))


def undiscounted(n):
    """`solve` at γ = 1; the same"""
    rlsuite.solve(rlsuite.MDP.from_env(maze(10_000 * n, loops=0.3, slip=0.2)))


def random(n):
    """`solve`; a `garnet` of 10,000 states"""
    rlsuite.solve(rlsuite.MDP.from_env(rlsuite.make_env("garnet", states=round(10_000 * n))))


def peak_mb():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(job, size):
    job(0.01)
    before, started = peak_mb(), time.perf_counter()
    job(size)
    return f"{time.perf_counter() - started:.2g} s, {peak_mb() - before:.0f} MB", before


if __name__ == "__main__":
    header("Job; the usual size", "1×", "10×", "100×")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for job in episodes, table, model, discounted, undiscounted, random:
            pool.apply(job, [0.01])  # compiling has a peak of its own
            cells, before = zip(*(pool.apply(measure, [job, n]) for n in (1, 10, 100)), strict=True)
            row(job.__doc__, *cells)
    print(f"\nA process holds about {before[0]:.0f} MB before its job.")
