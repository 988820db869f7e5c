"""Teaches Numba `tuples.floats`."""

from typing import Any

from numba import extending, types
from numba.core import errors

from rlsuite.jit.tuples import floats


@extending.type_callable(floats)
def _type(context: Any) -> Any:
    def typer(numbers: Any) -> Any:
        kinds = numbers if isinstance(numbers, types.BaseTuple) and len(numbers) else [None]
        if not all(isinstance(kind, types.Number | types.Boolean) for kind in kinds):
            raise errors.TypingError(f"expected a tuple of numbers, not {numbers}")
        return types.UniTuple(types.float64, len(numbers))

    return typer


@extending.lower_builtin(floats, types.BaseTuple)
def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    items = [
        context.cast(builder, builder.extract_value(args[0], i), kind, types.float64)
        for i, kind in enumerate(signature.args[0])
    ]
    return context.make_tuple(builder, signature.return_type, items)
