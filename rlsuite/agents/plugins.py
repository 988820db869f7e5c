"""Finds a user's agent class, and names its file when it fails."""

import hashlib
import importlib.metadata
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path

from rlsuite import importing
from rlsuite.errors import RlsuiteError, line_in, one_line, source_of, unknown
from rlsuite.protocols import Actor, missing

ENTRY_POINT_GROUP = "rlsuite.agents"


def installed() -> dict[str, importlib.metadata.EntryPoint]:
    return {point.name: point for point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)}


def is_plugin(name: str) -> bool:
    return ":" in name or name.lower().endswith(".py") or name in installed()


def find(name: str, built_in: list[str]) -> type:
    """The class for "FILE.py", "FILE.py:Class", "module:Class" or an entry point's name."""
    file, _, wanted = name.rpartition(":") if ".py:" in name.lower() else (name, "", "")
    is_file = file.lower().endswith(".py")
    if is_file and not Path(file).is_file():
        raise RlsuiteError(f"there is no plug-in file {file}; check the path")
    if not is_plugin(name):
        raise unknown("agent", name, [*built_in, *installed()], "see `rlsuite list`")
    try:
        if is_file:
            found = _class_in(Path(file), wanted)
        elif ":" in name:
            importing.allow(name)
            found = pkgutil.resolve_name(name)
        else:
            found = installed()[name].load()
    except RlsuiteError:
        raise
    except (Exception, SystemExit) as error:
        place = line_in(error, str(Path(file).resolve())) or name
        raise RlsuiteError(f"{place}: cannot import the plug-in: {one_line(error)}") from error
    if not isinstance(found, type):
        raise RlsuiteError(f"{name} is not a class; name the agent's class")
    return checked(found)


def _class_in(path: Path, wanted: str) -> type:
    path = path.resolve()
    name = f"_rlsuite_plugin_{hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:12]}"
    if name not in sys.modules:
        importing.adopt(name, path.parent)
        loader = importlib.machinery.SourceFileLoader(name, str(path))
        spec = importlib.util.spec_from_file_location(name, path, loader=loader)
        assert spec  # it is None only for want of a loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    members = inspect.getmembers(sys.modules[name], inspect.isclass)
    own = {key: cls for key, cls in members if cls.__module__ == name}
    if wanted:
        if wanted not in own:
            raise RlsuiteError(f"{path}: {unknown('class', wanted, own)}")
        return own[wanted]
    agents = [cls for cls in own.values() if len(missing(cls, Actor)) < 2]
    leaves = {cls for cls in agents if not any(cls in other.__mro__[1:] for other in agents)}
    if not leaves:
        raise RlsuiteError(f"{path} defines no agent; it needs a class with act and observe")
    if len(leaves) > 1:
        names = " and ".join(sorted(cls.__name__ for cls in leaves))
        raise RlsuiteError(f"{path} defines {names}; pick one, as in {path.name}:ClassName")
    return leaves.pop()


def checked(cls: type) -> type:
    for method in (*missing(cls, Actor), *sorted(vars(cls).get("__abstractmethods__", ()))):
        raise RlsuiteError(f"{source_of(cls)}: {cls.__name__} has no {method} method; add one")
    return cls


def check_settings(cls: type, settings: Mapping[str, object]) -> None:
    parameters = inspect.signature(cls.__init__).parameters  # type: ignore[misc]
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values()):
        known = [name for name in list(parameters)[3:] if name != "seed"]
        for key in settings.keys() - known:
            raise RlsuiteError(f"{source_of(cls)}: {unknown('setting', key, known)}")
