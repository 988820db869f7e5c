"""`BranchingGenerator`, for compiled code. What it lacks is left to the plain one."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from rlsuite.jit import Struct, floats, rule
from rlsuite.jit.plain import when
from rlsuite.models.functions.compiled.continuous import NUMBER, Continuous
from rlsuite.models.functions.compiled.explorer import Explorer
from rlsuite.models.functions.compiled.forks import KINDS
from rlsuite.models.functions.distributions import FAMILIES

_INTEGERS, _BINOMIAL, _POISSON, _GEOMETRIC, _NEGATIVE_BINOMIAL, _HYPERGEOMETRIC = range(len(KINDS))
_NOTHING = (types.NoneType, types.Omitted, type(None))


class Generator(Struct):
    """It also carries the rows that a user's functions are given, and those that they give."""

    def __init__(self, explorer: Explorer) -> None:
        self.forks, self.state, self.action = explorer.forks, explorer.state, explorer.action
        self.listed, self.result, self.amounts = explorer.listed, explorer.result, explorer.amounts

    @rule
    def integers(self, low: Any, high: Any = None, size: Any = None, endpoint: bool = False) -> Any:
        if high is None:
            return _drawn(self.forks, _INTEGERS, size, 0, low, endpoint)
        return _drawn(self.forks, _INTEGERS, size, low, high, endpoint)

    @rule
    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return _drawn(self.forks, _BINOMIAL, size, n, p, 0)

    @rule
    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return _drawn(self.forks, _POISSON, size, lam, 0, 0)

    @rule
    def geometric(self, p: Any, size: Any = None) -> Any:
        return _drawn(self.forks, _GEOMETRIC, size, p, 0, 0)

    @rule
    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return _drawn(self.forks, _NEGATIVE_BINOMIAL, size, n, p, 0)

    @rule
    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        return _drawn(self.forks, _HYPERGEOMETRIC, size, ngood, nbad, nsample)

    @rule
    def random(self) -> Continuous:
        return Continuous(self.forks, self.forks.standard(0, 0.0, 0.0), 1.0, 0.0)

    @rule
    def choice(self, a: Any, p: Any = None) -> Any:
        if p is None:
            return _option(a, self.integers(_count(a)))
        if len(p) != _count(a):
            raise ValueError
        return _option(a, self.forks.weighted(_alike(p)))


def _drawn(forks: Any, kind: int, size: Any, a: Any, b: Any, c: Any) -> Any: ...
def _count(options: Any) -> Any: ...
def _option(options: Any, i: int) -> Any: ...
def _alike(numbers: Any) -> Any: ...


@when(_drawn, types.Type, types.Type, _NOTHING, NUMBER, NUMBER, NUMBER)
def _one(forks: Any, kind: int, size: None, a: Any, b: Any, c: Any) -> int:
    return int(forks.draw((float(kind), float(a), float(b), float(c), 0.0, 0.0, 0.0, 0.0)))


@when(_drawn, types.Type, types.Type, types.Integer)
def _several(forks: Any, kind: int, size: int, a: Any, b: Any, c: Any) -> Any:
    found = np.empty(size, np.int64)
    for i in range(size):
        found[i] = _drawn(
            forks, kind, None, _each(a, i, size), _each(b, i, size), _each(c, i, size)
        )
    return found


@when(_drawn, types.Type, types.Type, _NOTHING)
def _broadcast(forks: Any, kind: int, size: None, a: Any, b: Any, c: Any) -> Any:
    return _drawn(forks, kind, max(_length(a), _length(b), _length(c)), a, b, c)


def _each(numbers: Any, i: int, size: int) -> Any: ...
def _length(numbers: Any) -> Any: ...


@when(_each, (types.BaseTuple, types.List, types.Array))
def _item(numbers: Any, i: int, size: int) -> float:
    if len(numbers) != size:
        raise ValueError
    return float(_alike(numbers)[i])


when(_each, NUMBER)(lambda number, i, size: number)
when(_length, NUMBER)(lambda number: 0)
when(_length)(lambda numbers: len(numbers))
when(_count, NUMBER)(lambda n: n)
when(_count)(lambda options: len(options))
when(_option, NUMBER)(lambda n, i: i)
when(_option, types.RangeType)(lambda options, i: options.start + i * options.step)
when(_option)(lambda options, i: _alike(options)[i])
when(_alike, types.Tuple)(lambda numbers: floats(numbers))
when(_alike)(lambda items: items)


def _continuous(name: str) -> Callable:
    family, standard = [*FAMILIES].index(name), FAMILIES[name][1]
    parameters = inspect.signature(standard)
    names = ", ".join(parameters.parameters)
    # NumPy would refuse a negative scale.
    text = f"""def {name}(self, {str(parameters)[1:-1]}):
        shift, scale, a, b = standard({names})
        if scale < 0: raise ValueError
        place = self.forks.standard({family}, float(a), float(b))
        return Continuous(self.forks, place, float(scale), float(shift))"""
    exec(compile(text, __file__, "exec"), space := {"standard": rule(standard), **globals()})
    return rule(space[name])


for _name in FAMILIES:
    setattr(Generator, _name, _continuous(_name))
