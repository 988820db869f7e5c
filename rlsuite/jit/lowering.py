"""Teaches Numba to read and write a Struct's fields, and to call its rules."""

import hashlib
import inspect
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, errors
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate

from rlsuite.jit.struct import NEW_RULES, Struct

# Bounds checks make a wrong rule or a tampered checkpoint an IndexError, never a stray write.
OPTIONS = {"boundscheck": True, "error_model": "numpy", "no_cfunc_wrapper": True}

_WORD = ir.IntType(64)
_SCALARS = {"bool": types.boolean, "int": types.int64, "float": types.float64}
_GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
# Types are written to Numba's cache, so they hold a name and leave the class here.
CLASSES: dict[str, type] = {}


class StructType(types.Type):
    def __init__(self, name: str, members: dict[str, tuple[Any, int, int | None]]) -> None:
        self.members = members
        super().__init__(name)


def type_of(struct: Struct) -> StructType:
    """One type for each class and layout, so each combination of parts gets its own code."""
    members = {}
    for name, (kind, detail, offset) in struct._layout.items():
        if kind == "array":
            member = types.Array(getattr(types, detail[0]), detail[1], "C")
        elif kind == "struct":
            member = type_of(getattr(struct, name))
        else:
            member = _GENERATOR if kind == "generator" else _SCALARS[kind]
        members[name] = (member, offset, detail[2] if kind == "array" else None)
    cls = type(struct)
    # A user's class can be redefined under the same name, as in a notebook.
    identity = cls.__module__ if is_ours(cls) else id(cls)
    digest = hashlib.sha256(repr((identity, members)).encode()).hexdigest()[:16]
    name = f"{cls.__name__}_{digest}"
    CLASSES[name] = cls
    return StructType(name, members)


def is_ours(thing: Any) -> bool:
    return thing.__module__.startswith("rlsuite.") and "<locals>" not in thing.__qualname__


def register_new_rules() -> None:
    while NEW_RULES:
        function = NEW_RULES.pop()
        inline = not getattr(function, "is_long", False)
        extending.register_jitable(forceinline=inline, **OPTIONS)(function)


class _Method(types.BoundFunction):
    """`struct.name(...)`, typed and lowered as a call of the class's function on the struct."""

    def __init__(self, function: Any, struct: StructType) -> None:
        class Template(AbstractTemplate):
            key = function

            def generic(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
                return function.get_call_type(self.context, (struct, *args), keywords).as_method()

        super().__init__(Template, struct)

    def get_impl_key(self, signature: Any) -> Any:
        return self.typing_key.get_impl_key(signature)


@extending.register_model(_Method)
@extending.register_model(StructType)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@extending.unbox(StructType)
def _unbox(struct: StructType, obj: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr(obj, _interned(c, "_address"))
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    c.pyapi.decref(address)
    return extending.NativeValue(pointer)


def _interned(c: Any, name: str) -> Any:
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

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        if name in struct.members:
            return struct.members[name][0]
        cls = CLASSES[struct.name]
        if not inspect.isfunction(getattr(cls, name, None)):
            raise errors.TypingError(f"{cls.__name__} has no field or rule named {name!r}")
        try:
            return _Method(self.context.resolve_value_type(getattr(cls, name)), struct)
        except ValueError:
            raise errors.TypingError(f"{cls.__name__}.{name} is not marked @rule") from None


@extending.lower_getattr_generic(StructType)
def _get(context: Any, builder: Any, struct: StructType, pointer: Any, name: str) -> Any:
    member, offset, width = struct.members[name]

    def word(index: int = 0) -> Any:
        return builder.load(builder.gep(pointer, [_WORD(offset + index)]), typ=_WORD)

    if isinstance(member, StructType):
        return builder.inttoptr(word(), _WORD.as_pointer())
    if isinstance(member, types.Array):
        words = [word(i) for i in range(member.ndim + 1)]
        return _array(context, builder, member, [*words[:2], _WORD(width)] if width else words)
    if member == _GENERATOR:
        return _generator(context, builder, [word(i) for i in range(4)])
    if member == types.float64:
        return builder.bitcast(word(), ir.DoubleType())
    return context.cast(builder, word(), types.int64, member)


def _array(context: Any, builder: Any, member: Any, words: list[Any]) -> Any:
    """An array with no reference count: the Python object keeps its data alive."""
    address, *shape = words
    array = context.make_array(member)(context, builder)
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(member.dtype)))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


def _generator(context: Any, builder: Any, words: list[Any]) -> Any:
    """The very generator that Python holds, so both draw from one stream."""
    bits = cgutils.create_struct_proxy(types.NumPyRandomBitGeneratorType("bit_generator"))(
        context, builder
    )
    bits.state_address = bits.state = words[0]
    bits.fnptr_next_uint64, bits.fnptr_next_uint32, bits.fnptr_next_double = words[1:]
    generator = cgutils.create_struct_proxy(_GENERATOR)(context, builder)
    generator.bit_generator = bits._getvalue()
    return generator._getvalue()


@extending.lower_setattr_generic(StructType)
def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    struct, given = signature.args
    member, offset, _ = struct.members[name]
    if member not in _SCALARS.values():
        raise errors.TypingError(f"a rule cannot replace self.{name}; change it in place")
    value = context.cast(builder, args[1], given, member)
    if member == types.float64:
        value = builder.bitcast(value, _WORD)
    else:
        value = context.cast(builder, value, member, types.int64)
    builder.store(value, builder.gep(args[0], [_WORD(offset)]))
