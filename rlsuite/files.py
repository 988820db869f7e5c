"""Reading and writing files so that nothing is lost, and every failure is one line."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from rlsuite.errors import RlsuiteError
from rlsuite.reading.source import Source
from rlsuite.reading.toml import parse_toml


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RlsuiteError(
            f"cannot write {path}: {error.strerror or error}; choose a place you can write to"
        ) from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    draft = path.parent / f".{path.name}.{os.getpid()}.tmp"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def read_toml(path: Path) -> dict[str, Any]:
    source = Source.read(path, 1, "give a settings file")
    return parse_toml(source, source.text())


def check_format(path: Path, found: Any, newest: int) -> None:
    if type(found) is not int or found < 1:
        raise RlsuiteError(f"{path}: format is {found!r}; write a bare number, such as {newest}")
    if found > newest:
        raise RlsuiteError(
            f"{path} has format {found}, newer than this rlsuite reads ({newest}); upgrade rlsuite"
        )
