"""Turns a rule's statements into LLVM code that is short, and stores and fails as Python would."""

import ctypes
import math
import operator
from collections.abc import Callable
from functools import cache, cached_property, partial, reduce
from itertools import permutations
from types import UnionType
from weakref import WeakSet

from llvmlite.ir import IntType, IRBuilder, Ret, Value
from numba import types
from numba.core import analysis, cgutils, datamodel, errors, ir, lowering
from numba.core.base import BaseContext
from numba.core.ir import Var
from numba.core.typing import Signature
from numba.np.numpy_support import as_dtype
from numba.types import Type

from rlsuite.jit.intrinsics import WORD, uniform
from rlsuite.jit.struct import NUMBERS

# Outside their domains, Numba's versions of these give NaN or ∞.
_PARTIAL = (math.acos, math.asin, math.exp, math.log, math.log2, math.log10, math.pow, math.sqrt)
_KINDS = (types.Boolean, types.Integer, types.Float)
_PLACES = [("", "")]  # a file and line, and what is indexed there
_FAILED_AT = ctypes.c_int64()  # which of those
_TUPLE, _BASIC_INDEX = types.BaseTuple, types.Integer | types.SliceType
_NESTING: WeakSet[object] = WeakSet()  # the libraries that have or call nested loops


class StructType(Type):
    """Each member is a field's type, its offset, and the width that is compiled in."""

    def __init__(self, name: str, members: dict[str, tuple[Type, int, int | None]]) -> None:
        self.members = members
        super().__init__(name)


@cache
def _is_counted(kind: Type) -> bool:
    return datamodel.default_manager[kind].contains_nrt_meminfo()


class _CallingLower(lowering.Lower):
    """Decides which rules are copied into their callers, and which references are counted."""

    def post_lower(self) -> None:
        """A call costs little beside nested loops, and copies of them take long to compile."""
        super().post_lower()
        loops = analysis.compute_cfg_from_blocks(self.func_ir.blocks).loops().values()
        nests = any(inner.header in outer.body for inner, outer in permutations(loops, 2))
        if nests or any(called in _NESTING for called in self.library._linking_libraries):
            _NESTING.add(self.library)
        is_long = loops and self.library in _NESTING
        self.function.attributes.add("noinline" if is_long else "alwaysinline")

    def lower_inst(self, inst: ir.Stmt) -> None:
        if isinstance(inst, ir.Del) and inst.value in self._borrowed:
            return
        counts = self.context.enable_nrt
        if isinstance(inst, ir.Assign) and inst.target.name in self._borrowed:
            self.context.enable_nrt = counts and not self._has_references(inst.target.name)
        super().lower_inst(inst)
        self.context.enable_nrt = counts

    @cached_property
    def _borrowed(self) -> set[str]:
        """Variables that need no count: numbers, and what the caller or a Struct keeps alive."""
        made = [each for block in self.blocks.values() for each in block.find_insts(ir.Assign)]
        lenders = [
            (each.target.name, self._lenders(each.value))
            for each in made
            if self._has_references(each.target.name)
        ]
        borrowed = set() if self.generator_info else {each.target.name for each in made}
        while owned := {
            name
            for name, given in lenders
            if name in borrowed and (given is None or any(v.name not in borrowed for v in given))
        }:
            borrowed -= owned
        return borrowed

    def _has_references(self, name: str) -> bool:
        return _is_counted(self.typeof(name))

    def _lenders(self, value: ir.Inst) -> list[Var] | None:
        """The variables whose arrays a value only passes on, or None if it may have its own."""
        match value:
            case ir.Arg():
                return []
            case ir.Var():
                return [value]
            case ir.Expr(op="build_tuple"):
                return value.items
            case ir.Expr(op="getattr") if self._is(value.value, StructType):
                return []
            case ir.Expr(op="exhaust_iter" | "static_getitem") if self._is(value.value, _TUPLE):
                return [value.value]
            case ir.Expr(op="getitem" | "static_getitem"):
                index = value.index if value.op == "getitem" else value.index_var
                is_view = self._is(value.value, types.Array) and self._is(index, _BASIC_INDEX)
                return [value.value] if is_view else None
        return None

    def _is(self, var: Var | None, kind: type | UnionType) -> bool:
        return var is not None and isinstance(self.typeof(var.name), kind)


def array_value(context: BaseContext, builder: IRBuilder, kind: Type, **parts: Value) -> Value:
    """From its `data`, `shape` and `strides`, and if it is counted, its `meminfo` and `parent`."""
    model = context.data_model_manager[kind]
    parts["nitems"] = reduce(partial(builder.mul, flags=["nsw"]), parts["shape"])
    parts["itemsize"] = item_size(kind)
    array = model.get_value_type()(None)
    for name, part in parts.items():
        whole = cgutils.pack_array(builder, part) if isinstance(part, list) else part
        array = model.set(builder, array, whole, name)
    return array


def item_size(kind: Type) -> Value:
    """NumPy knows it at once, where LLVM would parse a module to find out."""
    return WORD(as_dtype(kind.dtype).itemsize)


