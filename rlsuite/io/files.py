"""Reading and writing files so that nothing is lost, and every failure is one line."""

import contextlib
import functools
import os
import platform
import time
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from rlsuite.errors import RlsuiteError
from rlsuite.io.source import Source, parse_toml

_LOCK = ".lock"
_DRAFT = f"rlsuite-{zlib.crc32(platform.node().encode()):x}.tmp"  # machines may share a folder
_RETRY_SECONDS = (0.02, 0.1, 0.4)


class FileInUse(RlsuiteError):
    """Windows lets no program write to a file that another holds open."""


def check_output(
    path: Path | None,
    suffixes: Collection[str] = (),
    *,
    flag: str = "--out",
    force: bool | None = None,
    ours: Collection[Path] = (),
) -> None:
    """Refuse an output that cannot be written or would lose a file. Call it before any work.

    With `suffixes`, `path` is a file that ends in one of them. `force` is the command's --force,
    or None if it has none. Otherwise it is a folder, which must be new or hold only what is `ours`.
    """
    if path is None:
        return
    if suffixes and path.suffix.lower() not in suffixes:
        raise RlsuiteError(f"{flag} is {path}; give a name that ends in {' or '.join(suffixes)}")
    with writing(path):
        if not suffixes and path.is_dir():
            # A hidden file is the system's own, a lock, or the draft that a killed command left.
            if any(each.name[0] != "." and each not in ours for each in path.iterdir()):
                raise RlsuiteError(f"{path} already holds files; choose a new folder")
        elif os.path.lexists(path) and not (force and path.is_file()):
            can_force = force is False and path.is_file()
            cure = ", or add --force" if can_force else ", or delete that file" * path.is_file()
            raise RlsuiteError(f"{path} exists; give {flag} another name{cure}")
        places = path.absolute().parents if suffixes else [path, *path.absolute().parents]
        folder = next(place for place in places if place.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise RlsuiteError(f"cannot write {path}; choose a folder that you can write to")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, PermissionError) and os.access(path, os.W_OK) and path.is_file():
            raise FileInUse(
                f"cannot write {path}, which another program may have open; close it there, "
                "and give the command again"
            ) from error
        raise RlsuiteError(
            f"cannot write {path}: {error.strerror or error}; choose a place you can write to"
        ) from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    draft = path.parent / f".{path.name}.{os.getpid()}.{_DRAFT}"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_orphans(path.parent.absolute())
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            for pause in _RETRY_SECONDS:  # a virus scanner holds each new file for a moment
                with contextlib.suppress(PermissionError):
                    draft.replace(path)
                    return
                time.sleep(pause)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@functools.cache  # once, since an experiment writes thousands of files to one folder
def _remove_orphans(folder: Path) -> None:
    """The drafts of commands that were killed on this machine."""
    for draft in folder.glob(f".*.{_DRAFT}"):
        import psutil

        with contextlib.suppress(OSError, ValueError):
            if not psutil.pid_exists(int(draft.name.split(".")[-3])):
                draft.unlink()


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands out of a folder. The lock ends with its process, however that ends."""
    import filelock

    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / _LOCK, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise RlsuiteError(f"{folder} is in use by another command; stop that one first") from None
    except (OSError, NotImplementedError):  # some network drives have no locks
        pass
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()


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
