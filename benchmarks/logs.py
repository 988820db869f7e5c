"""How safe `fit` is, how often `estimate_value` is right, and what both cost, against exact values.

python benchmarks/logs.py [intervals] [safety] [continuous] [size] [--seed FIRST] [--logs N]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from timing import header, row

import rlsuite

ROOT = Path(__file__).parent.parent
# Each has its discount, and the steps after which an episode is cut short.
WORLDS = {
    "grid4x3": (1.0, 200),
    "FrozenLake-v1": (0.99, 100),
    "envs/inventory.py": (0.95, 50),
}


def model_of(name):
    env = rlsuite.make_env(str(ROOT / name) if "/" in name else name)
    return rlsuite.MDP.from_env(env, WORLDS[name][0])


def churn():
    """A member pays 10 a month, or 9 on an offer, and leaves so rarely that many logs miss it."""
    return rlsuite.MDP.from_outcomes(
        1,
        2,
        state=0,
        action=[0, 0, 1, 1],
        next_state=0,
        probability=[0.995, 0.005, 0.998, 0.002],
        reward=[10, 10, 9, 9],
        terminated=[False, True, False, True],
        gamma=0.95,
    )


def mixed(mdp, epsilon):
    """The optimal policy, with that chance of any legal action."""
    best = np.eye(mdp.n_actions)[rlsuite.solve(mdp).policy]
    return (1 - epsilon) * best + epsilon * mdp.legal / mdp.legal.sum(axis=1, keepdims=True)


def worth(mdp, policy):
    return rlsuite.score(policy, mdp, greedy=False).policy_value


def sample(mdp, policy, episodes, limit, rng):
    """A log's columns. All the episodes are played side by side, which `collect` cannot do."""
    rows = np.repeat(np.arange(mdp.legal.size), np.diff(mdp.offsets))
    ladder, chances = rows + mdp.cumulative[:-2], policy.cumsum(axis=1)
    episode, s, steps = np.arange(episodes), rng.choice(mdp.n_states, episodes, p=mdp.start), []
    for _ in range(limit):
        a = (rng.random((len(s), 1)) * chances[s, -1:] >= chances[s]).sum(axis=1)
        i = ladder.searchsorted(s * mdp.n_actions + a + rng.uniform(1e-9, 1 - 1e-9, len(s)))
        ends = mdp.terminated[i]
        steps.append((episode, s, a, mdp.reward[i], mdp.next_state[i], ends, policy[s, a]))
        episode, s = episode[~ends], mdp.next_state[i][~ends]
        if not len(s):
            break
    columns = [*map(np.concatenate, zip(*steps, strict=True))]
    order = columns[0].argsort(kind="stable")
    names = "episode", "state", "action", "reward", "next_state", "terminated", "propensity"
    return {name: column[order] for name, column in zip(names, columns, strict=True)}


