"""Small loops that rules share."""

from typing import Any

from rlsuite.jit import rule


@rule
def copy(source: Any, into: Any) -> None:
    """`into[:] = source`, which takes seconds to compile."""
    for i in range(len(into)):
        into[i] = source[i]
