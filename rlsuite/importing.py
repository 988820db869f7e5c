"""Imports a user's own code from a folder, and nothing else that happens to lie there.

With the folder on `sys.path`, any library's optional import would run a file of that name.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType
from typing import Any


class _Finder:
    """Is asked last. Finds the modules that the user named, and those that their code imports."""

    def __init__(self) -> None:
        self.named: dict[str, Path] = {}
        self.homes: dict[str, Path] = {}  # of the user's modules

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        frame: FrameType | None = sys._getframe(1)
        while frame and _package_of(frame) == "importlib":
            frame = frame.f_back
        folder = self.named.get(name) or (frame and self.homes.get(_package_of(frame)))
        if path is not None or not folder:
            return None
        if spec := PathFinder.find_spec(name, [str(folder)]):
            self.homes[name] = folder
        return spec


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


_FINDER = _Finder()


def adopt(module: str, folder: Path) -> None:
    """Let a module import those beside it, as a script may."""
    _FINDER.homes[module] = folder
    _install()


def allow(name: str) -> None:
    """Let the module in "module:thing" come from the working folder, if it is not installed."""
    _FINDER.named[name.partition(":")[0].partition(".")[0]] = Path.cwd()
    _install()


def _install() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)
    importlib.invalidate_caches()
