"""Compiles a rule for given argument types, through a disk cache that cannot go stale."""

import contextlib
import functools
import hashlib
import inspect
import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

import numba
from numba.core import event

from rlsuite.errors import RlsuiteError
from rlsuite.jit import lowering
from rlsuite.jit.struct import Struct

log = logging.getLogger("rlsuite")


def compile_rule(function: Callable[..., Any], examples: tuple[Any, ...]) -> Callable[..., Any]:
    if numba.config.DISABLE_JIT:
        return function
    if isinstance(function, MethodType):
        owner = function.__self__
        return MethodType(compile_rule(function.__func__, (owner, *examples)), owner)
    signature = tuple(
        lowering.type_of(value) if isinstance(value, Struct) else numba.typeof(value)
        for value in examples
    )
    return _compile(function, signature)[0]


@functools.cache
def _compile(function: FunctionType, signature: tuple[Any, ...]) -> tuple[Any, Any]:
    """The entry point, and the dispatcher that must outlive it."""
    lowering.register_new_rules()
    parts = [*_classes(signature), function]
    twin = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    dispatcher = numba.njit(**lowering.OPTIONS)(twin)
    # A user's code may call anything, so its edits cannot be tracked and it is never cached.
    if all(map(lowering.is_ours, parts)):
        # Numba names cache files after the function, and watches only that function's file.
        twin.__qualname__ = f"{function.__name__}_{_digest(parts, signature)}"
        with contextlib.suppress(RuntimeError):  # raised when no cache folder is writable
            dispatcher.enable_caching()
    try:
        with event.install_listener("numba:compile", _Announcer()):
            return dispatcher.compile(signature), dispatcher
    except numba.core.errors.NumbaError as error:
        raise RlsuiteError(_explain(parts, error)) from error


def _classes(members: Any) -> Iterator[type]:
    for member in members:
        if isinstance(member, lowering.StructType):
            yield lowering.CLASSES[member.name]
            yield from _classes(inner for inner, *_ in member.members.values())


def _digest(parts: list[Any], signature: tuple[Any, ...]) -> str:
    """Changes with any module that `parts` come from, or import a class or function from."""
    modules: set[str] = set()
    waiting = [__name__, lowering.__name__, *(part.__module__ for part in parts)]
    while waiting:
        name = waiting.pop()
        if name not in modules and name.startswith("rlsuite."):
            modules.add(name)
            waiting += [
                value.__module__
                for value in vars(sys.modules[name]).values()
                if inspect.isclass(value) or inspect.isfunction(value)
            ]
    text = repr(signature).encode() + b"".join(map(_source, sorted(modules)))
    return hashlib.sha256(text).hexdigest()[:20]


@functools.cache
def _source(module: str) -> bytes:
    return Path(inspect.getfile(sys.modules[module])).read_bytes()


def _explain(parts: list[Any], error: Exception) -> str:
    """Numba's report runs to pages; its innermost cause follows the last "Failed in" line."""
    culprit = next((part for part in parts if not lowering.is_ours(part)), parts[0])
    lines = [line.strip() for line in str(error).rpartition("Failed in ")[2].splitlines()]
    cause = next((line for line in lines[1:] if line), lines[0])
    place = next((line.rstrip(":") for line in lines if line.startswith("File ")), "")
    return f"cannot compile {culprit.__name__} ({place}): {cause}; rules must be Numba-compatible"


class _Announcer(event.Listener):
    """Says once why the program has gone quiet. Loading from the cache raises no such event."""

    announced = False

    def on_start(self, _: Any) -> None:
        if not _Announcer.announced:
            _Announcer.announced = True
            log.info("Compiling, which takes a few seconds the first time...")

    def on_end(self, _: Any) -> None:
        pass
