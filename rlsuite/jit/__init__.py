"""Ordinary classes whose methods Numba can compile. Importing this does not load Numba."""

import threading
from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING

from rlsuite.jit.struct import Function, Slot, Struct, call_at, floats, is_ours, is_rule, rule

__all__ = [
    "Slot",
    "Struct",
    "call_at",
    "compiled",
    "floats",
    "is_ours",
    "is_rule",
    "rule",
    "threaded",
    "unchecked",
]

_COMPILING = threading.RLock()  # several threads may make the first call at once


class _Compiled:
    """Marks a Struct's rule as a way in: it runs compiled even when Python calls it.

    Call it on its Struct each time, since it is bound anew when the Struct or a rule changes.
    """

    def __init__(self, function: Callable) -> None:
        self.__wrapped__ = rule(function)
        # Only Python calls a private one, so replacing it need not stop the rest compiling.
        self.is_rule = None if function.__name__.startswith("_") else self

    def __get__(self, struct: Struct | None, cls: type) -> Callable:
        function = self.__wrapped__
        if struct is None:
            return function
        if struct.why_not_compiled():
            return struct._bind(function.__name__, MethodType(function, struct))
        with _COMPILING:
            from rlsuite.jit.compiler import compile_method

            return struct._bind(function.__name__, compile_method(function, struct))


def threaded(function: Function) -> Function:
    """Marks a way in that lets other Python threads run, so that several can call it at once."""
    function.releases_gil = True  # type: ignore[attr-defined]
    return compiled(function)


def unchecked(function: Function) -> Function:
    """Marks a rule whose indices are sure to be in range and not negative. Put it innermost."""
    function.is_unchecked = True  # type: ignore[attr-defined]
    return function


compiled = rule
if not TYPE_CHECKING:  # to the type checker, the method is as it was written
    compiled = _Compiled
