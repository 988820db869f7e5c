"""Small loops that rules share, and a way to call a rule compiled."""

from collections.abc import Callable
from functools import cached_property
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
