"""A user's file as it was read, as text or TOML, and messages that point into it."""

import contextlib
import io
import logging
import re
import tomllib
import unicodedata
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self
from zipfile import ZipFile

from rlsuite.errors import RlsuiteError, one_line

# What a web page or a word processor slips in, and the eye does not catch.
_PASTED = {
    "\N{NO-BREAK SPACE}": "retype its no-break spaces as plain ones",
    "“": "retype its curly quotes as straight ones",
    "‘": "retype its curly quotes as straight ones",
    "−": "retype its minus sign as a hyphen",
    "```": "delete the ``` lines",
}

# `Source.text` reports a failure itself.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


class Stored(Protocol):
    """A file that a run can keep a copy of."""

    @property
    def name(self) -> str: ...

    @property
    def content(self) -> bytes: ...


class Source(NamedTuple):
    name: str
    content: bytes = b""
    unit: str = "line"  # or "row", counted from 0, where the data are not text

    @classmethod
    def read(cls, path: Path, megabytes: int | None = None, advice: str = "") -> Self:
        """`advice` says what to do about a file of over `megabytes`."""
        try:
            with path.expanduser().open("rb") as file:
                content = file.read(megabytes * 10**6 + 1 if megabytes else None)
        except OSError as error:
            raise RlsuiteError(f"cannot read {path}: {error.strerror}; check the path") from None
        if megabytes and len(content) > megabytes * 10**6:
            raise RlsuiteError(f"{path} is over {megabytes} MB, the limit for its kind; {advice}")
        return cls(str(path), content)

    def text(self) -> str:
        """The one place where a user's bytes become text. Every line end becomes a newline."""
        from bs4.dammit import UnicodeDammit

        decoded = UnicodeDammit(self.content, user_encodings=["utf-8", "cp1252"])
        if decoded.contains_replacement_characters and decoded.unicode_markup:
            raise self.error('it cannot be read as text; save it as UTF-8 (in Excel, "CSV UTF-8")')
        return re.sub("\r\n?", "\n", decoded.unicode_markup or "")

    def stream(self) -> Iterator[str]:
        """The lines of the text, each with its line end."""
        # An accent may be stored with its letter or after it; the two must be one name.
        text = unicodedata.normalize("NFC", self.text())
        if not text or text.isspace():
            raise self.error("the file is empty")
        return (line[0] for line in re.finditer(r".*\n|.+", text))

    def lines(self) -> list[str]:
        return list(self.stream())

    @contextlib.contextmanager
    def decoding(self, advice: str) -> Iterator[None]:
        """Whatever goes wrong as a library reads the file becomes one line."""
        try:
            yield
        except RlsuiteError:
            raise
        except Exception as error:  # a damaged file fails in many ways
            raise self.error(f"it cannot be read ({one_line(error):.200}); {advice}") from None

    @contextlib.contextmanager
    def unpacking(self, megabytes: int, if_large: str, if_damaged: str) -> Iterator[ZipFile]:
        with self.decoding(if_damaged), ZipFile(io.BytesIO(self.content)) as archive:
            self.check_size(sum(each.file_size for each in archive.infolist()), megabytes, if_large)
            yield archive

    def check_size(self, unpacked: int, megabytes: int, advice: str) -> None:
        if unpacked > megabytes * 10**6:
            raise self.error(f"its contents unpack to over {megabytes} MB; {advice}")

    def at(self, line: int | None = None) -> str:
        return self.name if line is None or line < 0 else f"{self.name}, {self.unit} {line}"

    def error(self, cause: object, line: int | None = None) -> RlsuiteError:
        return RlsuiteError(f"{self.at(line)}: {cause}")

    def warn(self, cause: str, line: int | None = None) -> None:
        warnings.warn(f"{self.at(line)}: {cause}", stacklevel=2)


def parse_toml(source: Source, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        fix = next((fix for typed, fix in _PASTED.items() if typed in line), "fix that line")
        raise source.error(f"this is not valid TOML: {error}; {fix}") from None
