"""Compiles a function that was written for Python, with no decorator.

Numba is given a twin, whose helpers are twins too and whose constants are of kinds that it knows.
Where the machine's arithmetic could differ from Python's, the twin fails instead.
"""

import ast
import dis
import enum
import functools
import inspect
import operator
import warnings
from collections.abc import Callable, Mapping
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numba
import numpy as np
from numba import extending, types

from rlsuite.errors import NotCompiled
from rlsuite.jit.compiler import explain
from rlsuite.jit.snapshot import LIBRARIES, OPTIONS, nested, place_of, snapshot
from rlsuite.jit.struct import Struct, floats, is_rule
from rlsuite.jit.struct_type import type_of

_OPTIONS = OPTIONS | {"error_model": "python"}
_LONGEST_TUPLE = 100
_COMPILED: list[object] = []  # which keeps their machine code alive


# For a function, what is to change the syntax tree of its definition, if anything.
Rewrite = Callable[[FunctionType], Callable[[ast.AST], object] | None]


def address_of(entry: FunctionType, struct: Struct, culprit: Callable, rewrite: Rewrite) -> int:
    """Of `entry(struct)`, for `call_at`. A failure that has no line is laid to the `culprit`."""
    twins = _Twins(rewrite)
    try:
        with warnings.catch_warnings(action="ignore"):
            function: Any = numba.njit(**_OPTIONS)(twins.of(entry))
            function.compile(types.int64(type_of(struct)))
    except Exception as error:  # Numba raises many kinds
        place, cause = explain(error, twins.files - {entry.__code__.co_filename})
        raise NotCompiled(f"{place or defined_at(culprit)} cannot be compiled: {cause}") from None
    _COMPILED.extend(function.overloads.values())
    (result,) = function.overloads.values()
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def defined_at(function: Any) -> str:
    function = getattr(function, "func", function)
    return place_of(function) if hasattr(function, "__code__") else type(function).__name__


_MEANINGS: dict[Callable, list[tuple[tuple, Callable]]] = {}


def when(function: Callable, *kinds: Any) -> Callable[[Callable], Callable]:
    """Gives `function` a meaning in compiled code, for arguments that begin with those kinds.

    A kind is a Numba type, a class of them, or a named tuple's class. The first to fit is taken.
    """

    def fits(given: Any, kind: Any) -> bool:
        if isinstance(kind, types.Type):
            return given == kind
        return isinstance(given, kind) or getattr(given, "instance_class", None) is kind

    def choose(*given: Any) -> Callable | None:
        for wanted, meaning in _MEANINGS[function]:
            if len(given) == meaning.__code__.co_argcount and all(map(fits, given, wanted)):
                return snapshot(meaning).twin
        return None

    def define(meaning: Callable) -> Callable:
        if function not in _MEANINGS:
            extending.overload(function, jit_options=OPTIONS, strict=False)(choose)
        _MEANINGS.setdefault(function, []).append((kinds, meaning))
        return meaning

    return define


class _Twins:
    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite = rewrite
        self.files: set[str] = set()
        self._made: dict[int, tuple[object, object]] = {}

    def of(self, value: Any) -> Any:
        if id(value) not in self._made:
            self._made[id(value)] = value, _RECURSION
            self._made[id(value)] = value, self._made_from(value)
        return self._made[id(value)][1]

    def _made_from(self, value: Any) -> Any:
        value = getattr(value, "py_func", value)  # the user's own `@njit`
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        is_foreign = str(home).split(".")[0] in LIBRARIES - {"functools", "types"}
        match value:
            case FunctionType() if is_rule(value):
                return snapshot(value).twin
            case FunctionType() | MethodType() | ModuleType() if is_foreign:
                return value
            case FunctionType():
                return self._function(value, {})
            case functools.partial(func=FunctionType() | MethodType() as function):
                first = [function.__self__] if isinstance(function, MethodType) else []
                twin = self._function(getattr(function, "__func__", function), value.keywords)
                return self._bound(twin, [*first, *value.args])
            case MethodType():
                return self._bound(self.of(value.__func__), [value.__self__])
            case functools._lru_cache_wrapper():
                return self.of(value.__wrapped__)
            case Mapping():
                kind = _LookupType(self._sequence(value), self._sequence(value.values()))
                return SimpleNamespace(_numba_type_=kind)
            case tuple() if type(value) is not tuple:
                return value
            case range() if len(value) > _LONGEST_TUPLE:
                return np.array(value)
            case tuple() | list() | range() | set() | frozenset():
                return self._sequence(value)
            case type() | enum.Enum() if not isinstance(value, type) or _is_value_class(value):
                return value
        if is_foreign or not (hasattr(value, "__dict__") or hasattr(value, "__slots__")):
            return value
        proxy = ModuleType(getattr(value, "__name__", type(value).__name__))
        vars(proxy)["__getattr__"] = lambda name: self.of(getattr(value, name))
        return proxy

    def _sequence(self, items: Any, may_mix: bool = False) -> Any:
        """Numba can index a tuple only if it is short and of one type."""
        parts = tuple(self._sequence(x, True) if type(x) is tuple else self.of(x) for x in items)
        is_short = len(parts) <= _LONGEST_TUPLE
        if is_short and (may_mix or len({*map(extending.typeof_impl, parts, [None] * 100)}) < 2):
            return parts
        try:
            table = np.array(parts)
        except ValueError:  # ragged
            return tuple(map(np.array, parts))
        return parts if table.dtype.kind not in "bif" else _tuples(table) if is_short else table

    def _function(self, function: Any, keywords: dict[str, Any]) -> Callable:
        code, parameters = function.__code__, inspect.signature(function, follow_wrapped=False)
        self.files.add(code.co_filename)
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        space = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
        code = _rewritten(function, self._rewrite(function))
        steps = [step for each in nested(code) for step in dis.get_instructions(each)]
        loaded = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"} & space.keys()
        names = {name: self.of(space[name]) for name in loaded} | {"__name__": "plain"}
        closure = tuple(CellType(self.of(space[name])) for name in code.co_freevars)
        # Numba knows no keyword-only parameters.
        count = code.co_argcount + code.co_kwonlyargcount
        code = code.replace(co_argcount=count, co_kwonlyargcount=0)
        given = [keywords.get(name, each.default) for name, each in parameters.parameters.items()]
        defaults = tuple(self.of(x) for x in given if x is not parameters.empty)
        return self._registered(FunctionType(code, names, None, defaults, closure))

    def _bound(self, twin: Callable, first: Any) -> Callable:
        for value in map(self.of, first):
            twin = self._registered(_with_first(twin, value))
        return twin

    def _registered(self, twin: Any) -> Callable:
        _COMPILED.append(twin)
        # Numba names machine code after the function.
        twin.__qualname__, twin.is_exact = f"plain_{len(_COMPILED)}", True
        return extending.register_jitable(**_OPTIONS)(twin)


