"""Compiles a Struct's method, through a disk cache that cannot go stale."""

import contextlib
import functools
import logging
import re
from collections.abc import Callable
from pathlib import Path
from types import MethodType
from typing import Any

import numba
from numba.core import caching

from rlsuite.errors import RlsuiteError
from rlsuite.jit.lowering import TooNarrow, place_of_failure
from rlsuite.jit.snapshot import OPTIONS, Snapshot, digest_of, place_of, snapshot
from rlsuite.jit.struct import Struct, unbind_all
from rlsuite.jit.struct_type import RULES, SCALARS, type_of

log = logging.getLogger("rlsuite")

_OWN_SOURCE = digest_of([file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))])


def compile_method(function: Callable, struct: Struct) -> Callable:
    if numba.config.DISABLE_JIT:
        return MethodType(function, struct)
    method, users = snapshot(function), _users_rules(struct)
    call = _dispatcher(method)
    declared = [kind for name, kind in function.__annotations__.items() if name != "return"]
    if all(kind in SCALARS for kind in declared):
        # Numbers are converted to the declared types, so this needs none of Numba's slow dispatch.
        call = _specialise(method, struct, [SCALARS[kind] for kind in declared])
    elif function.__name__.startswith("_") and method.is_ours and not users:
        call = functools.partial(_first_call, function.__name__, method)
    if users:
        return functools.partial(_watched, function.__name__, call, users, struct)
    return MethodType(call, struct)


def _first_call(name: str, method: Snapshot, struct: Struct, *given: object) -> object:
    """Our classes always pass a private method the same kinds of array, so look them up once."""
    call = _specialise(method, struct, [*map(numba.typeof, given)])
    return struct._bind(name, MethodType(call, struct))(*given)


def _rules(struct: Struct) -> list[Snapshot]:
    return [each for part in struct._tree() for each in RULES[type_of(part).name].values()]


def _users_rules(struct: Struct) -> list[Snapshot]:
    return [each for each in _rules(struct) if not each.is_ours]


def _watched(
    name: str, call: Callable, users: list[Snapshot], struct: Struct, *given: object
) -> object:
    """Call into a user's rules, which must see their globals as they now are."""
    for each in users:
        if changed := each.changed():
            log.warning("%s has changed, so its rules compile again; a field would not.", changed)
            unbind_all()
            return getattr(struct, name)(*given)
    try:
        return call(struct, *given)
    except Exception as error:
        place, subject = place_of_failure()
        if not (place and isinstance(error, ArithmeticError | IndexError | NameError | ValueError)):
            raise
        # It is still what Python would raise, and a command prints it as one line.
        kind = type(type(error).__name__, (RlsuiteError, type(error)), {})
        within = f" in {subject}" * bool(subject)
        raise kind(f"{place}: {kind.__name__}{within}: {error}") from None


@functools.cache
def _dispatcher(method: Snapshot) -> Any:
    dispatcher: Any = numba.njit(**OPTIONS, nogil=method.releases_gil)(method.twin)
    dispatcher._compile_for_args = lambda struct, *given: _specialise(
        method, struct, [*map(numba.typeof, given)]
    )
    return dispatcher


def _specialise(method: Snapshot, struct: Struct, kinds: list[numba.types.Type]) -> Callable:
    """The machine code for this Struct as it is now, and arguments of these types."""
    dispatcher = _dispatcher(method)
    signature, users = (type_of(struct), *kinds), _users_rules(struct)
    if signature in dispatcher.overloads:
        return dispatcher.overloads[signature].entry_point
    dispatcher._cache = caching.NullCache()
    if method.is_ours and not users:
        # Numba names cache files after the function. Machines may share a folder, but no file.
        target = numba.__version__, dispatcher.targetctx.codegen().magic_tuple()
        digest = digest_of(_OWN_SOURCE, method.digest, signature, target)
        dispatcher.py_func.__qualname__ = f"{dispatcher.py_func.__name__}_{digest}"
        with contextlib.suppress(RuntimeError):  # raised when no cache folder is writable
            dispatcher._cache = _Cache(dispatcher.py_func)
    try:
        return dispatcher.compile(signature)
    except TooNarrow as narrow:
        owner, field, kind = narrow.args
        for part in [part for part in struct._tree() if type_of(part) == owner]:
            setattr(part, field, kind(dict(part.fields())[field]))
        return _specialise(method, struct, kinds)
    except RlsuiteError:
        raise
    except Exception as error:
        suspects = [each.twin for each in users or [*_rules(struct), method]]
        place, cause = explain(error, {twin.__code__.co_filename for twin in suspects})
        place = place or place_of(suspects[0])
        raise RlsuiteError(f"{place}: cannot compile this rule: {cause}") from error


def explain(error: Exception, suspects: set[str]) -> tuple[str | None, str]:
    """A line in one of those files, and the cause that follows Numba's last "Failed in" line."""
    lines = [line.strip() for line in str(error).rpartition("Failed in ")[2].splitlines()]
    cause = next(filter(None, lines["Failed in " in str(error) :]), type(error).__name__)
    if cause.startswith("No implementation") and "readonly array" in str(error):
        cause = "it writes to a read-only array; give it a copy"
    elif cause.startswith("No implementation"):
        cause = next((f"Numba has no {x[4:]}" for x in lines if x.startswith(">>> ")), cause)
    places = re.findall(r'(?:File "| at |Raised from )([^"\n]+)(?:", line | \()(\d+)', str(error))
    files = {Path(file).resolve() for file in suspects}
    own = (f"{file}, line {line}" for file, line in places if Path(file).resolve() in files)
    return next(own, None), cause.partition(". Raised from")[0]


class _Cache(caching.FunctionCache):
    """A file that is damaged, or cannot be written, costs only a compile."""

    def load_overload(self, *key: object) -> object:
        with contextlib.suppress(Exception):
            return super().load_overload(*key)
        return None

    def save_overload(self, *entry: object) -> None:
        with contextlib.suppress(OSError):
            self.flush()
            super().save_overload(*entry)
