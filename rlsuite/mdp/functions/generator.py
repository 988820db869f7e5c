"""Stands in for `numpy.random.Generator`. Each method returns the types that NumPy's does."""

from collections.abc import Callable, MutableSequence
from typing import Any

import numpy as np

from rlsuite.mdp.functions import distributions
from rlsuite.mdp.functions.branches import Branches
from rlsuite.mdp.functions.refusals import CONTINUOUS, ESTIMATE, Refusal
from rlsuite.mdp.functions.uniform import UniformDraw

_SCALARS = frozenset((int, float, np.int64, np.float64))
_OTHER_DISCRETE = ("hypergeometric", "logseries", "negative_binomial", "zipf")


class BranchingGenerator:
    def __init__(self, branches: Branches) -> None:
        self._branches, self._draw = branches, branches.draw

    def random(self, size: Any = None, dtype: Any = None) -> Any:
        if size is None:
            return UniformDraw(self._branches, [0.0, 1.0])
        return _each(self.random, size, object)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return _each(lambda low, high: low + (high - low) * self.random(), size, object, low, high)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        if high is None:
            low, high = 0, low
        if size is None and type(low) in _SCALARS and type(high) in _SCALARS:
            return self._draw((distributions.integers, low, high + endpoint, dtype))
        return _each(
            lambda i, j: self.integers(i, j, None, dtype, endpoint), size, dtype, low, high
        )

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        if size is None and type(n) in _SCALARS and type(p) in _SCALARS:
            return self._draw((distributions.binomial, n, p))
        return _each(self.binomial, size, np.int64, n, p)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        if size is None and type(lam) in _SCALARS:
            return self._draw((distributions.poisson, lam))
        return _each(self.poisson, size, np.int64, lam)

    def geometric(self, p: Any, size: Any = None) -> Any:
        if size is None and type(p) in _SCALARS:
            return self._draw((distributions.geometric, p))
        return _each(self.geometric, size, np.int64, p)

    def choice(
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0
    ) -> Any:
        items = np.asarray(a)
        n = items.shape[axis] if items.ndim else a.__index__()
        if p is not None and len(p) != n:
            raise ValueError("a and p must have same size")
        if size is None:
            place = self._place(n, p)
        elif replace:
            place = _each(lambda: self._place(n, p), size, np.int64)
        else:
            left = np.full(n, 1 / n) if p is None else np.array(p, np.float64)
            if np.prod(size) > np.count_nonzero(left):
                raise ValueError("cannot take more items than there are when replace is False")
            place = _each(lambda: self._take(left), size, np.int64)
        return items.take(place, axis) if items.ndim else place

    def _place(self, n: int, p: Any) -> int:
        return int(self.integers(n)) if p is None else self._draw((distributions.weighted, *p))

    def _take(self, left: np.ndarray) -> int:
        place = self._place(len(left), left.tolist())
        left[place] = 0.0
        left /= left.sum() or 1.0
        return place

    def permutation(self, x: Any) -> Any:
        n = len(x) if np.ndim(x) else x
        return self.choice(x, n, replace=False) if n else np.array(x if np.ndim(x) else [], int)

    def shuffle(self, x: MutableSequence[Any] | np.ndarray) -> None:
        order = self.permutation(len(x))
        x[:] = x[order] if isinstance(x, np.ndarray) else [x[i] for i in order]

    def multinomial(self, n: int, pvals: Any, size: Any = None) -> np.ndarray:
        if size is not None:
            rows = [self.multinomial(n, pvals) for _ in range(np.prod(size))]
            return np.reshape(rows, (*np.atleast_1d(size), len(pvals)))
        distributions.REAL.multinomial(n, pvals)
        counts, rest = [], 1.0
        for p in pvals[:-1]:
            counts.append(self.binomial(n, 1.0 if p >= rest * (1 - 1e-15) else p / rest))
            n, rest = n - counts[-1], rest - p
        return np.array([*counts, n], np.int64)


def _each(draw: Callable[..., Any], size: Any, dtype: Any, *given: Any) -> Any:
    """A draw for each entry of `size`, or else of the arguments, as NumPy broadcasts them."""
    shape = np.broadcast_shapes(*map(np.shape, given)) if size is None else size
    out = np.empty(shape, dtype)
    columns = [np.broadcast_to(each, out.shape).ravel().tolist() for each in given]
    for i in range(out.size):
        numbers = (column[i] for column in columns)
        value = draw(*(x if type(x) is int else float(x) for x in numbers))
        if size is None and not out.ndim:
            return value
        out.flat[i] = value
    return out


def _refusing(name: str) -> Callable[..., Any]:
    def refuse(*given: Any, **named: Any) -> Any:
        if name.endswith(_OTHER_DISCRETE) or name in ("bytes", "permuted", "spawn"):
            raise Refusal(f"rng.{name} cannot be followed; use rng.choice with p, {ESTIMATE}")
        raise Refusal(f"rng.{name} is continuous, and {CONTINUOUS}")

    return refuse


for _name in dir(np.random.Generator):
    if _name not in (*dir(BranchingGenerator), "bit_generator") and not _name.startswith("_"):
        setattr(BranchingGenerator, _name, _refusing(_name))
