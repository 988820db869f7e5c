"""Small loops that rules share, and a way to call a rule compiled."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.jit import Struct, compiled, rule

# Examples of the array types that rules are compiled for.
VECTOR, MATRIX, FLAGS = np.empty(0), np.empty((0, 0)), np.empty(0, np.bool_)


def fast(name: str, *examples: Any) -> cached_property[Callable[..., Any]]:
    """A Struct's attribute that holds its rule `name`, compiled on first use."""

    def build(self: Struct) -> Callable[..., Any]:
        method = getattr(self, name)
        return method if self.why_not_compiled() else compiled(method, *examples)

    return cached_property(build)


def fast_function(function: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
    """The same for a rule that is not a method."""
    build = cache(lambda: compiled(function, *examples))
    return lambda *given: build()(*given)


@rule
def add_scaled(total: Floats, factor: float, part: Floats) -> None:
    """total += factor · part"""
    # Comparing lengths first lets the compiler drop the bounds checks, and so vectorise.
    if len(part) != len(total):
        raise IndexError
    for i in range(len(total)):
        total[i] += factor * part[i]


@rule
def scale(values: Floats, factor: float) -> None:
    """values *= factor"""
    for i in range(len(values)):
        values[i] = flushed(factor * values[i])


@rule
def flushed(value: float) -> float:
    """A number that keeps decaying would end subnormal, where arithmetic is many times slower."""
    return 0.0 if abs(value) < 1e-150 else value


@rule
def _accumulate(values: Floats, factor: float, rest: float) -> None:
    for t in range(len(values) - 1, -1, -1):
        rest = values[t] = values[t] + factor * rest


_accumulate_fast = fast_function(_accumulate, VECTOR, 0.0, 0.0)


def discounted_sums(values: Floats, factor: float, rest: float = 0.0) -> Floats:
    """Each value plus `factor` times the next sum, with `rest` after the last."""
    sums = np.array(values, np.float64)
    _accumulate_fast(sums, factor, rest)
    return sums
