"""The mark on code that may be compiled, and whose code it is."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def rule(function: Function) -> Function:
    """Let compiled code call this function or Struct method. From Python it runs as written."""
    # Not True, or a wrapper that copies the function's attributes would pass for a rule.
    function.is_rule = function  # type: ignore[attr-defined]
    return function


def is_rule(thing: Any) -> bool:
    return thing is not None and getattr(thing, "is_rule", None) is thing


def is_ours(thing: Any) -> bool:
    """Whether a class or a function is rlsuite's own."""
    if isinstance(thing, type):
        return thing.__module__.startswith("rlsuite.")
    return Path(thing.__code__.co_filename).is_relative_to(Path(__file__).parents[1])


def place_of(function: Any) -> str:
    return f"{function.__code__.co_filename}, line {function.__code__.co_firstlineno}"
