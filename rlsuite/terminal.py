"""Text that is safe and legible in any terminal, and commands that its shell can read."""

import codecs
import re
import shlex
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from anyascii import anyascii

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# In an equation, the nearest ASCII would mean something else: α is not the action a.
_NOTATION = {"α": "alpha", "γ": "gamma", "λ": "lambda", "ρ": "rho", "σ": "sigma", "Σ": "sum"}
_NOTATION |= {"←": "<-", "↦": "->", "≠": "!=", "·": ".", "ᵐ": "^m", "ᵗ": "^t", "²": "^2"}
# One character a cell. The diagonals are where a keypad has them.
_ASCII_MAP = str.maketrans("↑→↓←↗↘↙↖·×", "^>v<9317.x")


def printable(text: str) -> str:
    """A name from a file must not steer the terminal, so its control codes are spelt out."""
    return _CONTROL.sub(lambda code: ascii(code[0])[1:-1], text)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def rounded(count: float) -> int:
    """To one digit, as a person would choose a budget."""
    return int(float(f"{count:.1g}"))


def columns(
    rows: Iterable[Sequence[str]], indent: str = "  ", gap: int = 2, align: Sequence[str] = ()
) -> str:
    """`align` is "left" or "right" for each column, and by default left."""
    from tabulate import simple_separated_format, tabulate  # or --help would wait for it

    cells = [[printable(cell) for cell in row] for row in rows]
    style = simple_separated_format(" " * gap)
    table = tabulate(
        cells, (), style, colalign=align, disable_numparse=True, preserve_whitespace=True
    )
    return textwrap.indent(table, indent)


class SafeStream:
    """Prints control codes as text, and in ASCII whatever `stream` cannot encode."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self.encoding = stream, stream.encoding or "utf-8"

    def write(self, text: str) -> int:
        self._stream.write(printable(text).encode(self.encoding, "rlsuite").decode(self.encoding))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _in_ascii(error: Any) -> tuple[str, int]:
    text = error.object[error.start : error.end]
    return anyascii(text.translate(str.maketrans(_NOTATION))), error.end


codecs.register_error("rlsuite", _in_ascii)


def legible_map(text: str) -> str:
    """A map of arrows, in ASCII if the output has no arrows."""
    encodings = [stream.encoding or "utf-8" for stream in (sys.stdout, sys.__stdout__) if stream]
    has_arrows = all("↗".encode(encoding, "ignore") for encoding in encodings)
    return text if has_arrows else text.translate(_ASCII_MAP)


def command_line(*words: object) -> str:
    if sys.platform != "win32":
        return shlex.join(map(str, words))
    # Double quotes are the ones that both cmd and PowerShell read.
    return " ".join(w if re.fullmatch(r"[\w\\/:.=-]+", w) else f'"{w}"' for w in map(str, words))
