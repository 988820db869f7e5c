"""A rule as it stands: its code, and every value that it reads from outside itself.

Numba takes such values for constants. So it is given a twin of the rule that holds copies of them,
and a rule whose values have changed gets a new twin.
"""

import dis
import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import extending

from rlsuite.errors import RlsuiteError
from rlsuite.jit.pipeline import Pipeline
from rlsuite.jit.struct import is_ours, is_rule

# Bounds checks make a wrong rule or a tampered checkpoint an IndexError, never a stray write.
OPTIONS: dict[str, object] = {"boundscheck": True, "error_model": "numpy", "no_cfunc_wrapper": True}
OPTIONS["pipeline_class"] = Pipeline

LIBRARIES = {*sys.stdlib_module_names, "numba", "numpy"}
_LATEST: dict[Callable, "Snapshot"] = {}
_BEING_READ: set[Callable] = set()


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def place_of(function: Callable) -> str:
    return f"{function.__code__.co_filename}, line {function.__code__.co_firstlineno}"


def snapshot(function: Callable) -> "Snapshot":
    if function not in _LATEST or _LATEST[function].changed():
        if function in _BEING_READ:
            raise RlsuiteError(f"{place_of(function)}: a rule cannot call itself; write a loop")
        _BEING_READ.add(function)
        try:
            _LATEST[function] = Snapshot(function)
        finally:
            _BEING_READ.remove(function)
    return _LATEST[function]


class Snapshot:
    """`digest` comes from the code in memory, whatever has since become of its file."""

    def __init__(self, function: Callable) -> None:
        self.is_ours, self.releases_gil = is_ours(function), "releases_gil" in vars(function)
        self._reads: list[tuple[str, Callable[[], object], object, object]] = []
        self._mutable: set[str] = set()
        self._called: list[Snapshot] = []
        code = self._read(function.__name__, lambda: function.__code__)
        steps = [step for each in nested(code) for step in dis.get_instructions(each)]
        self._attributes = {name for each in nested(code) for name in each.co_names}
        loaded = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        names = self._copy(function.__globals__, loaded) | {"__name__": function.__module__}
        cells = tuple(
            CellType(self._read(name, partial(getattr, cell, "cell_contents")))
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
        )
        self.twin = FunctionType(code, names, None, function.__defaults__, cells)
        vars(self.twin)["is_unchecked"] = "is_unchecked" in vars(function)
        self.digest: str = digest_of(
            [(step.opname, step.argrepr) for step in steps if type(step.argval) is not CodeType],
            [(name, repr(value)) for name, _, value, _ in self._reads[1:] if not callable(value)],
            [called.digest for called in self._called],
            function.__defaults__,
            (self.releases_gil, vars(self.twin)),
            # A user's rule may reach anything, so it is never taken for another.
            self.is_ours or id(self),
        )
        # Numba names machine code after the function.
        self.twin.__qualname__ = f"{code.co_name.strip('<>')}_{self.digest}"
        extending.register_jitable(**OPTIONS)(self.twin)

    def changed(self) -> str | None:
        """The name of something that is no longer as it was."""
        for name, read, value, mark in self._reads:
            # Only what holds an array can change and still be the same object.
            if (read() is not value or name in self._mutable) and _mark(read()) != mark:
                return name
        return next(filter(None, map(Snapshot.changed, self._called)), None)

    def _copy(self, space: dict[str, object], names: set[str]) -> dict[str, object]:
        return {n: self._read(n, partial(space.get, n)) for n in sorted(names & space.keys())}

    def _read(self, name: str, read: Callable[[], Any]) -> Any:
        value = read()
        self._reads.append((name, read, value, _mark(value)))
        if _holds_array(value):
            self._mutable.add(name)
        if is_rule(value):
            self._called.append(called := snapshot(value))
            self.is_ours &= called.is_ours
            return called.twin
        if isinstance(value, ModuleType) and value.__name__.split(".")[0] not in LIBRARIES:
            module = ModuleType(value.__name__)
            vars(module).update(self._copy(vars(value), self._attributes - {name}))
            return module
        home = str(getattr(value, "__module__", ""))
        self.is_ours &= not callable(value) or home.startswith("rlsuite.jit.")
        return value.copy() if isinstance(value, np.ndarray) else value


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _holds_array(value: object) -> bool:
    parts = value if isinstance(value, tuple) else ()
    return isinstance(value, np.ndarray) or any(map(_holds_array, parts))


def _mark(value: object) -> object:
    """Equal for two values only if a rule could not tell them apart."""
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if isinstance(value, tuple):
        return [*map(_mark, value)]
    return repr(value) if isinstance(value, int | float | str | np.generic) else id(value)
