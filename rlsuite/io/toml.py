"""TOML, for maps and settings files alike."""

import re
import tomllib
from typing import Any

from rlsuite.io.source import Source

# What a web page or a word processor slips in, and the eye does not catch.
_PASTED = {
    "\N{NO-BREAK SPACE}": "retype its no-break spaces as plain ones",
    "“": "retype its curly quotes as straight ones",
    "‘": "retype its curly quotes as straight ones",
    "−": "retype its minus sign as a hyphen",
    "```": "delete the ``` lines",
}


def parse_toml(source: Source, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        fix = next((fix for typed, fix in _PASTED.items() if typed in line), "fix that line")
        raise source.error(f"this is not valid TOML: {error}; {fix}") from None
