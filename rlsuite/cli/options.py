"""What the text of a flag means: settings, lists of values, and names with their settings."""

import ast
import re
import tomllib
from collections.abc import Callable
from typing import Any, NamedTuple

from rlsuite.errors import RlsuiteError
from rlsuite.terminal import command_line


class Repeated(NamedTuple):
    metavar: str
    parse: Callable[[str, list[str]], object]  # takes the flag, and its texts
    help: str


def repeated(metavar: str, parse: Callable[[str, list[str]], object], help: str) -> Any:
    """Declares a flag that may be given many times, and whose command gets what `parse` returns."""
    return Repeated(metavar, parse, f"{help}; repeat for more.")


def assignments(flag: str, given: list[str]) -> dict[str, Any]:
    settings = {}
    for text in given:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise RlsuiteError(f"{flag} {text!r} is not KEY=VALUE; write it like {flag} gamma=0.9")
        settings[key.replace("-", "_")] = _value(value)
    return settings


def limits(flag: str, given: list[str]) -> dict[str, float]:
    found: dict[str, float] = {}
    for text in given:
        name, _, bound = (part.strip() for part in text.rpartition("="))
        if not name or type(value := _value(bound)) not in (int, float):
            raise RlsuiteError(f"{flag} {text!r} is not METRIC=NUMBER; write it like lost=0.1")
        if (first := found.setdefault(name.replace("-", "_"), value)) != value:
            vary = command_line("--vary", f"{name}={first},{value}")
            raise RlsuiteError(f"{flag} gives {name} two limits; keep one, and for both add {vary}")
    return found


def columns(flag: str, given: list[str]) -> dict[str, list[str]]:
    """The headings for each role. A role that is given twice has those of both."""
    found: dict[str, list[str]] = {}
    for text in given:
        role, equals, headings = text.partition("=")
        if not equals:
            raise RlsuiteError(f"{flag} {text!r} is not ROLE=HEADING; write it like state=x,y")
        found.setdefault(role.strip(), []).extend(map(str.strip, headings.split(",")))
    return found


def _value(text: str) -> Any:
    """A number, flag, list or None as TOML or Python writes it; anything else is text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        pass
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


_SETTING = r"\s*[\w-]+\s*="


def split(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes, so that a formula stays whole."""
    pieces, depth = [""], 0
    for token in re.findall(r"""(?<!\w)"[^"]*"|(?<!\w)'[^']*'|.""", text, re.DOTALL):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return [piece.strip() for piece in pieces if piece.strip()]


def _name_and_settings(flag: str, text: str) -> dict[str, Any]:
    """The settings start at the first colon before a KEY=, so `module:Class` is still a name."""
    name, *rest = re.split(f":(?={_SETTING})", text, maxsplit=1)
    return {"name": name.strip(), "settings": assignments(flag, split(rest[0]) if rest else [])}


def wrappers(flag: str, given: list[str]) -> list[dict[str, Any]] | None:
    return [_name_and_settings(flag, text) for text in given] or None


def grid(flag: str, given: list[str]) -> dict[str, list[Any]]:
    """Each KEY=A,B,C as a key and its values."""
    found = {}
    for text in given:
        (key,) = assignments(flag, [text])
        values = split(text.partition("=")[2])
        found[key] = [assignments(flag, [f"{key}={each}"])[key] for each in values]
    return found


def entry(flag: str, text: str) -> dict[str, Any]:
    found = _name_and_settings(flag, text)
    return found | {"label": str(found["settings"].pop("label", ""))}


def entries(flag: str, text: str) -> list[dict[str, Any]]:
    """A list such as q:alpha=0.1,epsilon=0.2,sarsa, where a setting is for the name before it."""
    texts: list[str] = []
    for piece in split(text):
        if texts and re.match(_SETTING, piece):
            texts[-1] += f",{piece}" if re.search(f":{_SETTING}", texts[-1]) else f":{piece}"
        else:
            texts.append(piece)
    return [entry(flag, each) for each in texts]
