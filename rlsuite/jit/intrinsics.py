"""The functions that we write in LLVM's own instructions: `lanes`, a call, a random draw."""

import ctypes
import operator
from collections.abc import Callable

import numpy as np
from llvmlite import binding, ir
from llvmlite.ir import IRBuilder, Value
from numba import extending, types
from numba.core import cgutils, errors, typing
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.types import Type

from rlsuite.jit import lanes
from rlsuite.jit.struct import call_at, floats

WORD, _WIDE, _INDEX, _FLOAT = ir.IntType(64), ir.IntType(128), ir.IntType(32), ir.DoubleType()
BIT_GENERATOR = types.NumPyRandomBitGeneratorType("bit_generator")
_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_SYMBOL = "rlsuite_pcg64_next_double"
_VECTOR = ir.VectorType(ir.FloatType(), lanes.LANES)
_INDICES = ir.VectorType(_INDEX, lanes.LANES)
_FLOATS = types.Array(types.float32, 1, "C")


class _LanesType(Type):
    pass


_LANES = _LanesType("Lanes")


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: Type) -> None:
        super().__init__(manager, kind, _VECTOR)


def _in_every_lane(builder: IRBuilder, value: Value) -> Value:
    vector = builder.insert_element(ir.VectorType(value.type, lanes.LANES)(None), value, _INDEX(0))
    return builder.shuffle_vector(vector, vector, _INDICES(None))


def _converted(
    context: BaseContext, builder: IRBuilder, value: Value, given: Type, wanted: Type
) -> Value:
    if wanted == _FLOATS:
        return context.data_model_manager[given].get(builder, value, "data")
    if wanted == _LANES != given:
        return _in_every_lane(builder, context.cast(builder, value, given, types.float32))
    return context.cast(builder, value, given, wanted)


def _define(function: Callable, result: Type, parameters: list[Type], emit: Callable) -> None:
    def fits(given: Type, wanted: Type) -> bool:
        return given == wanted or (isinstance(given, types.Number) and wanted != _FLOATS)

    def lower(
        context: BaseContext, builder: IRBuilder, signature: Signature, values: tuple
    ) -> Value:
        each = zip(values, signature.args, parameters, strict=True)
        made = emit(builder, *(_converted(context, builder, *one) for one in each))
        return context.get_dummy_value() if result is types.none else made

    class LanesTemplate(AbstractTemplate):
        key = function

        def generic(self, given: tuple[Type, ...], keywords: dict) -> Signature | None:
            is_ours = function.__module__ == lanes.__name__ or _LANES in given
            if is_ours and all(map(fits, given, parameters)):
                return result(*map(types.unliteral, given))
            return None

    infer_global(function)(LanesTemplate)
    if function.__module__ == lanes.__name__:
        extending.lower_builtin(function, types.VarArg(types.Any))(lower)
    else:
        for pair in (_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES):
            extending.lower_builtin(function, *pair)(lower)


def _call(builder: IRBuilder, name: str, result: ir.Type, *values: Value) -> Value:
    kind = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{lanes.LANES}f32" + ".p0" * name.startswith("masked")
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _either(builder: IRBuilder, n: Value, emit: Callable[[Value], object]) -> None:
    """Calls `emit` with the mask of the first `n` lanes. A whole vector is quicker without one."""
    first = _INDICES([*range(lanes.LANES)])
    mask = builder.icmp_signed("<", first, _in_every_lane(builder, builder.trunc(n, _INDEX)))
    with builder.if_else(builder.icmp_signed(">=", n, n.type(lanes.LANES))) as (whole, part):
        with whole:
            emit(mask.type([1] * lanes.LANES))
        with part:
            emit(mask)


def _address(builder: IRBuilder, data: Value, at: Value) -> Value:
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


def _load(builder: IRBuilder, data: Value, at: Value, n: Value) -> Value:
    loaded, address = cgutils.alloca_once(builder, _VECTOR), _address(builder, data, at)

    def emit(mask: Value) -> None:
        given = address, _INDEX(4), mask, _VECTOR(None)
        builder.store(_call(builder, "masked.load", _VECTOR, *given), loaded)

    _either(builder, n, emit)
    return builder.load(loaded)


def _store(builder: IRBuilder, data: Value, at: Value, n: Value, value: Value) -> None:
    given = value, _address(builder, data, at), _INDEX(4)
    _either(builder, n, lambda mask: _call(builder, "masked.store", ir.VoidType(), *given, mask))


def _spread(builder: IRBuilder, data: Value, at: Value) -> Value:
    return _in_every_lane(builder, builder.load(builder.gep(data, [at])))


def _where_above(
    builder: IRBuilder, x: Value, limit: Value, above: Value, otherwise: Value
) -> Value:
    return builder.select(builder.fcmp_ordered(">", x, limit), above, otherwise)


def _picked(builder: IRBuilder, x: Value, y: Value, picks: range) -> Value:
    return builder.shuffle_vector(x, y, ir.VectorType(_INDEX, len(picks))([*picks]))


def _flip(
    builder: IRBuilder, out: Value, out_at: Value, out_step: Value, a: Value, at: Value, step: Value
) -> None:
    side, kind = lanes.SIDE, ir.VectorType(ir.FloatType(), lanes.SIDE)

    def row(data: Value, at: Value, step: Value, i: int) -> Value:
        start = builder.gep(data, [builder.add(at, builder.mul(step, step.type(i)))])
        return builder.bitcast(start, kind.as_pointer())

    parts = [builder.load(row(a, at, step, i), align=4) for i in range(side)]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [_picked(builder, x, y, range(2 * x.type.count)) for x, y in pairs]
    for i in range(side):
        column = _picked(builder, parts[0], parts[0], range(i, side * side, side))
        builder.store(column, row(out, out_at, out_step, i), align=4)


