"""The values that each kind of draw can take, with their probabilities."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from rlsuite.arrays import Floats
from rlsuite.models.functions.branches import ESTIMATE, Distribution, Refusal

MAX_VALUES = 1_000_000
ROUNDING = 1e-15  # probabilities that were meant to sum to 1 must not leave such a sliver
# Each distribution first makes one real draw, so that NumPy refuses what it always would.
REAL = np.random.default_rng(0)

# NumPy's continuous draws: SciPy's name, and from NumPy's arguments a shift, a scale and shapes.
FAMILIES: dict[str, tuple[str, Callable[..., tuple[float, float, float, float]]]] = {
    "uniform": ("uniform", lambda low=0.0, high=1.0: (low, high - low, 0, 0)),
    "normal": ("norm", lambda loc=0.0, scale=1.0: (loc, scale, 0, 0)),
    "standard_normal": ("norm", lambda: (0, 1, 0, 0)),
    "lognormal": ("lognorm", lambda mean=0.0, sigma=1.0: (0, math.exp(mean), sigma, 0)),
    "exponential": ("expon", lambda scale=1.0: (0, scale, 0, 0)),
    "standard_exponential": ("expon", lambda: (0, 1, 0, 0)),
    "gamma": ("gamma", lambda shape, scale=1.0: (0, scale, shape, 0)),
    "standard_gamma": ("gamma", lambda shape: (0, 1, shape, 0)),
    "chisquare": ("chi2", lambda df: (0, 1, df, 0)),
    "beta": ("beta", lambda a, b: (0, 1, a, b)),
    "weibull": ("weibull_min", lambda a: (0, 1, a, 0)),
    "pareto": ("lomax", lambda a: (0, 1, a, 0)),
    "rayleigh": ("rayleigh", lambda scale=1.0: (0, scale, 0, 0)),
    "laplace": ("laplace", lambda loc=0.0, scale=1.0: (loc, scale, 0, 0)),
    "logistic": ("logistic", lambda loc=0.0, scale=1.0: (loc, scale, 0, 0)),
    "gumbel": ("gumbel_r", lambda loc=0.0, scale=1.0: (loc, scale, 0, 0)),
    "standard_t": ("t", lambda df: (0, 1, df, 0)),
    "triangular": (
        "triang",
        lambda left, mode, right: (left, right - left, (mode - left) / (right - left), 0),
    ),
}
Law = tuple[float, float, float]  # a place in FAMILIES, and two shapes
UNIFORM = (0, 0, 0)


def integers(tail: float, low: int, high: int, endpoint: bool, dtype: Any = int) -> Distribution:
    kind = type(REAL.integers(low, high, dtype=dtype, endpoint=endpoint))
    steps = _span(0, int(high) - int(low) - (not endpoint)).tolist()
    return Distribution([kind(int(low) + i) for i in steps], [1 / len(steps)] * len(steps))


def weighted(tail: float, dtype: DTypeLike, *p: float) -> Distribution:
    """A position in `p`. How near 1 NumPy needs their sum to be depends on the `dtype`."""
    REAL.choice(len(p), p=np.array(p, dtype))
    return _kept(np.arange(len(p)), np.array(p, np.float64))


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


def negative_binomial(tail: float, n: float, p: float) -> Distribution:
    REAL.negative_binomial(n, p)
    mean, rarity = n * (1 - p) / p, 10 - math.log(tail)
    k = _span(0, int(mean + math.sqrt(2 * rarity * mean / p) + rarity / p))  # Bernstein's bound
    return _kept(k, _from_ratios((n + k[:-1]) / k[1:] * (1 - p)), tail)


def hypergeometric(tail: float, good: int, bad: int, n: int) -> Distribution:
    REAL.hypergeometric(good, bad, n)
    good, bad, n = int(good), int(bad), int(n)
    k = _span(max(0, n - bad), min(n, good))
    return _kept(k, _from_ratios((good - k[:-1]) / k[1:] * (n - k[:-1]) / (bad - n + k[1:])))


def split(tail: float, law: Law, low: float, point: float, high: float) -> Distribution:
    """Whether a continuous draw between `low` and `high` falls below `point`."""
    if law == UNIFORM:
        width = high - low
        return Distribution((True, False), [(point - low) / width, (high - point) / width])
    return _kept(np.array([True, False]), _masses(law, np.array([low, point, high])))


def floors(
    tail: float, law: Law, low: float, high: float, scale: float, shift: float
) -> Distribution:
    """⌊scale × x + shift⌋, for a continuous draw x between `low` and `high`."""
    ends, whole = (low, high), _masses(law, np.array([low, high]))[0]
    if law != UNIFORM:
        rare = tail / 2 * whole
        ends = max(low, _scipys(law).ppf(rare)), min(high, _scipys(law).isf(rare))
    k = _span(*sorted(math.floor(scale * x + shift) for x in ends))
    edges = np.clip((np.r_[k, k[-1] + 1] - shift) / scale, low, high)
    k, edges = (k, edges) if scale > 0 else (k[::-1], edges[::-1])
    below, *masses, above = _masses(law, np.r_[low, edges, high])
    is_sliver = np.diff(edges) <= ROUNDING * np.minimum(np.abs(edges[1:]), 1)
    return _kept(k, np.where(is_sliver, 0, masses))._replace(cut=float((below + above) / whole))


@functools.lru_cache(256)
def _scipys(law: Law) -> Any:
    from scipy import stats

    family = getattr(stats, [*FAMILIES.values()][int(law[0])][0])
    return family(*law[1 : 1 + family.numargs])


def _masses(law: Law, edges: Floats) -> Floats:
    """The probability between each edge and the next, taken from the nearer tail."""
    if law == UNIFORM:
        return np.diff(edges)
    below, above = _scipys(law).cdf(edges), _scipys(law).sf(edges)
    if np.isnan(below).any():
        raise Refusal("with these arguments the draw is a constant; use that in its place")
    return np.where(below[:-1] < 0.5, np.diff(below), -np.diff(above))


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
    probs = weights / weights.sum()
    is_kept = np.minimum(np.cumsum(probs), np.cumsum(probs[::-1])[::-1]) > tail / 2
    is_kept &= probs > 0
    kept = probs[is_kept] / probs[is_kept].sum()
    return Distribution(values[is_kept].tolist(), kept.tolist(), float(probs[~is_kept].sum()))
