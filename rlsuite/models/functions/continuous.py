"""A continuous draw, such as `rng.random()`: a number known only by how it has compared so far."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from rlsuite.models.functions.branches import ONLY_COMPARED, Branches, Refusal
from rlsuite.models.functions.distributions import ROUNDING, Law, floors, split

_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal)
_UFUNCS: dict[str, Callable[..., object]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "negative": operator.neg,
    "absolute": abs,
    "minimum": min,
    "maximum": max,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "rint": round,
}


def _refuse(*_: object) -> NoReturn:
    raise Refusal(ONLY_COMPARED)


class _KnownToNumPy:
    """Applies NumPy's functions to one draw at a time, and gives the type that they would."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        if ufunc in _COMPARISONS and method == "__call__":
            return ufunc(*map(np.asarray, given), **options)
        out = options.pop("out", None)
        if method != "__call__" or options or ufunc.__name__ not in _UFUNCS:
            _refuse()
        rows = np.broadcast(*(np.asarray(x).astype(object) for x in given))
        results = [_UFUNCS[ufunc.__name__](*row) for row in rows]
        found = array_of(results, rows.shape, ufunc(*map(_example, given)).dtype)
        if out is None:
            return found[()]
        out[0][...] = found
        return out[0]

    # `np.round` and `np.clip` call these.
    def round(self: Any, decimals: int = 0, out: Any = None) -> Any:
        return np.divide(np.rint(self * 10.0**decimals), 10.0**decimals, out=out)

    def clip(self: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
        low, high = -math.inf if min is None else min, math.inf if max is None else max
        return np.minimum(np.maximum(self, low), high, out=out)

    def astype(self, dtype: Any) -> Any:
        return np.asarray(self).astype(dtype)[()]


class ContinuousDraws(_KnownToNumPy, np.ndarray):  # type: ignore[misc]
    """Stands for an array of floats."""

    def tolist(self) -> Any:
        return np.frompyfunc(lambda x: _as(float, x), 1, 1)(np.asarray(self)[None]).tolist()[0]


@dataclasses.dataclass(slots=True, eq=False, repr=False)
class ContinuousDraw(_KnownToNumPy):
    """scale × x + shift, where x has a `law`, and each comparison narrows its `interval`.

    It stands for a float of some `kind`, Python's or NumPy's. A comparison gives a flag of that
    kind, which matters, because `~` and `+` are logical on NumPy's flags and not on Python's.
    """

    branches: Branches
    law: Law
    interval: list[float]
    scale: float = 1.0
    shift: float = 0.0
    kind: type = float

    def __lt__(self, other: Any) -> Any:
        is_plain = self.kind is float
        if type(other) is not float:
            if other is self:  # as np.searchsorted asks
                return False
            if isinstance(other, np.ndarray):
                return other > self
            other, is_plain = _number(other), type(self.kind(1) < other) is bool
        interval = low, high = self.interval
        point = (other - self.shift) / self.scale
        sliver = ROUNDING * min(abs(point), 1)
        if point >= high - sliver:
            is_below = True
        elif point > low + sliver:
            is_below = self.branches.draw((split, self.law, low, point, high))
            interval[is_below] = point
        elif math.isnan(point):
            raise ValueError("a draw is compared with NaN")
        else:
            is_below = False
        is_less = is_below is (self.scale > 0)
        return is_less if is_plain else np.True_ if is_less else np.False_

    def __ge__(self, other: Any) -> Any:
        is_less = self < other
        return not is_less if type(is_less) is bool else ~is_less

    # Only with itself has a tie any probability.
    def __le__(self, other: Any) -> Any:
        return other is self or self < other

    def __gt__(self, other: Any) -> Any:
        return other is not self and self >= other

    def _combined(
        self, operation: Callable, other: Operand, scales: bool
    ) -> ContinuousDraw | float:
        """The result of arithmetic with a number, which moves the shift and perhaps the scale."""
        if isinstance(other, np.ndarray):
            return NotImplemented  # so that NumPy broadcasts it
        number, kind = _number(other), type(self.kind(0) + other)
        scale = operation(self.scale, number) if scales else self.scale
        shift = operation(self.shift, number)
        if not scale:
            return kind(shift)
        return ContinuousDraw(self.branches, self.law, self.interval, scale, shift, kind)

    def __add__(self, other: Operand) -> ContinuousDraw | float:
        return self._combined(operator.add, other, scales=False)

    def __sub__(self, other: Operand) -> ContinuousDraw | float:
        return self._combined(operator.sub, other, scales=False)

    def __mul__(self, other: Operand) -> ContinuousDraw | float:
        return self._combined(operator.mul, other, scales=True)

    def __truediv__(self, other: Operand) -> ContinuousDraw | float:
        return self._combined(operator.truediv, other, scales=True)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> ContinuousDraw | float:
        return self * -1

    def __rsub__(self, other: float) -> ContinuousDraw | float:
        return -self + other

    def __floor__(self) -> int:
        low, high = self.interval
        whole = self.branches.draw((floors, self.law, low, high, self.scale, self.shift))
        first, last = sorted((k - self.shift) / self.scale for k in (whole, whole + 1))
        self.interval[:] = max(low, first), min(high, last)
        return whole

    def __int__(self) -> int:
        whole = math.floor(self)
        return whole + (whole < 0)

    __trunc__ = __int__

    def __ceil__(self) -> int:
        return math.floor(self) + 1

    def __round__(self, digits: int | None = None) -> float:
        if digits is None:
            return math.floor(self + 0.5)
        return self.kind(round(math.floor(self * 10.0**digits + 0.5) / 10.0**digits, digits))

    def __floordiv__(self, other: Operand) -> ContinuousDraw | float:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return type(self.kind(0) + other)(math.floor(self / other))

    def __abs__(self) -> ContinuousDraw | float:
        return -self if self < 0.0 else self

    __float__ = __hash__ = __pow__ = __rpow__ = __rtruediv__ = __mod__ = _refuse


Operand = float | np.number | np.ndarray | ContinuousDraw


def array_of(values: Sequence[object], shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An array of `dtype`, or what stands for one if any value is a `ContinuousDraw`."""
    if ContinuousDraw not in map(type, values):
        return np.array(values, dtype).reshape(shape)
    return (
        np.array([_as(dtype.type, x) for x in values], object).reshape(shape).view(ContinuousDraws)
    )


def _as(kind: type, value: object) -> object:
    if isinstance(value, ContinuousDraw):
        return dataclasses.replace(value, kind=kind)
    return kind(value)


def _example(value: object) -> object:
    """Real numbers of the type that `value` stands for."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.array(_example(next(value.flat, 1.0)))
    return value.kind(1) if isinstance(value, ContinuousDraw) else value


def _number(value: object) -> float:
    if isinstance(value, (float, int)):  # which is far quicker to ask than `Real`
        return float(value)
    if isinstance(value, ContinuousDraw):
        _refuse()
    if not isinstance(value, Real | np.bool_):
        raise TypeError(f"a ContinuousDraw is combined with a {type(value).__name__}")
    return float(value)
