"""Arrays and their whole-number indices, in much less LLVM code than Numba would write."""

from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, lowering

_WORD = ir.IntType(64)


def array_value(context: Any, builder: Any, kind: Any, **parts: Any) -> Any:
    """From its `data`, `shape` and `strides`, and if it is counted, its `meminfo` and `parent`."""
    model = context.data_model_manager[kind]
    parts["nitems"] = reduce(partial(builder.mul, flags=["nsw"]), parts["shape"])
    parts["itemsize"] = item_size(context, kind)
    array = model.get_value_type()(None)
    for name, part in parts.items():
        whole = cgutils.pack_array(builder, part) if isinstance(part, list) else part
        array = model.set(builder, array, whole, name)
    return array


def item_size(context: Any, kind: Any) -> Any:
    return _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))


def _is_plain(array: Any, index: Any) -> bool:
    indices = index if isinstance(index, types.BaseAnonymousTuple) else [index]
    return (
        type(array) is types.Array
        and array.aligned
        and isinstance(array.dtype, types.Number | types.Boolean)
        and len(indices) > 0
        and all(isinstance(each, types.Integer) for each in indices)
    )


class IndexingLower(lowering.Lower):
    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        kind, found = self.typeof(value.name), signature.return_type
        if not _is_plain(kind, self.typeof(index.name)):
            return super().lower_getitem(resty, expr, value, index, signature)
        context, builder, array = self.context, self.builder, self.loadvar(value.name)
        data = self._locate(kind, array, index)
        if isinstance(found, types.Array):
            part = partial(self._part, kind, array)
            axes = range(kind.ndim - found.ndim, kind.ndim)
            parts = {name: [part(name, axis) for axis in axes] for name in ("shape", "strides")}
            parts |= {name: part(name) for name in ("meminfo", "parent")}
            item = array_value(context, builder, found, data=data, **parts)
            self.incref(found, item)
        else:
            item = context.unpack_value(builder, found, data)
        return context.cast(builder, item, found, resty)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> None:
        kind, indices, given = (self.typeof(var.name) for var in (target, index, value))
        rank = len(indices) if isinstance(indices, types.BaseTuple) else 1
        if not (_is_plain(kind, indices) and rank == kind.ndim):
            return super().lower_setitem(target, index, value, signature)
        item = self.context.cast(self.builder, self.loadvar(value.name), given, signature.args[2])
        item = self.context.cast(self.builder, item, signature.args[2], kind.dtype)
        place = self._locate(kind, self.loadvar(target.name), index)
        self.context.pack_value(self.builder, kind.dtype, item, place)

    def lower_call(self, resty: Any, expr: Any) -> Any:
        if getattr(self.typeof(expr.func.name), "typing_key", None) is len and expr.args:
            kind = self.typeof(name := expr.args[0].name)
            if type(kind) is types.Array and kind.ndim and resty == types.int64:
                return self._part(kind, self.loadvar(name), "shape", 0)
        return super().lower_call(resty, expr)

    def _part(self, kind: Any, array: Any, name: str, *axis: int) -> Any:
        position = self.context.data_model_manager[kind].get_field_position(name)
        return self.builder.extract_value(array, [position, *axis])

    def _locate(self, kind: Any, array: Any, index: Any) -> Any:
        """The address of an item or a row. A negative index counts from the end, as in Python."""
        builder, kinds, given = self.builder, self.typeof(index.name), self.loadvar(index.name)
        is_tuple = isinstance(kinds, types.BaseTuple)
        indices = cgutils.unpack_tuple(builder, given, len(kinds)) if is_tuple else [given]
        shape = [self._part(kind, array, "shape", axis) for axis in range(kind.ndim)]
        for axis, each in enumerate(kinds if is_tuple else [kinds]):
            i = self.context.cast(builder, indices[axis], each, types.int64)
            if each.signed:
                from_end = builder.add(i, shape[axis])
                i = builder.select(builder.icmp_signed("<", i, _WORD(0)), from_end, i)
            with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", i, shape[axis])):
                self.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
            indices[axis] = i
        data = self._part(kind, array, "data")
        if kind.layout != "C":
            for axis, i in enumerate(indices):
                stride = self._part(kind, array, "strides", axis)
                data = cgutils.pointer_add(builder, data, builder.mul(i, stride))
            return data
        offset = indices[0]
        for axis in range(1, kind.ndim):
            offset = builder.mul(offset, shape[axis])
            offset = builder.add(offset, indices[axis]) if axis < len(indices) else offset
        return builder.gep(data, [offset])
