"""Solves small models in exact fractions, sharing no code with the planners."""

import itertools
from fractions import Fraction

import numpy as np

from tests.helpers import table


def wild_mdp(seed, gamma, n_states=4):
    """Rewards from 1e-9 to 1e9, chances down to 1e-17, and many that tie or nearly do."""
    rng, rows = np.random.default_rng(seed), []
    sizes = 10.0 ** rng.integers(-9, 10, 4) * rng.choice([1, rng.uniform(0.1, 1)], 4)
    for s, a in itertools.product(range(n_states), range(2)):
        rare = rng.choice([0.5, 0.3, 1e-5, 1e-9, 1e-17], rng.integers(3)) / 2
        reward = rng.choice(sizes) * rng.choice([-1, -1, 0, 1])
        for i, chance in enumerate([1 - rare.sum(), *rare]):
            ends = rng.random() < (0.6 if i else 0.25)
            paid = reward if rng.random() < 0.7 else rng.choice(sizes) * rng.choice([-1, 1])
            rows.append((s, a, rng.integers(n_states), chance, paid, ends))
    return table(rows, gamma)


def outcomes(mdp, s, a):
    """(chance, reward, next state or None), with the chances scaled to sum to exactly 1."""
    span = range(*mdp.offsets[s * mdp.n_actions + a :][:2])
    total = sum(Fraction(mdp.probability[i]) for i in span)
    return [
        (
            Fraction(mdp.probability[i]) / total,
            Fraction(mdp.reward[i]),
            None if mdp.terminated[i] else int(mdp.next_state[i]),
        )
        for i in span
    ]


def exact_values(mdp, policy, paid=lambda reward: reward):
    """V^π. At γ = 1 it discounts by 10⁻²⁰⁰ a step, and reads an immense value as infinite."""
    n, gamma = mdp.n_states, min(Fraction(mdp.gamma), 1 - Fraction(1, 10**200))
    system = [[Fraction(s == t) for t in range(n + 1)] for s in range(n)]
    for s, row in enumerate(system):
        for chance, reward, s_next in outcomes(mdp, s, policy[s]):
            row[n] += chance * paid(reward)
            if s_next is not None:
                row[s_next] -= gamma * chance
    for s, pivot in enumerate(system):
        for row in system:
            if row is not pivot and (factor := row[s] / pivot[s]):
                row[:] = [x - factor * y for x, y in zip(row, pivot, strict=True)]
    values = [row[n] / row[s] for s, row in enumerate(system)]
    return [v if abs(v) < 10**100 else np.inf if v > 0 else -np.inf for v in values]


def settled_values(mdp, policy):
    """V^π, with NaN where the total swings for ever without settling."""
    values = exact_values(mdp, policy)
    sizes = exact_values(mdp, policy, abs) if mdp.gamma == 1 else values
    pairs = zip(values, sizes, strict=True)
    return [np.nan if size == np.inf and abs(v) < np.inf else v for v, size in pairs]


def optimal_values(mdp):
    by_state = zip(*(settled_values(mdp, policy) for policy in every_policy(mdp)), strict=True)
    return [max((v for v in values if v is not np.nan), default=-np.inf) for values in by_state]


def every_policy(mdp):
    return list(itertools.product(*map(np.flatnonzero, mdp.legal)))


def distance(values, exact):
    """The largest error, less the 10⁻¹⁰⁰ that the stand-in for γ = 1 may account for."""
    pairs = list(zip(values, exact, strict=True))
    if any(v != x for v, x in pairs if np.isinf(v) or isinstance(x, float)):
        return np.inf
    errors = [abs(Fraction(v) - x) for v, x in pairs if np.isfinite(v)]
    return max(errors, default=0) - Fraction(1, 10**100)
