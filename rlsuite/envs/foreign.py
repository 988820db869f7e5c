"""Makes other libraries' environments, and turns their failures into one-line messages."""

import contextlib
import importlib
import inspect
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import find_highest_version, load_env_creator, parse_env_id

from rlsuite import importing
from rlsuite.envs.checking import own_frames
from rlsuite.errors import RlsuiteError, one_line, unknown

_MAKE_SETTINGS = ("max_episode_steps", "disable_env_checker")


def make_foreign(name: str, settings: dict[str, Any], other_names: list[str]) -> gym.Env:
    if ":" not in name and name not in gym.registry and not _is_unversioned_id(name):
        see = "see `rlsuite list`, or name its package too, as in package:Id-v0"
        raise unknown("environment", name, [*other_names, *gym.registry], see)
    if any(isinstance(value, str) for key, value in settings.items() if key != "render_mode"):
        _check_flags(name, settings)
    try:
        # An id that fails warns first; the error says the same, in one line.
        with warnings.catch_warnings(record=True) as caught:
            if ":" in name:
                _import_own(name)
            env = gym.make(name, **settings)
    except RlsuiteError:
        raise
    except Exception as error:
        if isinstance(error, TypeError):
            _check_names(name, settings)
        given = f" with {settings}" if settings else ""
        place = f" at {frames}" if (frames := own_frames(error)) else ""
        raise RlsuiteError(f"cannot make {name}{given}: {one_line(error)}{place}") from error
    for warning in caught:
        warnings.warn(warning.message, stacklevel=3)
    return env


def _import_own(name: str) -> None:
    """The module of "module:Id-v0" may be in the working folder, as may those it registers."""
    importing.allow(name)
    known = dict(gym.registry)
    importlib.import_module(name.partition(":")[0])
    for id, spec in gym.registry.items():
        if spec is not known.get(id) and isinstance(spec.entry_point, str):
            importing.allow(spec.entry_point)


def _is_unversioned_id(name: str) -> bool:
    try:
        namespace, bare, version = parse_env_id(name)
    except gym.error.Error:
        return False
    return version is None and find_highest_version(namespace, bare) is not None


def _parameters(name: str) -> Mapping[str, inspect.Parameter]:
    """Empty where they cannot be found out; making the environment then says why."""
    with contextlib.suppress(Exception):
        entry = gym.registry[name].entry_point
        if creator := load_env_creator(entry) if isinstance(entry, str) else entry:
            return inspect.signature(creator).parameters
    return {}


def _check_flags(name: str, settings: dict[str, object]) -> None:
    """Any text would count as true, "no" included."""
    for key, parameter in _parameters(name).items():
        if isinstance(parameter.default, bool) and isinstance(settings.get(key), str):
            raise RlsuiteError(f"{name}: {key} is {settings[key]!r}; it must be true or false")


def _check_names(name: str, settings: dict[str, object]) -> None:
    if parameters := _parameters(name):
        known = [*parameters, *_MAKE_SETTINGS]
        for key in settings:
            if key not in known:
                raise RlsuiteError(f"{name}: {unknown('setting', key, known)}")
