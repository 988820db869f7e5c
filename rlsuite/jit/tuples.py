"""Compiled code can loop over a tuple only if its items are all of one type."""

from typing import Any


def floats(numbers: Any) -> tuple[float, ...]:
    """A tuple of numbers of any kinds, as floats. A rule may call it."""
    return tuple(map(float, numbers))
