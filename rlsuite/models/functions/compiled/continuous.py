"""`ContinuousDraw`, for compiled code."""

import math
import operator as op
from typing import Any, NamedTuple

import numpy as np
from numba import types

from rlsuite.jit import rule
from rlsuite.jit.plain import when

NUMBER = (types.Number, types.Boolean)


class Continuous(NamedTuple):
    """scale × x + shift, where x has a `place` in the intervals. A constant has scale 0."""

    forks: Any
    place: int
    scale: float
    shift: float


@rule
def _moved(x: Continuous, scale: float, shift: float) -> Continuous:
    return Continuous(x.forks, x.place, float(scale), float(shift))


@rule
def _is_less(x: Continuous, y: float, or_equal: bool) -> bool:
    if not x.scale:
        return x.shift <= y if or_equal else x.shift < y
    return x.forks.is_below(x.place, (y - x.shift) / x.scale) == (x.scale > 0)


@rule
def _floor(x: Continuous) -> int:
    return x.forks.floor(x.place, x.scale, x.shift) if x.scale else math.floor(x.shift)


@rule
def _truncated(x: Continuous) -> int:
    whole = _floor(x)
    return whole + (whole < 0) if x.scale else int(x.shift)


# Each with a draw on the left, and a number on the right.
_BINARY: dict[Any, Any] = {
    (op.lt,): lambda x, y: _is_less(x, y, False),
    (op.le,): lambda x, y: _is_less(x, y, True),
    (op.gt,): lambda x, y: not _is_less(x, y, True),
    (op.ge,): lambda x, y: not _is_less(x, y, False),
    (op.add, op.iadd): lambda x, y: _moved(x, x.scale, x.shift + y),
    (op.sub, op.isub): lambda x, y: _moved(x, x.scale, x.shift - y),
    (op.mul, op.imul): lambda x, y: _moved(x, x.scale * y, x.shift * y),
    (op.truediv, op.itruediv): lambda x, y: _moved(x, x.scale / y, x.shift / y),
    (op.floordiv,): lambda x, y: float(_floor(x / y)),
    (min, np.minimum): lambda x, y: _moved(x, 0, y) if x > y else x,
    (max, np.maximum): lambda x, y: _moved(x, 0, y) if x < y else x,
}
_REFLECTED: dict[Any, Any] = {
    (op.lt,): lambda y, x: x > y,
    (op.le,): lambda y, x: x >= y,
    (op.gt,): lambda y, x: x < y,
    (op.ge,): lambda y, x: x <= y,
    (op.add,): lambda y, x: x + y,
    (op.sub,): lambda y, x: -x + y,
    (op.mul,): lambda y, x: x * y,
    (min, np.minimum): lambda y, x: min(x, y),
    (max, np.maximum): lambda y, x: max(x, y),
}
_UNARY: dict[Any, Any] = {
    (op.neg,): lambda x: x * -1,
    (abs,): lambda x: -x if x < 0 else x,
    (math.floor,): lambda x: _floor(x),
    (math.ceil,): lambda x: _floor(x) + 1 if x.scale else math.ceil(x.shift),
    (int, math.trunc): lambda x: _truncated(x),
    (round,): lambda x: _floor(x + 0.5) if x.scale else round(x.shift),
    (np.floor,): lambda x: float(_floor(x)),
    (np.ceil,): lambda x: float(math.ceil(x)),
    (np.round, np.rint): lambda x: float(round(x)),
    (np.clip,): lambda x, low, high: min(max(x, low), high),
}

for _table, *_kinds in (_BINARY, Continuous, NUMBER), (_REFLECTED, NUMBER, Continuous):
    for _functions, _meaning in _table.items():
        for _function in _functions:
            when(_function, *_kinds)(_meaning)
for _functions, _meaning in _UNARY.items():
    for _function in _functions:
        when(_function, Continuous)(_meaning)
when(np.clip, NUMBER, NUMBER, NUMBER)(_UNARY[np.clip,])
