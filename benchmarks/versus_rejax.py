"""DQN and PPO on CartPole against rejax's, and evolution strategies against bare gymnax rollouts.

python benchmarks/versus_rejax.py [ROW ...]

Both sides get one core and the same settings, and are timed by the processor time they use.
Compiling is timed apart, from an empty cache. rejax's evaluation during training is off. A return
is the mean of the policy that a run ends with, or for gymnax, that of its untrained networks.
"""

import os
import tempfile

if hasattr(os, "sched_setaffinity"):  # before any library counts the cores
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ["NUMBA_CACHE_DIR"] = (CACHE := tempfile.TemporaryDirectory()).name

import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import gymnax
import jax
import jax.numpy as jnp
import rejax
from rejax.buffers import ReplayBuffer
from timing import header, race, row, spread

import rlsuite
from rlsuite.runs.trials import Trials

ENV, GAMMA, REPEATS = "CartPole-v1", 0.99, 5

warnings.filterwarnings("ignore", "Explicitly requested dtype")  # gymnax asks JAX for 64 bits


class Side(NamedTuple):
    steps: int
    run: Callable[[], Any]
    mean_return: Callable[[Any], float]  # of what `run` gave


def with_rlsuite(name, steps, **settings):
    def run():
        agent = rlsuite.make_agent(name, env := gym.make(ENV), seed=0, gamma=GAMMA, **settings)
        return rlsuite.train(agent, env, steps=steps, seed=0).agent

    def mean_return(agent):
        return Trials(agent, gym.make(ENV), 0).mean(20)

    return Side(steps, run, mean_return)


def with_rejax(cls, steps, **settings):
    scored = cls.create(env=ENV, gamma=GAMMA, total_timesteps=steps, eval_freq=steps, **settings)
    algorithm = scored.replace(eval_callback=lambda *_: (), skip_initial_evaluation=True)
    train, key = jax.jit(lambda key: algorithm.train(key)[0]), jax.random.PRNGKey(0)
    return Side(
        steps,
        lambda: jax.block_until_ready(train(key)),
        lambda state: scored.eval_callback(scored, state, key)[1].mean(),
    )


def sample_with_replacement(buffer, size, key):
    """As rlsuite samples. rejax's own way is slower: it ranks the whole buffer each time."""
    rows = jax.random.randint(key, (size,), 0, buffer.num_entries)
    return jax.tree.map(lambda column: column[rows], buffer.data)


def dqn(sample, steps=20_000):
    """rejax updates once a step of all its environments, so it gets four, and acts in batches."""
    ReplayBuffer.sample = sample
    jax.clear_caches()  # or a trace of the other sampler might be reused
    shared = {"batch_size": 64}
    ours = {"hidden": [64, 64], "update_every": 4, "warmup": 500, "double": True, "n_steps": 1}
    ours |= {"alpha": 0.001, "epsilon": "max(0.1,1-0.9*step/10000)", "target_every": 200}
    theirs = {"agent_kwargs": {"activation": "relu"}, "num_envs": 4, "fill_buffer": 500}
    theirs |= {"learning_rate": 0.001, "eps_end": 0.1, "exploration_fraction": 10_000 / steps}
    theirs |= {"ddqn": True, "target_update_freq": 200, "polyak": 0.0}
    return (
        with_rlsuite("dqn", steps, buffer_size=steps, **shared, **ours),
        with_rejax(rejax.DQN, steps, buffer_size=steps, **shared, **theirs),
    )


def ppo(envs, rollout, epochs, batch_size, alpha):
    """Whole rollouts, to about 100,000 steps. rlsuite takes them all from one environment."""
    steps = round(100_000 / rollout) * rollout
    ours = {"hidden": [64, 64], "update_every": rollout, "epochs": epochs, "batch_size": batch_size}
    ours |= {"alpha": alpha, "lam": 0.95, "clip": 0.2, "entropy": 0.01}
    theirs = {"agent_kwargs": {"activation": "tanh", "hidden_layer_sizes": (64, 64)}}
    theirs |= {"num_envs": envs, "num_steps": rollout // envs, "num_epochs": epochs}
    theirs |= {"num_minibatches": rollout // batch_size, "learning_rate": alpha}
    theirs |= {"gae_lambda": 0.95, "clip_eps": 0.2, "ent_coef": 0.01}
    return with_rlsuite("ppo", steps, **ours), with_rejax(rejax.PPO, steps, **theirs)


def es(steps=3_200_000, networks=64):
    """gymnax learns nothing, takes each network's best action, and draws its keys in one call."""
    env, params = gymnax.make(ENV)

    def rollout(key):
        first, second, start, rest = jax.random.split(key, 4)
        w1, w2 = jax.random.normal(first, (5, 32)), jax.random.normal(second, (33, 2))

        def step(carry, key):
            obs, state, episodes = carry
            action = jnp.argmax(jnp.tanh(obs @ w1[1:] + w1[0]) @ w2[1:] + w2[0])
            obs, state, _, done, _ = env.step(key, state, action, params)
            return (obs, state, episodes + done), None

        keys = jax.random.split(rest, steps // networks)
        return jax.lax.scan(step, (*env.reset(start, params), 0), keys)[0][2]

    run, keys = jax.jit(jax.vmap(rollout)), jax.random.split(jax.random.key(0), networks)
    theirs = Side(steps, lambda: run(keys).block_until_ready(), lambda ends: steps / ends.sum())
    return with_rlsuite("es", steps, hidden=[32]), theirs


ROWS = {
    "dqn": partial(dqn, ReplayBuffer.sample),
    "dqn-our-sampler": partial(dqn, sample_with_replacement),
    "es": es,
    "es-short": partial(es, 160_000),
    "ppo-defaults": partial(ppo, 64, 4096, 8, 256, 0.0003),  # those of rejax's class
    "ppo-cartpole": partial(ppo, 5, 500, 5, 100, 0.00075),  # rejax's example for CartPole
    "ppo-2048": partial(ppo, 8, 2048, 10, 64, 0.0003),  # the PPO paper's
}


def seconds(job):
    started = time.process_time()
    job()
    return time.process_time() - started


def compare(name, *sides):
    firsts = [seconds(side.run) for side in sides]
    times, results = race(*(side.run for side in sides), repeats=REPEATS, clock=time.process_time)
    usual = map(statistics.median, times)
    compiling = (max(first - later, 0) for first, later in zip(firsts, usual, strict=True))
    returns = (side.mean_return(result) for side, result in zip(sides, results, strict=True))
    steps = sides[0].steps
    row(
        f"{name}, {steps:,} steps",
        *(spread([steps / t / 1e6 for t in each]) for each in times),
        spread([theirs / ours for ours, theirs in zip(*times, strict=True)]),
        "{:.1f} and {:.1f}".format(*compiling),
        "{:.0f} and {:.0f}".format(*returns),
    )


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - ROWS.keys():
        sys.exit(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")
    header("Work", "rlsuite, M steps/s", "Peer, M steps/s", "Ratio", "Compiling, s", "Returns")
    for name in sys.argv[1:] or ROWS:
        compare(name, *ROWS[name]())
