"""Makes a plain function's twin fail wherever its result might not be Python's."""

import math
import operator as op
import random
from collections.abc import Callable
from functools import cached_property

import numpy as np
from llvmlite.ir import Value
from numba import types
from numba.core import analysis, cgutils, errors, ir
from numba.types import Type

from rlsuite.jit.intrinsics import WORD
from rlsuite.jit.lowering import CheckingLower

_MOST_ROUNDS = 10**8  # of its loops, which Ctrl-C cannot stop
_OVERFLOWING = {op.add: "sadd", op.sub: "ssub", op.mul: "smul"}
_ROUNDING = (int, round, math.floor, math.ceil, math.trunc)


def _shift(x: int, y: int) -> None:
    if not (0 <= y < 63 and abs(x * 2.0**y) < 2.0**63):
        raise OverflowError


def _right_shift(x: int, y: int) -> None:
    if not 0 <= y < 64:
        raise OverflowError


def _whole(x: float) -> None:
    if not abs(x) < 2.0**63:
        raise OverflowError


def _no_tie(x: float, digits: int) -> None:
    """Python rounds the decimal that x stands for, and Numba a product."""
    scaled = abs(x) * 10.0**digits
    if not abs(scaled % 1 - 0.5) > 1e-15 * scaled:
        raise ValueError


class ExactLower(CheckingLower):
    def lower_inst(self, inst: ir.Stmt) -> None:
        if isinstance(inst, ir.Jump | ir.Branch) and self._headers & {*inst.get_targets()}:
            rounds = self.builder.add(self.builder.load(self._rounds), WORD(1))
            self.builder.store(rounds, self._rounds)
            self._fail_if(self.builder.icmp_signed(">", rounds, WORD(_MOST_ROUNDS)))
        super().lower_inst(inst)

    @cached_property
    def _headers(self) -> set[int]:
        return {*analysis.compute_cfg_from_blocks(self.func_ir.blocks).loops()}

    @cached_property
    def _rounds(self) -> Value:
        return cgutils.alloca_once(self.builder, WORD)  # which starts at 0

    def _fail_if(self, condition: Value) -> None:
        with cgutils.if_unlikely(self.builder, condition):
            self.return_exception(OverflowError)

    def lower_binop(self, resty: Type, expr: ir.Expr, function: Callable) -> Value:
        given = [self._typed(var) for var in (expr.lhs, expr.rhs)]
        if resty == types.int64 and function in _OVERFLOWING:
            x, y = (self.context.cast(self.builder, value, kind, resty) for kind, value in given)
            both = getattr(self.builder, f"{_OVERFLOWING[function]}_with_overflow")(x, y)
            self._fail_if(self.builder.extract_value(both, 1))
            return self.builder.extract_value(both, 0)
        if resty == types.int64 and function in (op.lshift, op.rshift):
            self._check(_shift if function is op.lshift else _right_shift, *given)
        return super().lower_binop(resty, expr, function)

    def lower_call(self, resty: Type, expr: ir.Expr) -> Value:
        called = getattr(self.typeof(expr.func.name), "typing_key", None)
        owner, home = getattr(called, "__self__", None), getattr(called, "__module__", None)
        if isinstance(owner, random.Random | np.random.RandomState) or "numpy.random" in str(home):
            raise errors.TypingError("it draws from another generator", self.loc)
        given = [*map(self._typed, expr.args)]
        if called in _ROUNDING and given and isinstance(given[0][0], types.Float):
            self._check(_whole if len(given) == 1 else _no_tie, *given)
        return super().lower_call(resty, expr)
