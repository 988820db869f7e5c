"""Reads NAME:KEY=VALUE,KEY=VALUE, the way an agent, environment or wrapper gets settings."""

import re
from typing import Any

from rlsuite.cli.options import assignments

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


def wrappers(given: list[str] | None) -> list[dict[str, Any]] | None:
    return [_name_and_settings("--wrapper", text) for text in given or []] or None


def grid(flag: str, given: list[str] | None) -> dict[str, list[Any]]:
    """Each KEY=A,B,C as a key and its values."""
    found = {}
    for text in given or []:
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
