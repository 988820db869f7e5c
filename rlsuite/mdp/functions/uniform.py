"""What `rng.random()` returns: a number that is only known by how it has compared so far."""

import itertools
import math
import operator
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from rlsuite.mdp.functions import distributions
from rlsuite.mdp.functions.branches import Branches
from rlsuite.mdp.functions.refusals import CONTINUOUS, Refusal

_ROUNDING = 1e-15
_UFUNCS: dict[str, Callable[..., Any]] = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "absolute": abs,
    "floor": lambda x: float(math.floor(x)),
    "ceil": lambda x: float(math.ceil(x)),
}


class UniformDraw:
    """scale × u + shift, where each comparison narrows the `interval` that u is uniform on."""

    __slots__ = ("_branches", "_interval", "_scale", "_shift")

    def __init__(
        self, branches: Branches, interval: list[float], scale: float = 1.0, shift: float = 0.0
    ) -> None:
        self._branches, self._interval, self._scale, self._shift = branches, interval, scale, shift

    def __lt__(self, other: Any) -> Any:
        if type(other) is not float:
            if other is self:  # as np.searchsorted asks
                return False
            if isinstance(other, np.ndarray):
                return np.array([self < x for x in other.flat], np.bool_).reshape(other.shape)
            other = _number(other)
        interval = low, high = self._interval
        point = (other - self._shift) / self._scale
        # Chances that were meant to sum to 1 must not leave a sliver of rounding uncovered.
        if point >= high - high * _ROUNDING:
            is_below = True
        elif point > low + low * _ROUNDING:
            is_below = self._branches.draw((distributions.split, low, point, high))
            interval[is_below] = point
        elif math.isnan(point):
            raise ValueError("a draw is compared with NaN")
        else:
            is_below = False
        return is_below is (self._scale > 0)

    def __ge__(self, other: Any) -> Any:
        return (self < other) ^ True

    # Only with itself has a tie any chance.
    def __le__(self, other: Any) -> Any:
        return other is self or self < other

    def __gt__(self, other: Any) -> Any:
        return other is not self and self >= other

    def __add__(self, other: Any) -> "UniformDraw":
        shift = self._shift + _number(other)
        return UniformDraw(self._branches, self._interval, self._scale, shift)

    def __mul__(self, other: Any) -> Any:
        if not (factor := _number(other)):
            return 0.0
        scale, shift = self._scale * factor, self._shift * factor
        return UniformDraw(self._branches, self._interval, scale, shift)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -_number(other)

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / _number(other))

    def __floor__(self) -> int:
        low, high = sorted(math.floor(self._scale * u + self._shift) for u in self._interval)
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (low, middle - 1) if self < middle else (middle, high)
        return low

    def __int__(self) -> int:
        whole = math.floor(self)
        return whole + (whole < 0)

    def __ceil__(self) -> int:
        return math.floor(self) + 1

    def __round__(self, digits: int | None = None) -> float:
        if digits is None:
            return math.floor(self + 0.5)
        return round(math.floor(self * 10.0**digits + 0.5) / 10.0**digits, digits)

    def __floordiv__(self, other: Any) -> float:
        return float(math.floor(self / other))

    def __abs__(self) -> Any:
        return -self if self < 0.0 else self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.__name__ not in _UFUNCS:
            self._refuse()
        shape = np.broadcast_shapes(*(np.shape(x) for x in given if x is not self))
        columns = [itertools.repeat(x) if x is self else np.ravel(x).tolist() for x in given]
        rows = itertools.islice(zip(*columns, strict=False), math.prod(shape))
        results = [_UFUNCS[ufunc.__name__](*row) for row in rows]
        return np.array(results).reshape(shape)[()]

    def _refuse(self, *_: Any) -> NoReturn:
        raise Refusal(f"rng.random() may only be compared or rounded, since {CONTINUOUS}")

    __float__ = __hash__ = __pow__ = __rpow__ = __rtruediv__ = __mod__ = _refuse


def _number(value: Any) -> float:
    if isinstance(value, UniformDraw):
        raise Refusal(f"two uniform draws are combined, and {CONTINUOUS}")
    if not isinstance(value, Real | np.bool_):
        raise TypeError(f"a UniformDraw is combined with a {type(value).__name__}")
    return float(value)
