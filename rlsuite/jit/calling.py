"""Decides which rules are copied into their callers, and which references are counted."""

from functools import cache, cached_property
from itertools import permutations
from typing import Any

from numba import types
from numba.core import analysis, datamodel, ir, lowering

_TUPLE, _BASIC_INDEX = types.BaseTuple, types.Integer | types.SliceType


@cache
def _is_counted(kind: Any) -> bool:
    return datamodel.default_manager[kind].contains_nrt_meminfo()


class CallingLower(lowering.Lower):
    def post_lower(self) -> None:
        """A call costs little beside nested loops, and copies of them take long to compile."""
        super().post_lower()
        loops = analysis.compute_cfg_from_blocks(self.func_ir.blocks).loops().values()
        nests = any(inner.header in outer.body for inner, outer in permutations(loops, 2))
        calls_long = any(getattr(each, "nests", False) for each in self.library._linking_libraries)
        self.library.nests = nests or calls_long
        self.function.attributes.add("noinline" if loops and self.library.nests else "alwaysinline")

    def lower_inst(self, inst: Any) -> None:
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

    def _lenders(self, value: Any) -> list[Any] | None:
        """The variables whose arrays a value only passes on, or None if it may have its own."""
        match value:
            case ir.Arg():
                return []
            case ir.Var():
                return [value]
            case ir.Expr(op="build_tuple"):
                return value.items
            case ir.Expr(op="getattr") if hasattr(self.typeof(value.value.name), "members"):
                return []  # a Struct's field
            case ir.Expr(op="exhaust_iter" | "static_getitem") if self._is(value.value, _TUPLE):
                return [value.value]
            case ir.Expr(op="getitem" | "static_getitem"):
                index = value.index if value.op == "getitem" else value.index_var
                is_view = self._is(value.value, types.Array) and self._is(index, _BASIC_INDEX)
                return [value.value] if is_view else None
        return None

    def _is(self, var: Any, kind: Any) -> bool:
        return var is not None and isinstance(self.typeof(var.name), kind)
