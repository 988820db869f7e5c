"""A user's file as it was read, and messages that point into it."""

import contextlib
import io
import logging
import re
import unicodedata
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import ZipFile

from rlsuite.errors import RlsuiteError, one_line

# It logs, wrongly, that an empty file could not be decoded.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


class Source(NamedTuple):
    name: str
    content: bytes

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

        # It obeys a byte-order mark, and then takes the first of these that fits. Statistical
        # detectors mistake some valid UTF-8. Anything fits Latin-1, so that means "none did".
        decoded = UnicodeDammit(self.content, user_encodings=["utf-8", "cp1252", "latin-1"])
        text, encoding = decoded.unicode_markup or "", decoded.original_encoding
        # Text may hold stray zeros further on, as a power cut leaves them.
        if "\0" in (text.partition("\n")[0] if encoding == "utf-8" else text):
            raise self.error(
                "this is a binary file, not plain text; check its name, "
                "or save it as plain text (from a spreadsheet, as CSV)"
            )
        if encoding == "latin-1":
            raise self.error('its encoding is unknown; save it as UTF-8 (in Excel, "CSV UTF-8")')
        return text.replace("\r\n", "\n").replace("\r", "\n")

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
    def unpacking(self, megabytes: int, if_large: str, if_damaged: str) -> Iterator[ZipFile]:
        """The file as a zip archive. Whatever goes wrong in reading it becomes one line."""
        try:
            with ZipFile(io.BytesIO(self.content)) as archive:
                if sum(member.file_size for member in archive.infolist()) > megabytes * 10**6:
                    raise self.error(f"its contents unpack to over {megabytes} MB; {if_large}")
                yield archive
        except RlsuiteError:
            raise
        except Exception as error:  # a damaged archive fails in many ways
            raise self.error(f"it cannot be read ({one_line(error):.200}); {if_damaged}") from None

    def at(self, line: int | None = None) -> str:
        return self.name if line is None else f"{self.name}, line {line}"

    def error(self, cause: object, line: int | None = None) -> RlsuiteError:
        return RlsuiteError(f"{self.at(line)}: {cause}")

    def warn(self, cause: str, line: int | None = None) -> None:
        warnings.warn(f"{self.at(line)}: {cause}", stacklevel=2)
