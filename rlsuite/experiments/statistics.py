"""Averages over seeds, their 95% intervals, and whether two agents differ.

The interquartile mean and the probability of improvement follow Agarwal et al. (2021).
"""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from rlsuite.arrays import Floats, Ints

LEVEL = 0.05
_NUMBERS_AT_ONCE = 500_000
_MOST_RUNS_COUNTED, _SHUFFLES = 100, 20_000


class Interval(NamedTuple):
    """An estimate and its 95% interval, or an array of each."""

    value: Floats
    low: Floats
    high: Floats


iqm = partial(stats.trim_mean, proportiontocut=0.25)
AVERAGES: dict[str, Callable[..., Floats]] = {"iqm": iqm, "mean": np.mean}


def estimate(scores: Floats, average: str = "iqm", resamples: int = 4000) -> Interval:
    """Averages over the last axis, which has one entry a seed."""
    return _bootstrap([scores], AVERAGES[average], resamples)


def probability_of_improvement(x: Floats, y: Floats, axis: int = -1) -> Floats:
    """P(X > Y) + ½ P(X = Y), over every pair of an x and a y."""
    n, m = x.shape[axis], y.shape[axis]
    ranks = stats.rankdata(np.concatenate([x, y], axis), axis=axis)
    return (ranks.take(range(n), axis).sum(axis) - n * (n + 1) / 2) / (n * m)


def estimate_improvement(x: Floats, y: Floats) -> Interval:
    return _bootstrap([x, y], probability_of_improvement, 1000)


def p_value(x: Floats, y: Floats) -> float:
    """Of the two-sided Mann–Whitney test, whose statistic is `probability_of_improvement`.

    It is the share of all splits of the runs whose rank sum is as far from its mean as this one's.
    The usual normal approximation is too small when many runs tie.
    """
    if np.isnan(x).any() or np.isnan(y).any():
        return math.nan
    ranks = (2 * stats.rankdata(np.concatenate([x, y]))).astype(np.int64)  # a tie makes halves
    n, mean = len(x), len(x) * (len(ranks) + 1)
    if len(ranks) <= _MOST_RUNS_COUNTED:
        ways = _ways_to_sum(ranks, n)
        as_far = np.abs(np.arange(len(ways)) - mean) >= abs(ranks[:n].sum() - mean)
        return float(ways[as_far].sum() / ways.sum())
    if len(np.unique(ranks)) == len(ranks):
        return float(stats.mannwhitneyu(x, y).pvalue)
    shuffled = stats.permutation_test(
        (ranks[:n], ranks[n:]),
        lambda first, _, axis: np.abs(first.sum(axis) - mean),
        n_resamples=_SHUFFLES,
        batch=max(1, _NUMBERS_AT_ONCE // len(ranks)),
        alternative="greater",
        rng=np.random.default_rng(0),
    )
    return float(shuffled.pvalue)


def _ways_to_sum(numbers: Ints, n: int) -> Floats:
    """For each total, how many choices of `n` of the positive `numbers` add up to it."""
    ways, total = np.zeros((n + 1, numbers.sum() + 1)), 0
    ways[0, 0] = 1
    for number in np.sort(numbers):
        ways[1:, number : number + total + 1] += ways[:-1, : total + 1]
        total += number
    return ways[n]


def holm(p_values: Sequence[float]) -> Floats:
    """Adjusts p-values for having made all of these tests."""
    order = np.argsort(p_values)
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]


def _bootstrap(samples: list[Floats], statistic: Callable[..., Floats], resamples: int) -> Interval:
    n = min(sample.shape[-1] for sample in samples)
    with warnings.catch_warnings(action="ignore"):  # of scores that are equal, or infinite
        value = statistic(*samples, axis=-1)
        if n < 2:
            return Interval(value, value * np.nan, value * np.nan)
        spread = stats.bootstrap(
            samples,
            statistic,
            n_resamples=resamples,
            batch=max(1, _NUMBERS_AT_ONCE // sum(sample.size for sample in samples)),
            axis=-1,
            method="percentile",
            rng=np.random.default_rng(0),
        ).bootstrap_distribution
        # Plain percentiles are too narrow for few seeds. These are Hesterberg's (2015) expanded
        # ones, taken without interpolation so that an infinite end stays infinite.
        tail = stats.norm.cdf(math.sqrt(n / (n - 1)) * stats.t.ppf(LEVEL / 2, n - 1))
        low, high = np.quantile(spread, [tail, 1 - tail], axis=-1, method="nearest")
    return Interval(value, low, high)
