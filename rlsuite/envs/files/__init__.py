"""Readers of users' worlds, told apart by extension."""

from __future__ import annotations

import contextlib
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlsuite.errors import RlsuiteError
from rlsuite.io.source import Source

MAX_MAP_MB, MAX_TABLE_MB = 16, 100
# For each extension, the function here that reads it, and the largest file that it takes.
_READERS = {
    ".toml": ("toml_map:read", MAX_MAP_MB),
    ".txt": ("maps:read_lake", MAX_MAP_MB),
    ".map": ("maps:read_moving_ai", MAX_MAP_MB),
    ".lay": ("maps:read_maze", MAX_MAP_MB),
    ".csv": ("table:read", MAX_TABLE_MB),
    ".tsv": ("table:read", MAX_TABLE_MB),
    ".xlsx": ("table:read", MAX_TABLE_MB),
    ".json": ("json_table:read", MAX_TABLE_MB),
    ".npz": ("npz:read", None),  # limited by what it unpacks to
    ".pomdp": ("pomdp:read", MAX_TABLE_MB),
    ".py": ("program:read", MAX_MAP_MB),
}


def is_world_file(name: str) -> bool:
    """Whether `name` is meant as a file, even one that is missing or of a kind we cannot read."""
    suffix = Path(file_and_class(name)[0]).suffix.lower()
    try:
        return suffix in _READERS or (bool(suffix) and Path(name).is_file())
    except OSError:
        return False


def is_program(name: object) -> bool:
    return Path(file_and_class(name)[0]).suffix.lower() == ".py"


def file_and_class(name: object) -> tuple[str, str]:
    """The two parts of FILE.py:Class. Any other name is all file."""
    file, _, cls = str(name).rpartition(":")
    return (file, cls) if file.lower().endswith(".py") else (str(name), "")


def read_world(path: Path) -> tuple[Any, Source]:
    """A `World` class, or what stands in for one, and the file that it was read from."""
    file, cls = file_and_class(path)
    if (path := Path(file)).suffix.lower() not in _READERS:
        raise RlsuiteError(
            f"{path}: a world's file must end in one of {', '.join(_READERS)}; "
            "from a spreadsheet, save it as .xlsx or CSV"
        )
    reader, megabytes = _READERS[path.suffix.lower()]
    source = Source.read(path, megabytes, "make the world smaller")
    read = pkgutil.resolve_name(f"{__name__}.{reader}")
    return read(source, cls) if is_program(path) else read(source), source


@contextlib.contextmanager
def blaming(source: Source, line: int | None = None) -> Iterator[None]:
    """Name the file in an error from code that knows nothing of it."""
    try:
        yield
    except RlsuiteError as error:
        raise source.error(error, line) from None


def check_limit(limit: object) -> int | None:
    if limit is None or (type(limit) is int and limit > 0):
        return limit
    raise RlsuiteError(f"max_episode_steps is {limit!r:.40}; it must be a whole number above 0")
