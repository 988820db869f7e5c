"""Small loops that rules share."""

from typing import Any

from rlsuite.jit import rule


@rule
def copy(source: Any, into: Any) -> None:
    """`into[:] = source`, which takes seconds to compile."""
    # Comparing lengths first lets the compiler drop the bounds checks, and so vectorise.
    if len(source) != len(into):
        raise IndexError
    for i in range(len(into)):
        into[i] = source[i]
