"""Stands in for `numpy.random.Generator`, with the values that each draw can take.

A call with `size` or with arrays first asks a real generator. That refuses what NumPy would, and
its answer gives the type and the shape of ours. So the types of its answers are NumPy's to decide.
"""

import inspect
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.models.functions import distributions
from rlsuite.models.functions.branches import ESTIMATE, MAX_DEPTH, Branches, Refusal, too_deep
from rlsuite.models.functions.continuous import ContinuousDraw, array_of
from rlsuite.models.functions.distributions import FAMILIES, MAX_VALUES, REAL, UNIFORM, Law

_SCALARS = frozenset((int, float, np.int64, np.float64))

Size = int | Sequence[int] | None
Weights = Sequence[float] | np.ndarray | None
Drawn = float | np.generic | np.ndarray | ContinuousDraw


class BranchingGenerator:
    def __init__(self, branches: Branches) -> None:
        self._branches, self._draw = branches, branches.draw

    def random(self, size: Size = None, dtype: Any = np.float64) -> Drawn:
        if size is None:
            return self._standard(UNIFORM)
        like = np.asarray(REAL.random(_checked(size), dtype))
        return array_of([self.random() for _ in range(like.size)], like.shape, like.dtype)

    def _standard(self, law: Law) -> ContinuousDraw:
        branches = self._branches
        branches.continuous += 1
        if branches.continuous > MAX_DEPTH:
            raise too_deep()
        return ContinuousDraw(branches, law, [-math.inf, math.inf] if law[0] else [0.0, 1.0])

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
            return self._draw((distributions.integers, low, high, endpoint, dtype))
        like = REAL.integers(low, high, _checked(size), dtype, endpoint)
        return _each(lambda i, j: self.integers(i, j, None, dtype, endpoint), like, low, high)

    def binomial(self, n: int | Ints, p: float | Floats, size: Size = None) -> Drawn:
        if size is None and type(n) in _SCALARS and type(p) in _SCALARS:
            return self._draw((distributions.binomial, n, p))
        return _each(self.binomial, REAL.binomial(n, p, _checked(size)), n, p)

    def poisson(self, lam: float | Floats = 1.0, size: Size = None) -> Drawn:
        if size is None and type(lam) in _SCALARS:
            return self._draw((distributions.poisson, lam))
        return _each(self.poisson, REAL.poisson(lam, _checked(size)), lam)

    def geometric(self, p: float | Floats, size: Size = None) -> Drawn:
        if size is None and type(p) in _SCALARS:
            return self._draw((distributions.geometric, p))
        return _each(self.geometric, REAL.geometric(p, _checked(size)), p)

    def negative_binomial(self, n: float | Floats, p: float | Floats, size: Size = None) -> Drawn:
        if size is None and type(n) in _SCALARS and type(p) in _SCALARS:
            return self._draw((distributions.negative_binomial, n, p))
        return _each(self.negative_binomial, REAL.negative_binomial(n, p, _checked(size)), n, p)

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Size = None) -> Drawn:
        given = ngood, nbad, nsample
        if size is None and _SCALARS.issuperset(map(type, given)):
            return self._draw((distributions.hypergeometric, *given))
        return _each(self.hypergeometric, REAL.hypergeometric(*given, _checked(size)), *given)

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
            return self._draw((distributions.integers, 0, n, False, int))
        if isinstance(p, np.ndarray):
            return self._draw((distributions.weighted, p.dtype, *p.tolist()))
        return self._draw((distributions.weighted, np.float64, *p))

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
            counts.append(
                self._draw((distributions.binomial, n, p / (p + after) if after > 1e-15 else 1.0))
            )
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


def _continuous(name: str) -> Callable[..., Drawn]:
    family, standard = [*FAMILIES].index(name), FAMILIES[name][1]
    defaults = {key: each.default for key, each in inspect.signature(standard).parameters.items()}

    def method(self: BranchingGenerator, *given: Any, **named: Any) -> Drawn:
        def draw(*numbers: float) -> Drawn:
            shift, scale, a, b = standard(*numbers)
            return shift + scale * self._standard((family, a, b))

        every = defaults | dict(zip([*defaults, "size"], given, strict=False)) | named
        _checked(every.get("size"))
        return _each(draw, getattr(REAL, name)(*given, **named), *(every[k] for k in defaults))

    return method


def _refusing(name: str) -> Callable[..., NoReturn]:
    def refuse(*given: object, **named: object) -> NoReturn:
        raise Refusal(f"rng.{name} cannot be followed; use rng.choice with p, {ESTIMATE}")

    return refuse


for _name in dir(np.random.Generator):
    if _name not in (*dir(BranchingGenerator), "bit_generator") and not _name.startswith("_"):
        setattr(BranchingGenerator, _name, (_continuous if _name in FAMILIES else _refusing)(_name))
