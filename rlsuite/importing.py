"""Imports a user's own code from a folder, and nothing else that happens to lie there.

With the folder on `sys.path`, any library's optional import would run a file of that name.
"""

import contextlib
import importlib
import sys
import types
import zlib
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any


class _Finder:
    """Is asked last. Finds the modules that the user named, and those that their code imports."""

    def __init__(self) -> None:
        self.named: dict[str, list[Path]] = {}
        self.homes: dict[str, list[Path]] = {}  # of the user's modules

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        frame: types.FrameType | None = sys._getframe(1)
        while frame and _package_of(frame) == "importlib":
            frame = frame.f_back
        folders = self.named.get(name) or (frame and self.homes.get(_package_of(frame)))
        if path is not None or not folders:
            return None
        if spec := PathFinder.find_spec(name, [*map(str, folders)]):
            self.homes[name] = folders
        return spec


def _package_of(frame: types.FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


_FINDER = _Finder()


def adopt(module: str, folder: Path) -> str:
    """Let a module import those beside it, and those of its project. Returns its package.

    The project's folder is the working one, if the module is in it, or any in between.
    """
    above = [each for each in folder.parents if each.is_relative_to(Path.cwd())]
    top = folder
    while (top.parent / "__init__.py").is_file():
        top = top.parent
    _FINDER.homes[module] = [folder, *above, *[top.parent] * (top / "__init__.py").is_file()]
    _install()
    # A package of its own name, whose `__init__.py` is not run, lets it write `from . import`.
    package = types.ModuleType(f"_rlsuite_package_{zlib.crc32(bytes(top))}")
    package.__path__, _FINDER.homes[package.__name__] = [str(top)], _FINDER.homes[module]
    sys.modules.setdefault(package.__name__, package)
    return ".".join([package.__name__, *folder.relative_to(top).parts])


def allow(name: str) -> None:
    """Let the module in "module:thing" come from the working folder, if it is not installed."""
    _FINDER.named[name.partition(":")[0].partition(".")[0]] = [Path.cwd()]
    _install()


def sources() -> list[bytes]:
    """The code of the user's modules that have been imported."""
    own = (m for name, m in [*sys.modules.items()] if name.partition(".")[0] in _FINDER.homes)
    files = {vars(module).get("__file__") for module in own if vars(module).get("__spec__")}
    return sorted(Path(file).read_bytes() for file in files if file and Path(file).is_file())


def is_installed(name: str) -> bool:
    """Whether the module in "module:thing" is a library's, and not one in the working folder."""
    return not PathFinder.find_spec(name.partition(":")[0].partition(".")[0], [str(Path.cwd())])


@contextlib.contextmanager
def gym_as_gymnasium() -> Iterator[None]:
    """Code that imports Gym, which is no longer maintained, gets its successor."""
    ours = [name for name in sys.modules if name.partition(".")[0] == "gymnasium"]
    aliases = {name.replace("gymnasium", "gym", 1): sys.modules[name] for name in ours}
    real = {name: sys.modules[name] for name in aliases if name in sys.modules}
    sys.modules.update(aliases)
    try:
        yield
    finally:
        for name in aliases:
            del sys.modules[name]
        sys.modules.update(real)


def _install() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)
    importlib.invalidate_caches()
