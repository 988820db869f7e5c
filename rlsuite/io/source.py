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

# `Source.text` reports a failure itself.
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
