"""Rewrites a function's dicts of metrics as tuples, which compile and cost nothing to make."""

import ast
import dis
from collections.abc import Callable
from types import FunctionType
from typing import Any

from rlsuite.jit.plain import Rewrite

_BUILDING = {"BUILD_MAP", "BUILD_CONST_KEY_MAP"}


def without_dicts(metrics: list[str], step: Callable) -> Rewrite:
    """Each tuple has an item for each of the `metrics`. `step` gets one wherever it returns."""

    def rewrite(function: FunctionType) -> Callable[[ast.AST], object] | None:
        code = function.__code__
        builds = any(each.opname in _BUILDING for each in dis.get_instructions(code))
        if not (metrics and (builds or "dict" in code.co_names or function is step)):
            return None
        return _Rewriter(metrics, function is step).rewrite

    return rewrite


class _Rewriter(ast.NodeTransformer):
    def __init__(self, metrics: list[str], is_step: bool) -> None:
        self._metrics, self._is_step = metrics, is_step
        self._kind: Any = ast.Tuple
        self._depth = 0  # of definitions

    def rewrite(self, function: ast.AST) -> None:
        if any(map(self._is_assigned, ast.walk(function))):
            self._kind = ast.List
        self.visit(function)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self._depth += 1
        self.generic_visit(node)
        self._depth -= 1
        return node

    def _is_assigned(self, node: ast.AST) -> bool:
        match node:
            case ast.Subscript(slice=ast.Constant(name), ctx=ast.Store()):
                return name in self._metrics
        return False

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if isinstance(node.slice, ast.Constant) and self._is_assigned(node):
            node.slice = ast.Constant(self._metrics.index(str(node.slice.value)))
        return self.generic_visit(node)

    def visit_Return(self, node: ast.Return) -> ast.AST:
        if isinstance(node.value, ast.Tuple) and self._is_step and self._depth == 1:
            items = node.value.elts
            if len(items) == 3:
                items.append(ast.Dict([], []))
            if len(items) == 4 and (given := _entries(items[3])) is not None:
                items[3] = self._row(given)
        return self.generic_visit(node)

    def visit_Dict(self, node: ast.Dict | ast.Call) -> ast.AST:
        given = _entries(self.generic_visit(node))
        is_metrics = given is not None and (not given or given.keys() & self._metrics)
        return self._row(given) if given is not None and is_metrics else node

    visit_Call = visit_Dict

    def _row(self, given: dict[str, ast.expr]) -> ast.expr:
        """One with a metric that has not yet been met fails, which leaves its state to Python."""
        zero = ast.Constant(0.0)
        items = [ast.BinOp(given.get(name, zero), ast.Add(), zero) for name in self._metrics]
        check = ast.BinOp(zero, ast.Div(), ast.Constant(float(given.keys() <= {*self._metrics})))
        return self._kind([*items, check], ast.Load())


def _entries(node: ast.AST) -> dict[str, ast.expr] | None:
    """Those of a dict that is written out, with text for its keys."""
    match node:
        case ast.Dict(keys, values):
            names = [
                getattr(key, "value", None) if type(key) is ast.Constant else 0 for key in keys
            ]
        case ast.Call(ast.Name("dict"), [], keywords):
            names, values = [each.arg for each in keywords], [each.value for each in keywords]
        case _:
            return None
    return dict(zip(map(str, names), values, strict=True)) if {*map(type, names)} <= {str} else None
