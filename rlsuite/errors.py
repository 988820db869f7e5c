"""The error that bad input raises, and the wording its messages share."""

import difflib
import importlib
from collections.abc import Iterable
from typing import Any


class RlsuiteError(ValueError):
    """Input that rlsuite cannot use. The message is one line: what, where, and how to fix it."""


def unknown(kind: str, name: str, known: Iterable[str], see: str = "") -> RlsuiteError:
    """The error for a name that is not in `known`, suggesting the nearest that is."""
    names = {choice.lower(): choice for choice in known}
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f"did you mean {names[nearest[0]]!r}? " if nearest else ""
    choices = see or f"choose from: {', '.join(names.values()) or '(there are none)'}"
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
