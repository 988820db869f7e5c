"""Stands in for `numpy.random.Generator`, with the values that each draw can take.

A call with `size` or with arrays first asks a real generator. That refuses what NumPy would, and
its answer gives the type and the shape of ours. So the types of its answers are NumPy's to decide.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from rlsuite.arrays import Floats, Ints
from rlsuite.models.functions.branches import (
    CONTINUOUS,
    ESTIMATE,
    MAX_DEPTH,
    Branches,
    Distribution,
    Refusal,
    too_deep,
)
from rlsuite.models.functions.uniform import UniformDraw, array_of

MAX_VALUES = 1_000_000
# Each distribution first makes one real draw, so that NumPy refuses what it always would.
REAL = np.random.default_rng(0)
_SCALARS = frozenset((int, float, np.int64, np.float64))
_OTHER_DISCRETE = ("hypergeometric", "logseries", "negative_binomial", "zipf")

Size = int | Sequence[int] | None
Weights = Sequence[float] | np.ndarray | None
Drawn = float | np.generic | np.ndarray | UniformDraw


def _integers(tail: float, low: int, high: int, dtype: Any, endpoint: bool) -> Distribution:
    kind = type(REAL.integers(low, high, dtype=dtype, endpoint=endpoint))
    steps = _span(0, int(high) - int(low) - (not endpoint)).tolist()
    return Distribution([kind(int(low) + i) for i in steps], [1 / len(steps)] * len(steps))


def _weighted(tail: float, dtype: DTypeLike, *p: float) -> Distribution:
    """A position in `p`. How near 1 NumPy needs their sum to be depends on the `dtype`."""
    REAL.choice(len(p), p=np.array(p, dtype))
    return _kept(np.arange(len(p)), np.array(p, np.float64))


def _binomial(tail: float, n: int, p: float) -> Distribution:
    REAL.binomial(n, p)
    n = int(n)  # as NumPy rounds it
    if p in (0, 1):
        return Distribution([int(n * p)], [1.0])
    k = _span(0, n)
    return _kept(k, _from_ratios((n - k[:-1]) / k[1:] * (p / (1 - p))))


def _poisson(tail: float, lam: float) -> Distribution:
    REAL.poisson(lam)
    reach = 40 * math.sqrt(lam) + 200  # beyond it lies less than any float can hold beside 1
    k = _span(max(0, int(lam - reach)), int(lam + reach))
    return _kept(k, _from_ratios(lam / k[1:]), tail)


def _geometric(tail: float, p: float) -> Distribution:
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
    probs = weights / weights.sum()
    is_kept = np.minimum(np.cumsum(probs), np.cumsum(probs[::-1])[::-1]) > tail / 2
    is_kept &= probs > 0
    kept = probs[is_kept] / probs[is_kept].sum()
    return Distribution(values[is_kept].tolist(), kept.tolist(), float(probs[~is_kept].sum()))


class BranchingGenerator:
    def __init__(self, branches: Branches) -> None:
        self._branches, self._draw = branches, branches.draw

    def random(self, size: Size = None, dtype: Any = np.float64) -> Drawn:
        if size is None:
            branches = self._branches
            branches.uniforms += 1
            if branches.uniforms > MAX_DEPTH:
                raise too_deep()
            return UniformDraw(branches, [0.0, 1.0])
        like = np.asarray(REAL.random(_checked(size), dtype))
        return array_of([self.random() for _ in range(like.size)], like.shape, like.dtype)

    def uniform(
        self, low: float | Floats = 0.0, high: float | Floats = 1.0, size: Size = None
    ) -> Drawn:
        like = REAL.uniform(low, high, _checked(size))
        return _each(lambda low, high: low + (high - low) * self.random(), like, low, high)

    def integers(
        self,
        low: int | Ints,
        high: int | Ints | None = None,
        size: Size = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Drawn:
        if high is None:
            low, high = 0, low
        if size is None and type(low) in _SCALARS and type(high) in _SCALARS:
            return self._draw((_integers, low, high, dtype, endpoint))
        like = REAL.integers(low, high, _checked(size), dtype, endpoint)
        return _each(lambda i, j: self.integers(i, j, None, dtype, endpoint), like, low, high)

    def binomial(self, n: int | Ints, p: float | Floats, size: Size = None) -> Drawn:
        if size is None and type(n) in _SCALARS and type(p) in _SCALARS:
            return self._draw((_binomial, n, p))
        return _each(self.binomial, REAL.binomial(n, p, _checked(size)), n, p)

    def poisson(self, lam: float | Floats = 1.0, size: Size = None) -> Drawn:
        if size is None and type(lam) in _SCALARS:
            return self._draw((_poisson, lam))
        return _each(self.poisson, REAL.poisson(lam, _checked(size)), lam)

    def geometric(self, p: float | Floats, size: Size = None) -> Drawn:
        if size is None and type(p) in _SCALARS:
            return self._draw((_geometric, p))
        return _each(self.geometric, REAL.geometric(p, _checked(size)), p)

    def choice(
        self,
        a: Any,
        size: Size = None,
        replace: bool = True,
        p: Weights = None,
        axis: int = 0,
    ) -> Drawn:
        items = np.asarray(a)
        n = items.shape[axis] if items.ndim else operator.index(a)
        if p is not None and len(p) != n:
            raise ValueError("a and p must have same size")
        if size is None:
            place = self._place(n, p)
            return items.take(place, axis) if items.ndim else place
        places = np.asarray(REAL.choice(n, _checked(size), replace, p))
        if replace:
            places.flat[:] = [self._place(n, p) for _ in range(places.size)]
        else:
            places.flat[:] = self._distinct_places(n, places.size, p)
        if items.ndim == 1:
            return items[places.ravel()].reshape(places.shape)  # an array even if `size` is ()
        return items.take(places, axis) if items.ndim else places

    def _place(self, n: int, p: Weights) -> int:
        if p is None:
            return self._draw((_integers, 0, n, int, False))
        if isinstance(p, np.ndarray):
            return self._draw((_weighted, p.dtype, *p.tolist()))
        return self._draw((_weighted, np.float64, *p))

    def _distinct_places(self, n: int, count: int, p: Weights = None) -> list[int]:
        """Each is drawn from those that are left."""
        if p is None:
            left = list(range(min(n, MAX_VALUES)))
            return [left.pop(self._place(n - i, None)) for i in range(count)]
        weights, places = np.array(p, np.float64), []
        for _ in range(count):
            places.append(self._place(n, weights / weights.sum()))
            weights[places[-1]] = 0.0
        return places

    def permutation(self, x: Any, axis: int = 0) -> np.ndarray:
        items = np.arange(_checked(x)) if isinstance(x, int | np.integer) else np.array(x)
        self.shuffle(items, axis)
        return items

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = x.take(self._distinct_places(x.shape[axis], x.shape[axis]), axis)
            return
        for i, item in enumerate([x[j] for j in self._distinct_places(len(x), len(x))]):
            x[i] = item

    def multinomial(
        self, n: int | Ints, pvals: Sequence[float] | Floats, size: Size = None
    ) -> np.ndarray:
        counts = REAL.multinomial(n, pvals, _checked(size))
        if counts.ndim == 1:
            return np.array(self._counts(_plain(n), [*map(float, pvals)]), counts.dtype)
        each_pvals = np.broadcast_to(pvals, counts.shape)
        for i in np.ndindex(counts.shape[:-1]):
            counts[i] = self._counts(counts[i].sum(), [*map(float, each_pvals[i])])
        return counts

    def _counts(self, n: float, pvals: list[float]) -> list[float]:
        """The last takes the rest, whatever its own probability."""
        counts = []
        for i, p in enumerate(pvals[:-1]):
            after = 1 - math.fsum(pvals[: i + 1])
            counts.append(self._draw((_binomial, n, p / (p + after) if after > 1e-15 else 1.0)))
            n -= counts[-1]
        return [*counts, n]


def _checked(size: Any) -> Any:
    """A huge one is refused before NumPy makes an array of it."""
    count = size if size is None or isinstance(size, int) else np.prod(size, dtype=float)
    if count and count > MAX_DEPTH:
        raise too_deep()
    return size


def _each(draw: Callable[..., Drawn], like: object, *given: float | np.ndarray) -> Drawn:
    """A draw in place of each number in NumPy's answer, with the arguments broadcast to it."""
    if not isinstance(like, np.ndarray):
        return draw(*map(_plain, given))
    values = [draw(*map(_plain, row)) for _, *row in np.broadcast(like, *given)]
    return array_of(values, like.shape, like.dtype)


def _plain(number: Any) -> float:
    return int(number) if isinstance(number, int | np.integer) else float(number)


def _refusing(name: str) -> Callable[..., NoReturn]:
    def refuse(*given: object, **named: object) -> NoReturn:
        if name.endswith(_OTHER_DISCRETE) or name in ("bytes", "permuted", "spawn"):
            raise Refusal(f"rng.{name} cannot be followed; use rng.choice with p, {ESTIMATE}")
        raise Refusal(f"rng.{name} is continuous, and {CONTINUOUS}")

    return refuse


for _name in dir(np.random.Generator):
    if _name not in (*dir(BranchingGenerator), "bit_generator") and not _name.startswith("_"):
        setattr(BranchingGenerator, _name, _refusing(_name))