_RECURSION = object()  # which Numba cannot type, so it names the line


def _with_first(function: Callable, first: object) -> Callable:
    return lambda *given: function(first, *given)


def _is_value_class(cls: type) -> bool:
    return issubclass(cls, tuple | enum.Enum | BaseException) or cls.__module__ in LIBRARIES


def _tuples(table: np.ndarray) -> tuple:
    return tuple(map(_tuples, table) if table.ndim > 1 else table.tolist())


def _rewritten(function: FunctionType, change: Callable[[ast.AST], object] | None) -> CodeType:
    """Its code after that `change`, with lists for generator expressions, which Numba lacks."""
    code = function.__code__
    if not change and all(each.co_name != "<genexpr>" for each in nested(code)):
        return code
    tree = ast.parse("".join(inspect.findsource(function)[0]))
    for node in [*ast.walk(tree)]:
        if isinstance(node, ast.GeneratorExp):
            node.__class__ = ast.ListComp  # type: ignore[assignment]
        elif change and isinstance(node, ast.FunctionDef | ast.Lambda):
            lines = (each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            if min(lines) == code.co_firstlineno:
                change(node)
    place = operator.attrgetter("co_name", "co_firstlineno")
    found = nested(compile(ast.fix_missing_locations(tree), code.co_filename, "exec"))
    return next((each for each in found if place(each) == place(code)), code)


class _LookupType(types.Dummy):
    """A constant dict."""

    def __init__(self, keys: Any, values: Any) -> None:
        self.lookup = ModuleType("dict")  # through which Numba reads any constant
        vars(self.lookup).update(keys=keys, values=values)
        super().__init__(f"dict_{id(self)}")


extending.register_model(_LookupType)(extending.models.OpaqueModel)


@extending.overload(operator.getitem, jit_options=OPTIONS, strict=False)
def _item(table: Any, key: Any) -> Callable | None:
    if not isinstance(table, _LookupType):
        return None
    found = table.lookup
    return lambda table, key: found.values[found.keys.index(key)]


@extending.overload(operator.contains, jit_options=OPTIONS, strict=False)
def _contains(table: Any, key: Any) -> Callable | None:
    found: Any = getattr(table, "lookup", None)
    return (lambda table, key: key in found.keys) if isinstance(table, _LookupType) else None


@extending.overload_method(_LookupType, "get", jit_options=OPTIONS, strict=False)
def _get(table: Any, key: Any, default: Any) -> Callable:
    return lambda table, key, default: table[key] if key in table else default  # noqa: SIM401


when(float, types.Boolean)(lambda flag: flag * 1.0)
when(sum, types.Tuple)(lambda numbers: sum(floats(numbers)))
# A tuple whose length Numba cannot know is a list.
when(tuple, (types.List, types.Array))(lambda items: list(items))
when(operator.add, types.List, types.BaseTuple)(lambda items, more: items + list(more))
when(operator.add, types.Tuple(()), types.List)(lambda nothing, more: more)
when(operator.add, types.BaseTuple, types.List)(lambda items, more: list(items) + more)
when(any, (types.List, types.UniTuple))(lambda items: sum([bool(x) for x in items]) > 0)
when(all, (types.List, types.UniTuple))(lambda items: sum([not x for x in items]) == 0)
