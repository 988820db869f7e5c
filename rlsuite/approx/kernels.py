"""Small loops that rules share."""

from typing import Any

from rlsuite.arrays import Floats
from rlsuite.jit import rule


@rule
def copy(source: Any, into: Any) -> None:
    """`into[:] = source`, which takes seconds to compile."""
    for i in range(len(into)):
        into[i] = source[i]


@rule
def add_scaled(total: Floats, factor: float, part: Floats) -> None:
    """total += factor · part"""
    # Comparing lengths first lets the compiler drop the bounds checks, and so vectorise.
    if len(part) != len(total):
        raise IndexError
    for i in range(len(total)):
        total[i] += factor * part[i]


@rule
def flushed(value: float) -> float:
    """A number that keeps decaying would end subnormal, where arithmetic is many times slower."""
    return 0.0 if abs(value) < 1e-150 else value
