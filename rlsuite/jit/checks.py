"""Compiles rules so that they store and fail as Python would, and a user's knows on which line."""

import ctypes
import inspect
import logging
import math
import operator
from functools import cache, cached_property
from typing import Any

from llvmlite.ir import IntType, Ret
from numba import types
from numba.core import (
    cgutils,
    compiler,
    compiler_machinery,
    errors,
    ir,
    targetconfig,
    typed_passes,
    untyped_passes,
)

from rlsuite.jit.calling import CallingLower
from rlsuite.jit.drawing import DrawingLower
from rlsuite.jit.indexing import IndexingLower
from rlsuite.jit.linking import optimising_once
from rlsuite.jit.rules import is_ours
from rlsuite.jit.struct import NUMBERS

# Outside their domains, Numba's versions of these give NaN or ∞.
_PARTIAL = (math.acos, math.asin, math.exp, math.log, math.log2, math.log10, math.pow, math.sqrt)
_KINDS = (types.Boolean, types.Integer, types.Float)
_WORD = IntType(64)
_PLACES = [("", "")]  # a file and line, and what is indexed there
_FAILED_AT = ctypes.c_int64()  # which of those
# Our own rules have no `with`, no `literal_unroll` and no arithmetic on whole arrays to fuse.
_NEEDLESS = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    typed_passes.NopythonRewrites,
)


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


def _op(value: Any) -> str | None:
    return value.op if isinstance(value, ir.Expr) else None


class _Lower(CallingLower, DrawingLower, IndexingLower):
    def lower_inst(self, inst: Any) -> None:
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

    def _source(self, var: Any) -> Any:
        """What a temporary was made from."""
        sources = self.func_ir._definitions[var.name]
        return sources[0] if len(sources) == 1 else None


class _CheckingLower(_Lower):
    def lower_inst(self, inst: Any) -> None:
        """Every way out of the function that a statement adds, but `return`, is a failure."""
        builder, blocks = self.builder, self.builder.function.blocks
        first, known = builder.block, len(blocks)
        self._check_assigned(inst)
        super().lower_inst(inst)
        for block in () if isinstance(inst, ir.Return) else (first, *blocks[known:]):
            if isinstance(block.terminator, Ret):
                _PLACES.append((f"{inst.loc.filename}, line {inst.loc.line}", self._indexed(inst)))
                with builder.goto_block(block):
                    cell = builder.inttoptr(_WORD(ctypes.addressof(_FAILED_AT)), _WORD.as_pointer())
                    inner = builder.load(cell)
                    is_first = builder.icmp_signed("==", inner, _WORD(0))
                    builder.store(builder.select(is_first, _WORD(len(_PLACES) - 1), inner), cell)

    @cached_property
    def _assigned(self) -> dict[str, Any]:
        """A flag for each variable. Numba would read one that has no value as 0."""
        names = () if self.generator_info else self.func_ir.func_id.code.co_varnames
        return {name: cgutils.alloca_once(self.builder, IntType(1), zfill=True) for name in names}

    def _check_assigned(self, inst: Any) -> None:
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

    def _indexed(self, inst: Any) -> str:
        if isinstance(inst, ir.SetItem | ir.StaticSetItem):
            return self._spelt(inst.target)
        is_read = isinstance(inst, ir.Assign) and _op(inst.value) in ("getitem", "static_getitem")
        return self._spelt(inst.value.value) if is_read else ""

    def _spelt(self, var: Any) -> str:
        if not var.is_temp:
            return var.unversioned_name
        source = self._source(var)
        if _op(source) in ("getattr", "getitem", "static_getitem"):
            return self._spelt(source.value) + (f".{source.attr}" if source.op == "getattr" else "")
        return source.name if isinstance(source, ir.Global | ir.FreeVar) else "an array"

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        is_whole = isinstance(resty, types.Integer)
        check = {operator.mul: _product, operator.pow: _power}.get(op) if is_whole else None
        is_division = op in (operator.truediv, operator.floordiv, operator.mod)
        # NumPy's numbers may be divided by zero, in Python too.
        if is_division and isinstance(resty, types.Number) and self._is_plain(expr.lhs, expr.rhs):
            check = _division
        if check:
            self._check(check, *map(self._typed, (expr.lhs, expr.rhs)))
        return super().lower_binop(resty, expr, op)

    def lower_call(self, resty: Any, expr: Any) -> Any:
        result, called = super().lower_call(resty, expr), self.typeof(expr.func.name)
        if isinstance(called, types.Function) and called.typing_key in _PARTIAL:
            self._check(_domain, self._typed(expr.args[0]), (resty, result))
        return result

    def _is_plain(self, *variables: Any) -> bool:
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

    def _typed(self, var: Any) -> tuple[Any, Any]:
        return types.unliteral(self.typeof(var.name)), self.loadvar(var.name)

    def _check(self, check: Any, *given: tuple[Any, Any]) -> None:
        kinds, values = zip(*given, strict=True)
        self.context.compile_internal(self.builder, check, types.none(*kinds), values)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "rlsuite_lowering"

    @staticmethod
    def lowering_class(context: Any, library: Any, about: Any, code: Any, **more: Any) -> Any:
        cls = _Lower if is_ours(code.func_id.func) else _CheckingLower
        return cls(context, library, about, code, **more)


@cache
def _announce() -> None:
    """Says once why the program has gone quiet. Loading from the cache needs no pipeline."""
    logging.getLogger("rlsuite").info("Compiling, which takes a few seconds the first time...")


class Pipeline(compiler.CompilerBase):
    def compile_extra(self, function: Any) -> Any:
        with optimising_once():
            return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        _announce()
        # Numba compiles a function again for each set of flags that its callers have.
        targetconfig.ConfigStack().top().no_cpython_wrapper = True
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        swap = {typed_passes.NativeLowering: _Lowering}
        function = self.state.func_id.func
        is_plain = is_ours(function) and not any(map(inspect.iscode, function.__code__.co_consts))
        pipeline.passes = [
            (swap.get(step, step), about)
            for step, about in pipeline.passes
            if not (is_plain and step in _NEEDLESS)
        ]
        pipeline.finalize()
        return [pipeline]
