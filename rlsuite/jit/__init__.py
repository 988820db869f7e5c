"""Ordinary classes whose methods Numba can compile. Importing this does not load Numba."""

from collections.abc import Callable
from typing import Any

from rlsuite.jit.struct import Struct, long_rule, rule

__all__ = ["Struct", "compiled", "long_rule", "rule"]


def compiled(function: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
    """Compile a rule, or a Struct's bound rule, for arguments of the same types as `examples`.

    Calls skip Numba's dispatch, so arrays must keep the examples' dtype, rank and C order.
    """
    from rlsuite.jit.compiler import compile_rule

    return compile_rule(function, examples)
