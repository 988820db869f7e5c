"""The error that bad input raises, and the wording its messages share."""

import contextlib
import difflib
import importlib
import sys
import traceback
from collections.abc import Iterable, Iterator
from typing import Any


class RlsuiteError(ValueError):
    """Input that rlsuite cannot use. The message is one line: what, where, and how to fix it."""


class Diverged(RlsuiteError):
    """An agent's values have grown past all reason."""


class NotCompiled(Exception):
    """Why a function that runs in Python does not run compiled."""


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The one that `name` most likely misspells, shortens or lengthens, if any."""
    names, typed = {choice.lower(): choice for choice in known}, name.lower()
    for choice in difflib.get_close_matches(typed, names, n=5, cutoff=0.5):
        if _is_close(typed, choice):
            return names[choice]
    return None


def _is_close(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    letters = iter(long)
    abbreviates = short[:1] == long[:1] and all(letter in letters for letter in short)
    if abbreviates or (len(short) > 2 and short in long):
        return True
    is_shuffled = sorted(one) == sorted(other)
    return is_shuffled or difflib.SequenceMatcher(None, other, one).ratio() > 0.65


def unknown(kind: str, name: str, known: Iterable[str], see: str = "") -> RlsuiteError:
    """The error for a name that is not in `known`, suggesting the nearest that is."""
    names = list(dict.fromkeys(known))
    hint = f"did you mean {near!r}? " if (near := nearest(name, names)) else ""
    choices = see or f"choose from: {', '.join(names) or '(there are none)'}"
    return RlsuiteError(f"unknown {kind} {name!r}; {hint}{choices}")


def one_line(error: BaseException) -> str:
    """Another library's exception, as a clause for one of our messages."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def require_extra(module: str, extra: str) -> Any:
    """Import a module that an optional extra brings."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise RlsuiteError(
            f'this needs {module}; in rlsuite\'s source folder, run: pip install ".[{extra}]"'
        ) from None


def source_of(cls: type) -> str:
    return getattr(sys.modules.get(cls.__module__), "__file__", None) or cls.__module__


def line_in(error: BaseException, file: str) -> str | None:
    """The innermost line of `file` that was running when `error` was raised."""
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == file]
    return f"{file}, line {lines[-1]}" if lines else None


@contextlib.contextmanager
def blaming(cls: type) -> Iterator[None]:
    """Report an exception from a plug-in, or from calling it, with its file and line."""
    try:
        yield
    except RlsuiteError:
        raise
    except Exception as error:
        place = line_in(error, source_of(cls))
        # A call with the wrong arguments fails before any line of the method has run.
        miscalled = isinstance(error, TypeError) and f"{cls.__name__}." in str(error)
        # In a script or a test the class shares its file with other code, which is not to blame.
        is_plugin = cls.__module__.startswith("_rlsuite_plugin_") or _ran_method(error, cls)
        if cls.__module__.startswith("rlsuite.") or not (miscalled or (place and is_plugin)):
            raise
        raise RlsuiteError(f"{place or source_of(cls)}: {one_line(error)}") from error


def _ran_method(error: BaseException, cls: type) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(isinstance(frame.f_locals.get("self"), cls) for frame, _ in frames)