def _total(builder: IRBuilder, x: Value) -> Value:
    """Adds halves, where LLVM's own sum would wait for one lane after another."""
    while (half := x.type.count // 2) > 0:
        x = builder.fadd(*(_picked(builder, x, x, range(i, i + half)) for i in (0, half)))
    return builder.extract_element(x, _INDEX(0))


@extending.type_callable(lanes.prefetch)
def _type_prefetch(context: typing.Context) -> Callable:
    return lambda array, row: types.none


@extending.lower_builtin(lanes.prefetch, types.Array, types.Integer)
def _prefetch(
    context: BaseContext, builder: IRBuilder, signature: Signature, values: tuple
) -> Value:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row = context.cast(builder, values[1], signature.args[1], types.int64)
    offset = builder.mul(row, builder.extract_value(array.strides, 0))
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


@extending.type_callable(floats)
def _type_floats(context: typing.Context) -> Callable:
    def typer(numbers: Type) -> Type:
        kinds = numbers if isinstance(numbers, types.BaseTuple) and len(numbers) else [None]
        if not all(isinstance(kind, types.Number | types.Boolean) for kind in kinds):
            raise errors.TypingError(f"expected a tuple of numbers, not {numbers}")
        return types.UniTuple(types.float64, len(numbers))

    return typer


@extending.lower_builtin(floats, types.BaseTuple)
def _floats(context: BaseContext, builder: IRBuilder, signature: Signature, args: tuple) -> Value:
    items = [
        context.cast(builder, builder.extract_value(args[0], i), kind, types.float64)
        for i, kind in enumerate(signature.args[0])
    ]
    return context.make_tuple(builder, signature.return_type, items)


@extending.type_callable(call_at)
def _type_call_at(context: typing.Context) -> Callable:
    return lambda address, struct: types.int64


@extending.lower_builtin(call_at, types.int64, types.int64)
def _call_at(context: BaseContext, builder: IRBuilder, signature: Signature, args: tuple) -> Value:
    """Numba's functions take places for a result and an exception, and return 0 on success."""
    result, exception = (cgutils.alloca_once(builder, WORD) for _ in range(2))
    kind = ir.FunctionType(_INDEX, [WORD.as_pointer()] * 3).as_pointer()
    given = [result, exception, builder.inttoptr(args[1], WORD.as_pointer())]
    status = builder.call(builder.inttoptr(args[0], kind), given)
    return builder.select(cgutils.is_null(builder, status), builder.load(result), WORD(-1))


def _pcg64_next_double() -> int | None:
    """That function's address, if PCG64's state lies in memory as `_next_double` expects."""
    bits = np.random.PCG64(0)
    place = ctypes.c_void_p.from_address(bits.ctypes.state_address).value
    numbers = (bits.state["state"][name].to_bytes(16, "little") for name in ("state", "inc"))
    if place and ctypes.string_at(place, 32) == b"".join(numbers):
        return ctypes.cast(bits.ctypes.next_double, ctypes.c_void_p).value
    return 1  # which is no generator's


# A name, since an address would not hold for another process that loads the code from the cache.
binding.add_symbol(_SYMBOL, _pcg64_next_double())


def uniform(context: BaseContext, builder: IRBuilder, kind: Type, rng: Value) -> Value:
    """`rng.random()`. NumPy's usual generator is stepped in place, since a call costs more."""
    generator = cgutils.create_struct_proxy(kind)(context, builder, rng)
    bits = cgutils.create_struct_proxy(BIT_GENERATOR)(context, builder, generator.bit_generator)
    function, state = bits.fnptr_next_double, bits.state
    signature = ir.FunctionType(_FLOAT, [WORD])
    usual = cgutils.get_or_insert_function(builder.module, signature, _SYMBOL)
    result = cgutils.alloca_once(builder, _FLOAT)
    is_usual = builder.icmp_unsigned("==", function, builder.ptrtoint(usual, WORD))
    with builder.if_else(is_usual, likely=True) as (then, otherwise):
        with then:
            builder.store(_next_double(builder, state), result)
        with otherwise:
            other = builder.inttoptr(function, signature.as_pointer())
            builder.store(builder.call(other, [state]), result)
    return builder.load(result)


def _next_double(builder: IRBuilder, address: Value) -> Value:
    """A linear congruential step, whose halves are xored and rotated. O'Neill 2014."""
    place = builder.load(builder.inttoptr(address, WORD.as_pointer()), typ=WORD)
    at_state, at_increment = (
        builder.inttoptr(builder.add(place, WORD(offset)), _WIDE.as_pointer()) for offset in (0, 16)
    )
    state, increment = (builder.load(at, align=8, typ=_WIDE) for at in (at_state, at_increment))
    state = builder.add(builder.mul(state, _WIDE(_MULTIPLIER)), increment)
    builder.store(state, at_state, align=8)
    high = builder.trunc(builder.lshr(state, _WIDE(64)), WORD)
    mixed = builder.xor(high, builder.trunc(state, WORD))
    rotate = builder.module.declare_intrinsic(
        "llvm.fshr", [WORD], ir.FunctionType(WORD, [WORD] * 3)
    )
    drawn = builder.call(rotate, [mixed, mixed, builder.lshr(high, WORD(58))])
    return builder.fmul(builder.sitofp(builder.lshr(drawn, WORD(11)), _FLOAT), _FLOAT(2.0**-53))
