"""Q-learning on FrozenLake8x8, against the same algorithm as a jitted JAX scan.

JAX gets every advantage that keeps the work the same: single precision, a padded table, and all
its random numbers drawn in one call. Neither side's compiling is timed. Both may use every core.
"""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from joblib import Parallel, cpu_count, delayed
from timing import header, race, rates

import rlsuite

ENV = gym.make("FrozenLake8x8-v1")
MDP = rlsuite.MDP.from_env(ENV)
TIME_LIMIT = ENV.spec.max_episode_steps

P = ENV.unwrapped.P
TABLE = np.array([[(P[s][a] * 3)[:3] for a in range(4)] for s in range(64)])
CUMULATIVE = jnp.array(TABLE[..., 0].cumsum(axis=-1)[..., :2])
NEXT, REWARD, ENDS = (jnp.array(TABLE[..., i], t) for i, t in enumerate((int, float, bool), 1))


def step(carry, u):
    q, visits, s, length = carry
    ties = jnp.cumsum((q[s] == q[s].max()) | (u[0] < 0.2))
    a = jnp.sum(ties <= u[1] * ties[-1]).clip(0, 3)
    i = jnp.sum(CUMULATIVE[s, a] <= u[2])
    s_next, ends = NEXT[s, a, i], ENDS[s, a, i]
    visits = visits.at[s, a].add(1)
    target = REWARD[s, a, i] + jnp.where(ends, 0.0, 0.99 * q[s_next].max())
    q = q.at[s, a].add(20 / (19 + visits[s, a]) * (target - q[s, a]))
    over = ends | (length + 1 >= TIME_LIMIT)
    return (q, visits, jnp.where(over, 0, s_next), jnp.where(over, 0, length + 1)), None


def with_jax(seeds, steps):
    def learn(seed):
        draws = jax.random.uniform(jax.random.key(seed), (steps, 3))
        return jax.lax.scan(step, (jnp.zeros((64, 4)), jnp.zeros((64, 4)), 0, 0), draws)[0][0]

    run = jax.jit(learn if seeds == 1 else jax.vmap(learn))
    keys = 0 if seeds == 1 else jnp.arange(seeds)
    return lambda: np.asarray(run(keys)).reshape(seeds, 64, 4)


def with_rlsuite(seeds, steps, workers=1):
    """Seeds are spread over workers by joblib, as `rlsuite compare` spreads them."""

    def learn(seed):
        agent = rlsuite.make_agent("q", ENV, seed=seed)
        return rlsuite.train(agent, ENV, steps=steps, seed=seed).agent.q_values

    return lambda: Parallel(workers)(map(delayed(learn), range(seeds)))


def median_value(tables):
    return np.median([rlsuite.score(q.argmax(axis=1), MDP).policy_value for q in tables])


def compare(seeds, steps, peer, workers):
    ours = [with_rlsuite(seeds, steps, n) for n in workers]
    (theirs, *times), tables = race(with_jax(seeds, steps), *ours)
    for n, seconds, q in zip(workers, times, tables[1:], strict=True):
        work = f"Q-learning, {seeds} × {steps:,} steps, {n} worker{'s' * (n > 1)}"
        quality = f"{median_value(q):.3f} and {median_value(tables[0]):.3f}"
        rates(work, seconds, theirs, f"{peer}; {quality}", [seeds * steps] * 2)


def main(many_seeds=True):
    header("Work", "rlsuite, M steps/s", "Peer, M steps/s", "Ratio", "Peer; policy values")
    compare(1, 10_000_000, "JAX `scan`", [1])
    if many_seeds:
        compare(64, 1_000_000, "JAX `vmap`", sorted({1, cpu_count()}))


if __name__ == "__main__":
    main()
