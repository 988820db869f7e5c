"""Picking among legal actions."""

import math

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.jit import rule


@rule
def first_best(values: np.ndarray, legal: Bools) -> int:
    best = -1
    for a in range(len(values)):
        if legal[a] and (best < 0 or values[a] > values[best]):
            best = a
    return best


@rule
def best_value(values: Floats, legal: Bools) -> float:
    best = -np.inf
    for a in range(len(values)):
        value = values[a]  # read whether legal or not, which needs no branch
        best = max(best, value if legal[a] else -np.inf)
    return best


@rule
def best_action(values: Floats, legal: Bools, rng: np.random.Generator) -> int:
    """Ties are broken at random: always taking the first would leave most of a world unseen."""
    best, last_best, ties = best_value(values, legal), 0, 0
    for a in range(len(values)):
        # Not an `if`, which would be mispredicted on most steps.
        is_best = legal[a] & (values[a] >= best)
        ties, last_best = ties + is_best, last_best + is_best * a
    if ties > 1:
        skip = int(rng.random() * ties)
        for a in range(len(values)):
            skip -= legal[a] & (values[a] == best)
            if skip < 0:
                return a
    return int(last_best)


@rule
def is_only_best(values: Floats, legal: Bools, chosen: int) -> bool:
    if not (chosen < len(values) and legal[chosen]):
        return False
    as_good = 0
    for a in range(len(values)):
        as_good += legal[a] & (values[a] >= values[chosen])
    return as_good == 1


@rule
def any_action(legal: Bools, rng: np.random.Generator) -> int:
    skip = int(rng.random() * count(legal))
    chosen = 0
    for a in range(len(legal)):
        skip -= legal[a]
        chosen += skip >= 0
    return int(chosen)


@rule
def sample(weights: Floats, rng: np.random.Generator) -> int:
    """An index drawn from probabilities, and never one whose probability is 0."""
    left, chosen = rng.random(), 0
    for a in range(len(weights)):
        if weights[a] > 0 and left >= 0:
            chosen = a
            left -= weights[a]
    return chosen


@rule
def shuffle(items: Ints, rng: np.random.Generator) -> None:
    for i in range(len(items) - 1, 0, -1):
        j = int(rng.random() * (i + 1))
        items[i], items[j] = items[j], items[i]


@rule
def count(flags: Bools) -> int:
    total = 0
    for i in range(len(flags)):
        total += flags[i]
    return total


@rule
def spread_over_best(values: Floats, legal: Bools, epsilon: float, out: Floats) -> None:
    """Fill `out` with the ε-greedy policy. It may be `values` itself."""
    best, n_legal = best_value(values, legal), count(legal)
    ties = 0
    for a in range(len(values)):
        ties += legal[a] & (values[a] == best)
    for a in range(len(values)):
        greedy = (1 - epsilon) / ties if values[a] == best else 0.0
        out[a] = greedy + epsilon / n_legal if legal[a] else 0.0


@rule
def softmax(values: Floats, legal: Bools, temperature: float, out: Floats) -> tuple[float, float]:
    """Fill `out` with exp((value − best) / temperature) / total. Returns best and total."""
    best, total = best_value(values, legal), 0.0
    for a in range(len(values)):
        out[a] = math.exp((values[a] - best) / temperature) if legal[a] else 0.0
        total += out[a]
    for a in range(len(values)):
        out[a] /= total
    return best, total
