"""From a `step` function to a policy, at a real size: python FILE [builders|mdpax|sizes ...]

Each job has a new process. Needs Linux.
"""

import importlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time

from timing import header, row, spread


def ours(name, places=None, may_compile=True, solves=True):
    import rlsuite
    from rlsuite.models import functions

    world = importlib.import_module(f"worlds.{name}")
    world.PLACES = places
    if not may_compile:
        functions.WORTH_COMPILING = 10**12
    started = time.perf_counter()
    mdp = rlsuite.MDP.from_function(world.step, world.start, world.actions, world.gamma)
    built = time.perf_counter()
    value = rlsuite.solve(mdp).start_value if solves else None
    times = {"building": built - started, "solving": time.perf_counter() - built}
    return times | {"value": value, "states": mdp.n_states, "outcomes": len(mdp.reward)}


def with_mdpax(devices):
    """The perishable stock in JAX, with the same 26 demands, by value iteration to 1e-6."""
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={devices}"
    import jax

    jax.config.update("jax_enable_x64", True)
    import jax.numpy as jnp
    from mdpax.core.problem import Problem
    from mdpax.solvers.value_iteration import ValueIteration

    chances = jax.scipy.stats.poisson.pmf(jnp.arange(26), 4)
    strides = 11 ** jnp.arange(5, dtype=jnp.int32)[::-1]

    class Perishable(Problem):
        name = "perishable"

        def _construct_state_space(self):
            return jnp.indices([11] * 5).reshape(5, -1).T

        def _construct_action_space(self):
            return jnp.arange(11, dtype=jnp.int32)

        def _construct_random_event_space(self):
            return jnp.arange(26, dtype=jnp.int32)

        def state_to_index(self, state):
            return (state * strides).sum()

        def random_event_probability(self, state, action, demand):
            return chances[demand[0]] / chances.sum()

        def transition(self, state, action, demand):
            unmet, left = demand[0], []
            for units in state:
                left.append(jnp.maximum(units - unmet, 0))
                unmet = jnp.maximum(unmet - units, 0)
            cost = 3 * action[0] + 5 * unmet + 7 * left[0] + sum(left[1:])
            return jnp.stack([*left[1:], action[0]]), -cost

    found = ValueIteration(Perishable(), gamma=0.95, epsilon=2e-6, verbose=0).solve()
    return {"orders": found.policy[:3, 0].tolist()}


def job(call, cores=None, cache=None):
    """What a call returns, with its process's seconds and peak memory."""
    env = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))] if cores == 1 else []
    started = time.perf_counter()
    printed = subprocess.check_output([*pinned, sys.executable, __file__, "--", call], env=env)
    return json.loads(printed.splitlines()[-1]) | {"seconds": time.perf_counter() - started}


def builders():
    """Here each branch is an outcome. Python's builder takes minutes, and so runs once."""
    header("Perishable stock, on one core", "Seconds", "M branches/s", "Ratio")
    slow = job("ours('perishable', may_compile=False, solves=False)", 1)
    fast = [job("ours('perishable', solves=False)", 1)["building"] for _ in range(4)][1:]
    for work, times in ("In Python", [slow["building"]]), ("Compiled, compiling included", fast):
        paces = [slow["outcomes"] / t / 1e6 for t in times]
        row(work, spread(times), spread(paces), spread([slow["building"] / t for t in times]))


def mdpax():
    header("Perishable stock", "rlsuite, s", "Start value", "mdpax, s", "Ratio")
    cold, warm, theirs = [], [], []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            cold.append(job("ours('perishable')", cache=cache))
            warm.append(job("ours('perishable')", cache=cache))
        theirs.append(min(job(f"with_mdpax({n})")["seconds"] for n in {1, os.cpu_count()}))
    for work, runs in ("The first run after installing", cold), ("A later run", warm):
        times = [run["seconds"] for run in runs]
        ratios = [b / a for a, b in zip(times, theirs, strict=True)]
        row(work, spread(times), f"{runs[0]['value']:.6f}", spread(theirs), spread(ratios))


def sizes():
    header("Three queues", "M outcomes", "Building, s", "Solving, s", "Peak MB")
    job("ours('three_queues', 30)")
    for places in 46, 100:
        runs = [job(f"ours('three_queues', {places})") for _ in range(3)]
        cells = (spread([run[key] for run in runs], 4) for key in ("building", "solving", "mb"))
        row(f"{runs[0]['states']:,} states", f"{runs[0]['outcomes'] / 1e6:.3g}", *cells)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--"]:
        found = eval(sys.argv[2])
        print(json.dumps(found | {"mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3}))
    else:
        parts = {"builders": builders, "mdpax": mdpax, "sizes": sizes}
        for name in sys.argv[1:] or parts:
            parts[name]()