def _is_plain(array: Type, index: Type) -> bool:
    indices = index if isinstance(index, types.BaseAnonymousTuple) else [index]
    return (
        type(array) is types.Array
        and array.aligned
        and isinstance(array.dtype, types.Number | types.Boolean)
        and len(indices) > 0
        and all(isinstance(each, types.Integer) for each in indices)
    )


class _IndexingLower(lowering.Lower):
    """Indexes arrays by whole numbers, in much less LLVM code than Numba would write."""

    def lower_getitem(
        self, resty: Type, expr: ir.Expr, value: Var, index: Var, signature: Signature
    ) -> Value:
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

    def lower_setitem(self, target: Var, index: Var, value: Var, signature: Signature) -> None:
        kind, indices, given = (self.typeof(var.name) for var in (target, index, value))
        rank = len(indices) if isinstance(indices, types.BaseTuple) else 1
        if not (_is_plain(kind, indices) and rank == kind.ndim):
            return super().lower_setitem(target, index, value, signature)
        item = self.context.cast(self.builder, self.loadvar(value.name), given, signature.args[2])
        item = self.context.cast(self.builder, item, signature.args[2], kind.dtype)
        place = self._locate(kind, self.loadvar(target.name), index)
        self.context.pack_value(self.builder, kind.dtype, item, place)

    def _part(self, kind: Type, array: Value, name: str, *axis: int) -> Value:
        position = self.context.data_model_manager[kind].get_field_position(name)
        return self.builder.extract_value(array, [position, *axis])

    def _locate(self, kind: Type, array: Value, index: Var) -> Value:
        """The address of an item or a row. A negative index counts from the end, as in Python."""
        builder, kinds, given = self.builder, self.typeof(index.name), self.loadvar(index.name)
        is_tuple = isinstance(kinds, types.BaseTuple)
        indices = cgutils.unpack_tuple(builder, given, len(kinds)) if is_tuple else [given]
        shape = [self._part(kind, array, "shape", axis) for axis in range(kind.ndim)]
        for axis, each in enumerate(kinds if is_tuple else [kinds]):
            i = indices[axis] = self.context.cast(builder, indices[axis], each, types.int64)
            if getattr(self.func_ir.func_id.func, "is_unchecked", False):
                continue
            if each.signed:
                from_end = builder.add(i, shape[axis])
                i = builder.select(builder.icmp_signed("<", i, WORD(0)), from_end, i)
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


class TooNarrow(Exception):
    """Its `args` are a Struct's type, a field, and the wider kind of number stored in that."""


def place_of_failure() -> tuple[str, str]:
    """Where the last call failed, if that was in a user's rule."""
    place, _FAILED_AT.value = _PLACES[_FAILED_AT.value], 0
    return place


def _division(x: float, y: float) -> None:
    if y == 0:
        raise ZeroDivisionError("division by zero")


def _product(x: int, y: int) -> None:
    if abs(float(x) * y) >= 2.0**63:
        raise OverflowError("a whole number has outgrown 64 bits; use floats")


def _power(x: int, y: int) -> None:
    if y < 0 or abs(float(x) ** y) >= 2.0**63:
        raise OverflowError("this power is no whole number of 64 bits; make its base a float")


def _domain(x: float, result: float) -> None:
    if math.isfinite(x) and not math.isfinite(result):
        raise ValueError("math domain or range error")


def _op(value: ir.Inst) -> str | None:
    return value.op if isinstance(value, ir.Expr) else None


class RuleLower(_CallingLower, _IndexingLower):
    def lower_inst(self, inst: ir.Stmt) -> None:
        """Numba would cut a number down to fit its field."""
        if isinstance(inst, ir.SetAttr):
            owner, given = self.typeof(inst.target.name), self.typeof(inst.value.name)
            held = self.context.typing_context.resolve_getattr(owner, inst.attr)
            if isinstance(held, types.Array) and _op(self._source(inst.value)) == "inplace_binop":
                return
            if not (isinstance(held, _KINDS) and isinstance(given, _KINDS)):
                fix = "change an array in place, with [:], and keep a number a number"
                raise errors.TypingError(f"a rule cannot make {inst.attr} a {given}; {fix}")
            has, needs = ([isinstance(x, k) for k in _KINDS].index(True) for x in (held, given))
            if needs > has:
                raise TooNarrow(owner, inst.attr, NUMBERS[needs])
        super().lower_inst(inst)

    def lower_call(self, resty: Type, expr: ir.Expr) -> Value:
        has_arguments = expr.args or expr.kws or expr.vararg
        match self.typeof(expr.func.name):
            case types.Function(typing_key=called) if called is len and expr.args:
                kind = self.typeof(name := expr.args[0].name)
                if type(kind) is types.Array and kind.ndim and resty == types.int64:
                    return self._part(kind, self.loadvar(name), "shape", 0)
            case types.BoundFunction(
                this=types.NumPyRandomGeneratorType() as kind, typing_key=(_, "random")
            ) if not has_arguments:
                return uniform(self.context, self.builder, kind, self.loadvar(expr.func.name))
        return super().lower_call(resty, expr)

    def _source(self, var: Var) -> ir.Inst:
        """What a temporary was made from."""
        sources = self.func_ir._definitions[var.name]
        return sources[0] if len(sources) == 1 else None


