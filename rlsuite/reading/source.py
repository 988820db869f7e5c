"""A world's file as it was read, and messages that point into it."""

import io
import unicodedata
import warnings
from pathlib import Path
from typing import NamedTuple, Self

from rlsuite.errors import RlsuiteError


class Source(NamedTuple):
    name: str
    content: bytes

    @classmethod
    def read(cls, path: Path, megabytes: int) -> Self:
        try:
            with path.expanduser().open("rb") as file:
                content = file.read(megabytes * 10**6 + 1)
        except OSError as error:
            raise RlsuiteError(f"cannot read {path}: {error.strerror}; check the path") from None
        if len(content) > megabytes * 10**6:
            raise RlsuiteError(
                f"{path} is over {megabytes} MB, the limit for a {path.suffix.lower()} file; "
                "make the world smaller"
            )
        return cls(str(path), content)

    def lines(self) -> list[str]:
        """The lines of the text, each with its line end."""
        try:
            text = self.content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self.error("the text is not UTF-8; save the file as UTF-8", line) from None
        if not text.strip():
            raise self.error("the file is empty")
        # An accent may be stored with its letter or after it; the two must be one name.
        return io.StringIO(unicodedata.normalize("NFC", text), newline=None).readlines()

    def at(self, line: int | None = None) -> str:
        return self.name if line is None else f"{self.name}, line {line}"

    def error(self, cause: object, line: int | None = None) -> RlsuiteError:
        return RlsuiteError(f"{self.at(line)}: {cause}")

    def warn(self, cause: str, line: int | None = None) -> None:
        warnings.warn(f"{self.at(line)}: {cause}", stacklevel=2)
