"""Saving what a window shows, never over another file."""

import contextlib
import io
import itertools
import os
from pathlib import Path

import pygame

from rlsuite.errors import RlsuiteError
from rlsuite.io.files import writing


def png_of(surface: pygame.Surface) -> bytes:
    file = io.BytesIO()
    pygame.image.save(surface, file, "picture.png")
    return file.getvalue()


def check_new(flag: str, path: Path, suffix: str) -> None:
    """Refuse a file that could not be written, before the work that it would hold."""
    if path.suffix.lower() != suffix:
        raise RlsuiteError(f"{flag} is {path}; give a name that ends in {suffix}")
    with writing(path):
        if path.exists():
            raise RlsuiteError(f"{path} exists; give {flag} another name, or delete that file")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise RlsuiteError(f"cannot write {path}; choose a folder that you can write to")


def save_as_new(path: Path, content: bytes) -> Path:
    """Write to `path`, or if that is taken to NAME-2, NAME-3 and so on. Returns which."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for attempt in itertools.count(1):
            chosen = path if attempt == 1 else path.with_stem(f"{path.stem}-{attempt}")
            with contextlib.suppress(FileExistsError), chosen.open("xb") as file:
                file.write(content)
                break
    return chosen