def intervals(seed, logs):
    """A cell is the share of the finite intervals that hold the value, and their median width."""
    sizes = 30, 50, 100, 200, 1000
    header("World", "Method", "Exact value", *(f"{n:,} episodes" for n in sizes))
    worlds = {name: (model_of(name), limit) for name, (_, limit) in WORLDS.items()}
    for name, (mdp, limit) in (worlds | {"churn": (churn(), 12)}).items():
        for method, epsilon in ("fqe", 0.0), ("dr", 0.2), ("is", 0.2):
            behaviour, target, cells = mixed(mdp, 0.3), mixed(mdp, epsilon), []
            exact, estimate = worth(mdp, target), partial(rlsuite.estimate_value, method=method)
            for episodes in sizes:
                found = []
                for i in range(seed, seed + (logs if episodes < 1000 else logs // 2)):
                    log = sample(mdp, behaviour, episodes, limit, np.random.default_rng(i))
                    found.append(estimate(target, log, gamma=mdp.gamma, seed=i))
                cells.append(coverage(found, exact))
            row(name, method, f"{exact:.4g}", *cells)


def coverage(estimates, exact):
    finite = [(each.low, each.high) for each in estimates if np.isfinite(each.low)]
    if not finite:
        return "all infinite"
    (low, high), infinite = np.transpose(finite), 1 - len(finite) / len(estimates)
    text = f"{np.mean((low <= exact) & (exact <= high)):.1%}, {np.median(high - low):.3g}"
    return f"{text} ({infinite:.1%} infinite)" if infinite else text


def safety(seed, logs):
    """Values are on a scale from the random policy, 0, to the optimum, 1.

    A cell is about the policies that `fit` gave. The logs that it refused are counted apart.
    """
    sizes = 10, 100, 1000, 10_000
    header("World", "Random actions", "Logged", *(f"{n:,} episodes" for n in sizes))
    for name, (gamma, limit) in WORLDS.items():
        mdp = model_of(name)
        env, low, high = rlsuite.MDPEnv(mdp), worth(mdp, mixed(mdp, 1)), worth(mdp, mixed(mdp, 0))
        for epsilon in 0.1, 0.5, 1.0:
            behaviour, cells = mixed(mdp, epsilon), []
            logged = (worth(mdp, behaviour) - low) / (high - low)
            for episodes in sizes:
                values, refused = [], 0
                for i in range(seed, seed + (logs if episodes < 10_000 else logs // 10)):
                    log = sample(mdp, behaviour, episodes, limit, np.random.default_rng(i))
                    try:
                        agent = rlsuite.fit(log, env=env, gamma=gamma, seed=i)
                    except rlsuite.RlsuiteError:
                        refused += 1
                        continue
                    values.append((rlsuite.score(agent, mdp).policy_value - low) / (high - low))
                worse = np.mean(np.array(values) < logged - 0.05)
                note = f" ({refused / (refused + len(values)):.1%} refused)" if refused else ""
                cells.append(f"{np.median(values):.3f}, {worse:.1%}{note}")
            row(name, f"{epsilon:.0%}", f"{logged:.3f}", *cells)


class Leaning:
    """Pushes CartPole's cart the way that its pole is falling, but at random with some chance."""

    scored_as_followed = True

    def __init__(self, env, epsilon):
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.epsilon = epsilon

    def predict(self, obs):
        return int(obs[2] + 0.3 * obs[3] > 0)

    def action_probabilities(self, obs):
        return self.epsilon / 2 + (1 - self.epsilon) * np.eye(2)[self.predict(obs)]


def continuous(seed, logs):
    """There is no exact value, so that of 5,000 episodes stands in for it."""
    env, gamma = gym.make("CartPole-v1"), 0.95
    target, behaviour = Leaning(env, 0.7), Leaning(env, 0.8)
    played = rlsuite.collect(env, target, episodes=5000, epsilon=0, seed=10**6)
    lengths = np.diff(np.append(np.flatnonzero(played.beginnings), len(played)))
    exact = np.mean((1 - gamma**lengths) / (1 - gamma))
    found = {"dr": [], "is": []}
    for i in range(seed, seed + logs // 5):
        log = rlsuite.collect(env, behaviour, episodes=100, epsilon=0, seed=i)
        for method, results in found.items():
            results.append(rlsuite.estimate_value(target, log, gamma=gamma, method=method, seed=i))
    header("World", "Method", "Reference value", "100 episodes")
    for method, results in found.items():
        row("CartPole-v1", method, f"{exact:.4g}", coverage(results, exact))


def size(seed, logs):
    """The whole `rlsuite fit` command, which reads a CSV file, fits, estimates and saves."""
    header("World", "Rows", "MB of CSV", "CPU s", "Peak MB", "An interval")
    garnet = rlsuite.make_env("garnet", states=5000)
    worlds = {"envs/inventory.py": model_of("envs/inventory.py")}
    worlds["garnet, 5,000 states"] = rlsuite.MDP.from_env(garnet, 0.95)
    for name, mdp in worlds.items():
        for episodes in 20, 2000, 20_000:  # the first is to compile
            log = sample(mdp, mixed(mdp, 0.5), episodes, 50, rng := np.random.default_rng(seed))
            log["reward"] = log["reward"] + rng.normal(size=len(log["reward"]))
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "log.csv")
                table = np.column_stack([*log.values()])
                np.savetxt(file, table, "%.10g", ",", header=",".join(log), comments="")
                seconds, megabytes, result = _cost("fit", file, "--out", Path(folder, "run"))
                if episodes > 20:
                    told = "no" if result["estimate"]["low"] is None else "yes"
                    stored = f"{file.stat().st_size / 1e6:.0f}"
                    row(name, f"{len(table):,}", stored, f"{seconds:.1f}", f"{megabytes:.0f}", told)


def _cost(*words):
    command = [sys.executable, "-m", "rlsuite", *map(str, words), "--gamma", "0.95", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        printed, usage = child.stdout.read(), os.wait4(child.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000, json.loads(printed)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (intervals, safety, continuous, size)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=1000, help="the defaults were tuned below 1000")
    parser.add_argument("--logs", type=int, default=200)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in given.parts:
        parts[name](given.seed, given.logs)
