"""Teaches Numba the functions of `lanes`, as LLVM's vector instructions."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global

from rlsuite.jit import lanes

_VECTOR = ir.VectorType(ir.FloatType(), lanes.LANES)
_INDEX = ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, lanes.LANES)
_FLOATS = types.Array(types.float32, 1, "C")


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@extending.register_model(_LanesType)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _in_every_lane(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, lanes.LANES)(None), value, _INDEX(0))
    return builder.shuffle_vector(vector, vector, _INDICES(None))


def _converted(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if wanted == _FLOATS:
        return context.data_model_manager[given].get(builder, value, "data")
    if wanted == _LANES != given:
        return _in_every_lane(builder, context.cast(builder, value, given, types.float32))
    return context.cast(builder, value, given, wanted)


def _define(function: Any, result: Any, parameters: list[Any], emit: Callable[..., Any]) -> None:
    def fits(given: Any, wanted: Any) -> bool:
        return given == wanted or (isinstance(given, types.Number) and wanted != _FLOATS)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        each = zip(values, signature.args, parameters, strict=True)
        made = emit(builder, *(_converted(context, builder, *one) for one in each))
        return context.get_dummy_value() if result is types.none else made

    class Template(AbstractTemplate):
        key = function

        def generic(self, given: Any, keywords: Any) -> Any:
            is_ours = function.__module__ == lanes.__name__ or _LANES in given
            if is_ours and all(map(fits, given, parameters)):
                return result(*map(types.unliteral, given))
            return None

    infer_global(function)(Template)
    if function.__module__ == lanes.__name__:
        extending.lower_builtin(function, types.VarArg(types.Any))(lower)
    else:
        for pair in (_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES):
            extending.lower_builtin(function, *pair)(lower)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{lanes.LANES}f32" + ".p0" * name.startswith("masked")
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _either(builder: Any, n: Any, emit: Callable[[Any], Any]) -> None:
    """Calls `emit` with the mask of the first `n` lanes. A whole vector is quicker without one."""
    first = _INDICES([*range(lanes.LANES)])
    mask = builder.icmp_signed("<", first, _in_every_lane(builder, builder.trunc(n, _INDEX)))
    with builder.if_else(builder.icmp_signed(">=", n, n.type(lanes.LANES))) as (whole, part):
        with whole:
            emit(mask.type([1] * lanes.LANES))
        with part:
            emit(mask)


def _address(builder: Any, data: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


def _load(builder: Any, data: Any, at: Any, n: Any) -> Any:
    loaded, address = cgutils.alloca_once(builder, _VECTOR), _address(builder, data, at)

    def emit(mask: Any) -> None:
        given = address, _INDEX(4), mask, _VECTOR(None)
        builder.store(_call(builder, "masked.load", _VECTOR, *given), loaded)

    _either(builder, n, emit)
    return builder.load(loaded)


def _store(builder: Any, data: Any, at: Any, n: Any, value: Any) -> None:
    given = value, _address(builder, data, at), _INDEX(4)
    _either(builder, n, lambda mask: _call(builder, "masked.store", ir.VoidType(), *given, mask))


def _spread(builder: Any, data: Any, at: Any) -> Any:
    return _in_every_lane(builder, builder.load(builder.gep(data, [at])))


def _where_above(builder: Any, x: Any, limit: Any, above: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, limit), above, otherwise)


def _picked(builder: Any, x: Any, y: Any, picks: Any) -> Any:
    return builder.shuffle_vector(x, y, ir.VectorType(_INDEX, len(picks))([*picks]))


def _flip(builder: Any, out: Any, out_at: Any, out_step: Any, a: Any, at: Any, step: Any) -> None:
    side, kind = lanes.SIDE, ir.VectorType(ir.FloatType(), lanes.SIDE)

    def row(data: Any, at: Any, step: Any, i: int) -> Any:
        start = builder.gep(data, [builder.add(at, builder.mul(step, step.type(i)))])
        return builder.bitcast(start, kind.as_pointer())

    parts = [builder.load(row(a, at, step, i), align=4) for i in range(side)]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [_picked(builder, x, y, range(2 * x.type.count)) for x, y in pairs]
    for i in range(side):
        column = _picked(builder, parts[0], parts[0], range(i, side * side, side))
        builder.store(column, row(out, out_at, out_step, i), align=4)


def _total(builder: Any, x: Any) -> Any:
    """Adds halves, where LLVM's own sum would wait for one lane after another."""
    while (half := x.type.count // 2) > 0:
        x = builder.fadd(*(_picked(builder, x, x, range(i, i + half)) for i in (0, half)))
    return builder.extract_element(x, _INDEX(0))


@extending.type_callable(lanes.prefetch)
def _type_prefetch(context: Any) -> Any:
    return lambda array, row: types.none


@extending.lower_builtin(lanes.prefetch, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    offset = builder.mul(values[1], builder.extract_value(array.strides, 0))
    place = cgutils.pointer_add(builder, array.data, offset, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [place.type, *[_INDEX] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [place, _INDEX(0), _INDEX(2), _INDEX(1)])  # a read, of data, kept near
    return context.get_dummy_value()


_PART = [_FLOATS, types.int64, types.int64]
_define(lanes.load, _LANES, _PART, _load)
_define(lanes.flip, types.none, _PART * 2, _flip)
_define(lanes.store, types.none, [*_PART, _LANES], _store)
_define(lanes.spread, _LANES, _PART[:2], _spread)
_define(lanes.multiply_add, _LANES, [_LANES] * 3, lambda b, *xs: _call(b, "fmuladd", _VECTOR, *xs))
_define(lanes.square_root, _LANES, [_LANES], lambda b, x: _call(b, "sqrt", _VECTOR, x))
_define(lanes.total, types.float32, [_LANES], _total)
_define(lanes.where_above, _LANES, [_LANES] * 4, _where_above)
_define(operator.add, _LANES, [_LANES] * 2, ir.IRBuilder.fadd)
_define(operator.sub, _LANES, [_LANES] * 2, ir.IRBuilder.fsub)
_define(operator.mul, _LANES, [_LANES] * 2, ir.IRBuilder.fmul)
_define(operator.truediv, _LANES, [_LANES] * 2, ir.IRBuilder.fdiv)
