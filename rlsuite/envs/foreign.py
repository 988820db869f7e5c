"""Makes other libraries' environments, and turns their failures into one-line messages."""

import inspect
import warnings
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import find_highest_version, load_env_creator, parse_env_id

from rlsuite.errors import RlsuiteError, one_line, unknown

_MAKE_SETTINGS = ("max_episode_steps", "disable_env_checker")


def make_foreign(name: str, settings: dict[str, Any], other_names: list[str]) -> gym.Env:
    if ":" not in name and name not in gym.registry and not _is_unversioned_id(name):
        raise unknown("environment", name, [*other_names, *gym.registry], "see `rlsuite list`")
    try:
        # An id that fails warns first; the error says the same, in one line.
        with warnings.catch_warnings(record=True) as caught:
            env = gym.make(name, **settings)
    except RlsuiteError:
        raise
    except Exception as error:
        if isinstance(error, TypeError):
            _check_names(name, settings)
        given = f" with {settings}" if settings else ""
        raise RlsuiteError(f"cannot make {name}{given}: {one_line(error)}") from error
    for warning in caught:
        warnings.warn(warning.message, stacklevel=3)
    return env


def _is_unversioned_id(name: str) -> bool:
    try:
        namespace, bare, version = parse_env_id(name)
    except gym.error.Error:
        return False
    return version is None and find_highest_version(namespace, bare) is not None


def _check_names(name: str, settings: dict[str, Any]) -> None:
    if (spec := gym.registry.get(name)) and (entry := spec.entry_point):
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        known = [*inspect.signature(creator).parameters, *_MAKE_SETTINGS]
        for key in settings:
            if key not in known:
                raise RlsuiteError(f"{name}: {unknown('setting', key, known)}")
