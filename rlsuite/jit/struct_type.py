"""Teaches Numba to read and write a Struct's fields, and to call its rules."""

import inspect
from functools import cache

import numba
import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import extending, types
from numba.core import cgutils, errors
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.pythonapi import _UnboxContext
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, Signature
from numba.np import arrayobj
from numba.types import Type

from rlsuite.errors import RlsuiteError
from rlsuite.jit.intrinsics import BIT_GENERATOR, WORD
from rlsuite.jit.lowering import StructType, array_value, item_size
from rlsuite.jit.snapshot import Snapshot, digest_of, place_of, snapshot
from rlsuite.jit.struct import ArrayKind, Struct

SCALARS = {bool: types.boolean, int: types.int64, float: types.float64}
_GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
# Types are written to Numba's cache, so they hold a name and leave their rules here.
RULES: dict[str, dict[str, Snapshot]] = {}


def type_of(struct: Struct) -> StructType:
    """One type for each layout and set of rules, so each combination of parts gets its own code."""
    if "_numba_type_" in vars(struct):
        return vars(struct)["_numba_type_"]
    members = {}
    for name, (kind, offset, held, _) in struct._layout.items():
        if isinstance(kind, ArrayKind):
            dtype, order = numba.from_dtype(np.dtype(kind.dtype)), "AC"[kind.is_contiguous]
            array = types.Array(dtype, kind.rank, order, readonly=not kind.is_writeable)
            members[name] = array, offset, kind.width
        else:
            member = type_of(held) if kind is Struct else SCALARS.get(kind, _GENERATOR)
            members[name] = member, offset, None
    cls = type(struct)
    rules = {name: snapshot(function) for name, function in cls._rules_by_name().items()}
    name = f"{cls.__name__}_{digest_of(members, {n: each.digest for n, each in rules.items()})}"
    RULES[name] = rules
    return struct._bind("_numba_type_", StructType(name, members))


@extending.typeof_impl.register(Struct)
def _typeof(struct: Struct, context: object) -> StructType:
    return type_of(struct)


class _Method(types.BoundFunction):
    """`struct.name(...)`, typed and lowered as a call of the class's function on the struct."""

    def __init__(self, function: types.Function, struct: StructType) -> None:
        twin = function.typing_key

        class MethodTemplate(AbstractTemplate):
            key = function

            def generic(self, args: tuple[Type, ...], keywords: dict[str, Type]) -> Signature:
                try:
                    inspect.signature(twin).bind(struct, *args, **keywords)
                except TypeError as error:
                    raise RlsuiteError(
                        f"{place_of(twin)}: {twin.__name__} is called with {len(args)} "
                        f"arguments besides self ({error}); make it take those"
                    ) from None
                return function.get_call_type(self.context, (struct, *args), keywords).as_method()

        super().__init__(MethodTemplate, struct)

    def get_impl_key(self, signature: Signature) -> object:
        return self.typing_key.get_impl_key(signature)


_method = cache(_Method)


@extending.register_model(_Method)
@extending.register_model(StructType)
class _PointerModel(extending.models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: Type) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


@extending.unbox(StructType)
def _unbox(struct: StructType, obj: Value, c: _UnboxContext) -> extending.NativeValue:
    address = c.pyapi.object_getattr(obj, _interned(c, "_address"))
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), WORD.as_pointer())
    c.pyapi.decref(address)
    return extending.NativeValue(pointer)


def _interned(c: _UnboxContext, name: str) -> Value:
    """A Python string made once: a new one would miss the attribute cache on every call."""
    slot = c.builder.module.globals.get(f"interned{name}")
    if slot is None:
        slot = cgutils.add_global_variable(c.builder.module, c.pyapi.pyobj, f"interned{name}")
        slot.linkage, slot.initializer = "internal", c.pyapi.pyobj(None)
    with cgutils.if_unlikely(c.builder, cgutils.is_null(c.builder, c.builder.load(slot))):
        kind = ir.FunctionType(c.pyapi.pyobj, [c.pyapi.cstring])
        make = cgutils.get_or_insert_function(c.builder.module, kind, "PyUnicode_InternFromString")
        text = c.context.insert_const_string(c.builder.module, name)
        c.builder.store(c.builder.call(make, [text]), slot)
    return c.builder.load(slot)


@extending.infer_getattr
class _Attributes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Type:
        if name in struct.members:
            return struct.members[name][0]
        if name not in RULES[struct.name]:
            raise errors.TypingError(
                f"{struct.name.rpartition('_')[0]} has no field or rule named {name!r}: mark a "
                "method @rule, or in setup give it a number or a numeric array, under a name "
                "with no leading underscore"
            )
        return _method(self.context.resolve_value_type(RULES[struct.name][name].twin), struct)


@extending.lower_getattr_generic(StructType)
def _get(
    context: BaseContext, builder: IRBuilder, struct: StructType, pointer: Value, name: str
) -> Value:
    member, offset, width = struct.members[name]

    def word(index: int = 0) -> Value:
        loaded = builder.load(builder.gep(pointer, [WORD(offset + index)]), typ=WORD)
        if member not in SCALARS.values():  # no rule can replace it, so it need be read only once
            loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
        return loaded

    if isinstance(member, StructType):
        return builder.inttoptr(word(), WORD.as_pointer())
    if isinstance(member, types.Array):
        shape = [word(1 + axis) for axis in range(member.ndim)]
        for length in shape:
            arrayobj.mark_positive(builder, length)
        shape = [shape[0], WORD(width)] if width else shape
        if member.layout == "C":
            strides = [item_size(member)]
            for length in reversed(shape[1:]):
                strides.insert(0, builder.mul(strides[0], length))
        else:
            strides = [word(1 + member.ndim + axis) for axis in range(member.ndim)]
        data = builder.inttoptr(word(), context.get_data_type(member.dtype).as_pointer())
        # It has no reference count: the Python object keeps its data alive.
        return array_value(context, builder, member, data=data, shape=shape, strides=strides)
    if member == _GENERATOR:
        return _generator(context, builder, [word(i) for i in range(4)])
    if member == types.float64:
        return builder.bitcast(word(), ir.DoubleType())
    return context.cast(builder, word(), types.int64, member)


def _generator(context: BaseContext, builder: IRBuilder, words: list[Value]) -> Value:
    """The very generator that Python holds, so both draw from one stream."""
    bits = cgutils.create_struct_proxy(BIT_GENERATOR)(context, builder)
    bits.state_address = bits.state = words[0]
    bits.fnptr_next_uint64, bits.fnptr_next_uint32, bits.fnptr_next_double = words[1:]
    generator = cgutils.create_struct_proxy(_GENERATOR)(context, builder)
    generator.bit_generator = bits._getvalue()
    return generator._getvalue()


@extending.lower_setattr_generic(StructType)
def _set(
    context: BaseContext, builder: IRBuilder, signature: Signature, args: tuple, name: str
) -> None:
    member, offset, _ = signature.args[0].members[name]
    value = args[1]
    if member == types.float64:
        value = builder.bitcast(value, WORD)
    else:
        value = context.cast(builder, value, member, types.int64)
    builder.store(value, builder.gep(args[0], [WORD(offset)]))
