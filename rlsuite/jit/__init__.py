"""Ordinary classes whose methods Numba can compile. Importing this does not load Numba."""

from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING

from rlsuite.jit.struct import Slot, Struct, floats, is_ours, is_rule, rule

__all__ = ["Slot", "Struct", "compiled", "floats", "is_ours", "is_rule", "rule"]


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
        from rlsuite.jit.compiler import compile_method

        return struct._bind(function.__name__, compile_method(function, struct))


compiled = rule
if not TYPE_CHECKING:  # to the type checker, the method is as it was written
    compiled = _Compiled