class CheckingLower(RuleLower):
    """For a user's rule, which also learns on which line it failed."""

    def lower_inst(self, inst: ir.Stmt) -> None:
        """Every way out of the function that a statement adds, but `return`, is a failure."""
        builder, blocks = self.builder, self.builder.function.blocks
        first, known = builder.block, len(blocks)
        self._check_assigned(inst)
        super().lower_inst(inst)
        for block in () if isinstance(inst, ir.Return) else (first, *blocks[known:]):
            if isinstance(block.terminator, Ret):
                _PLACES.append((f"{inst.loc.filename}, line {inst.loc.line}", self._indexed(inst)))
                with builder.goto_block(block):
                    cell = builder.inttoptr(WORD(ctypes.addressof(_FAILED_AT)), WORD.as_pointer())
                    inner = builder.load(cell)
                    is_first = builder.icmp_signed("==", inner, WORD(0))
                    builder.store(builder.select(is_first, WORD(len(_PLACES) - 1), inner), cell)

    @cached_property
    def _assigned(self) -> dict[str, Value]:
        """A flag for each variable. Numba would read one that has no value as 0."""
        names = () if self.generator_info else self.func_ir.func_id.code.co_varnames
        return {name: cgutils.alloca_once(self.builder, IntType(1), zfill=True) for name in names}

    def _check_assigned(self, inst: ir.Stmt) -> None:
        read = [var.name.partition(".")[0] for var in inst.list_vars() if isinstance(var, ir.Var)]
        if isinstance(inst, ir.Assign):
            read.remove(target := inst.target.name.partition(".")[0])
            if _op(inst.value) == "null" or (isinstance(inst.value, ir.Var) and read == [target]):
                return  # Numba's own bookkeeping, where branches meet
        for name in sorted(self._assigned.keys() & read):
            is_unset = self.builder.not_(self.builder.load(self._assigned[name]))
            with cgutils.if_unlikely(self.builder, is_unset):
                self.return_exception(UnboundLocalError, (f"{name} has no value yet",))
        if isinstance(inst, ir.Assign) and target in self._assigned:
            self.builder.store(cgutils.true_bit, self._assigned[target])

    def _indexed(self, inst: ir.Stmt) -> str:
        if isinstance(inst, ir.SetItem | ir.StaticSetItem):
            return self._spelt(inst.target)
        is_read = isinstance(inst, ir.Assign) and _op(inst.value) in ("getitem", "static_getitem")
        return self._spelt(inst.value.value) if is_read else ""

    def _spelt(self, var: Var) -> str:
        if not var.is_temp:
            return var.unversioned_name
        source = self._source(var)
        if _op(source) in ("getattr", "getitem", "static_getitem"):
            return self._spelt(source.value) + (f".{source.attr}" if source.op == "getattr" else "")
        return source.name if isinstance(source, ir.Global | ir.FreeVar) else "an array"

    def lower_binop(self, resty: Type, expr: ir.Expr, op: Callable) -> Value:
        is_whole = isinstance(resty, types.Integer)
        check = {operator.mul: _product, operator.pow: _power}.get(op) if is_whole else None
        is_division = op in (operator.truediv, operator.floordiv, operator.mod)
        # NumPy's numbers may be divided by zero, in Python too.
        if is_division and isinstance(resty, types.Number) and self._is_plain(expr.lhs, expr.rhs):
            check = _division
        if check:
            self._check(check, *map(self._typed, (expr.lhs, expr.rhs)))
        return super().lower_binop(resty, expr, op)

    def lower_call(self, resty: Type, expr: ir.Expr) -> Value:
        result, called = super().lower_call(resty, expr), self.typeof(expr.func.name)
        if isinstance(called, types.Function) and called.typing_key in _PARTIAL:
            self._check(_domain, self._typed(expr.args[0]), (resty, result))
        return result

    def _is_plain(self, *variables: Var) -> bool:
        """Whether some numbers surely came from no array."""
        waiting = list(variables)
        for var in waiting:
            for source in self.func_ir._definitions[var.name]:
                if isinstance(source, ir.Var) or _op(source) in ("binop", "inplace_binop", "unary"):
                    parts = [source] if isinstance(source, ir.Var) else source.list_vars()
                    waiting += [part for part in parts if part not in waiting]
                elif isinstance(source, ir.Arg) or _op(source) not in (None, "getattr"):
                    return False
        return True

    def _typed(self, var: Var) -> tuple[Type, Value]:
        return types.unliteral(self.typeof(var.name)), self.loadvar(var.name)

    def _check(self, check: Callable, *given: tuple[Type, Value]) -> None:
        kinds, values = zip(*given, strict=True)
        self.context.compile_internal(self.builder, check, types.none(*kinds), values)
