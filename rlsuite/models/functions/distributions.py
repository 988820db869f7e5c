"""The values that a draw can take, and the chance of each."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.models.functions.refusals import ESTIMATE, Refusal

MAX_VALUES = 1_000_000
# Each distribution first makes one real draw, so that NumPy refuses what it always would.
REAL = np.random.default_rng(0)


class Distribution(NamedTuple):
    values: Sequence[Any]
    chances: list[float]
    cut: float = 0.0  # the mass of the values that were left out


def integers(tail: float, low: int, high: int, dtype: Any, endpoint: bool) -> Distribution:
    kind = type(REAL.integers(low, high, dtype=dtype, endpoint=endpoint))
    steps = _span(0, int(high) - int(low) - (not endpoint)).tolist()
    return Distribution([kind(int(low) + i) for i in steps], [1 / len(steps)] * len(steps))


def weighted(tail: float, dtype: Any, *p: float) -> Distribution:
    """A position in `p`. How near 1 NumPy needs their sum to be depends on the `dtype`."""
    REAL.choice(len(p), p=np.array(p, dtype))
    return _kept(np.arange(len(p)), np.array(p, np.float64))


def split(tail: float, low: float, middle: float, high: float) -> Distribution:
    """Whether a uniform draw between `low` and `high` falls below `middle`."""
    return Distribution(
        (True, False), [(middle - low) / (high - low), (high - middle) / (high - low)]
    )


def binomial(tail: float, n: int, p: float) -> Distribution:
    REAL.binomial(n, p)
    n = int(n)  # as NumPy rounds it
    if p in (0, 1):
        return Distribution([int(n * p)], [1.0])
    k = _span(0, n)
    return _kept(k, _from_ratios((n - k[:-1]) / k[1:] * (p / (1 - p))))


def poisson(tail: float, lam: float) -> Distribution:
    REAL.poisson(lam)
    reach = 40 * math.sqrt(lam) + 200  # beyond it lies less than any float can hold beside 1
    k = _span(max(0, int(lam - reach)), int(lam + reach))
    return _kept(k, _from_ratios(lam / k[1:]), tail)


def geometric(tail: float, p: float) -> Distribution:
    REAL.geometric(p)
    if p == 1:
        return Distribution([1], [1.0])
    fails = math.log1p(-p)
    k = _span(1, math.ceil(math.log(tail) / fails))
    return _kept(k, p * np.exp((k - 1) * fails))._replace(cut=math.exp(len(k) * fails))


def _span(first: int, last: int) -> np.ndarray:
    if last - first >= MAX_VALUES:
        raise Refusal(
            f"this draw has over {MAX_VALUES:,} values, which is the limit; draw from fewer, "
            + ESTIMATE
        )
    return np.arange(first, last + 1)


def _from_ratios(ratios: Floats) -> Floats:
    """Weights from each one's ratio to the last. Going out from the mode, nothing overflows."""
    mode = np.count_nonzero(ratios > 1)
    return np.r_[np.cumprod(1 / ratios[:mode][::-1])[::-1], 1.0, np.cumprod(ratios[mode:])]


def _kept(values: np.ndarray, weights: Floats, tail: float = 0.0) -> Distribution:
    """Without the values that cannot come up, nor those that hold up to `tail` at the two ends."""
    chances = weights / weights.sum()
    is_kept = np.minimum(np.cumsum(chances), np.cumsum(chances[::-1])[::-1]) > tail / 2
    is_kept &= chances > 0
    kept = chances[is_kept] / chances[is_kept].sum()
    return Distribution(values[is_kept].tolist(), kept.tolist(), float(chances[~is_kept].sum()))
