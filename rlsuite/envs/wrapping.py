"""Wrappers as a run keeps them: their names and settings, and the means that they have learned."""

import inspect
import pkgutil
from collections.abc import Callable
from typing import Annotated, Any

import gymnasium as gym
import tomli_w
from gymnasium.wrappers.utils import RunningMeanStd
from pydantic import BeforeValidator

from rlsuite import importing
from rlsuite.arrays import Floats
from rlsuite.envs.checking import check_settings, located, required_names
from rlsuite.envs.description import wrappers_of
from rlsuite.errors import RlsuiteError, unknown

Wrapper = dict[str, Any]  # its name and its settings


def _checked(given: object) -> list[Wrapper] | None:
    if not isinstance(given, list | None):
        raise ValueError('it must be a list, such as ["FlattenObservation"]')
    wrappers = []
    for each in given or []:
        wrapper: Wrapper = {"settings": {}} | (each if isinstance(each, dict) else {"name": each})
        name, settings = wrapper.get("name"), wrapper["settings"]
        if not (isinstance(name, str) and isinstance(settings, dict) and len(wrapper) == 2):
            raise ValueError('write each as "NAME", or as { name = "NAME", settings = { … } }')
        try:
            tomli_w.dumps(settings)
        except TypeError:
            raise ValueError(f"{name}'s settings must be numbers, text or lists") from None
        wrappers.append({"name": name, "settings": _sequences_as(list, settings)})
    return wrappers or None


Wrappers = Annotated[list[Wrapper] | None, BeforeValidator(_checked)]


def _sequences_as(kind: type, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sequences_as(kind, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return kind(_sequences_as(kind, item) for item in value)
    return value


def needing_trust(wrappers: list[Wrapper] | None) -> list[str]:
    """The names that import code, and that of Gymnasium's one wrapper which writes files."""
    names = (wrapper["name"] for wrapper in wrappers or [])
    return [name for name in names if ":" in name or name == "RecordVideo"]


def vouched(
    source: object, stored: list[Wrapper] | None, named: list[Wrapper] | None
) -> list[Wrapper] | None:
    """A file's wrappers, with the settings of those that the user has `named`, then any others."""
    others, wrappers = _sequences_as(list, named or []), []
    for name in needing_trust(stored):
        if name not in [each["name"] for each in others]:
            raise RlsuiteError(
                f"{source}: its wrapper {name!r} runs code or writes files; if you trust it, "
                "name it again with --wrapper (in Python, pass the wrapped environment as env=)"
            )
    for wrapper in stored or []:
        again = next((each for each in others if each["name"] == wrapper["name"]), None)
        if again:
            others.remove(again)
            wrapper = wrapper | {"settings": wrapper["settings"] | again["settings"]}
        wrappers.append(wrapper)
    return wrappers + others or None


def wrapped(env: gym.Env, wrappers: list[Wrapper] | None) -> gym.Env:
    """The first is innermost. This imports code, so those from a file must be `vouched` for."""
    for wrapper in wrappers or []:
        name, settings = wrapper["name"], wrapper["settings"]
        try:
            wrap = _find(name)
            _check_names(name, wrap, settings)
            # TOML has only lists, and Gymnasium's wrappers insist that a shape is a tuple.
            env = wrap(env, **_sequences_as(tuple, settings))
        except RlsuiteError:
            raise
        except Exception as error:
            raise RlsuiteError(f"cannot apply {name}: {located(error)}") from error
        if not isinstance(env, gym.Env):
            raise RlsuiteError(f"{name} returned no Gymnasium environment; name a wrapper's class")
    return env


def _find(name: str) -> Callable[..., gym.Env]:
    if ":" in name:
        if name.partition(":")[0].lower().endswith(".py"):
            raise RlsuiteError(f"the wrapper {name} names a file; write it as module:Class")
        importing.allow(name)
        return pkgutil.resolve_name(name)
    # Asking the module by name would import JAX or PyTorch for some names.
    classes = {key: cls for key, cls in vars(gym.wrappers).items() if isinstance(cls, type)}
    if name not in classes:
        raise unknown("wrapper", name, classes, "name one of gymnasium.wrappers, or module:Class")
    return classes[name]


def _check_names(name: str, wrap: Callable[..., gym.Env], settings: dict[str, object]) -> None:
    _, *parameters = inspect.signature(wrap).parameters.values()
    check_settings(name, settings, parameters)
    for key in required_names(parameters):
        if key not in settings:
            raise RlsuiteError(f"{name} needs {key}; write it as {name}:{key}=VALUE")


def _running(env: gym.Env) -> list[tuple[Any, RunningMeanStd]]:
    parts = ((wrapper, part) for wrapper in wrappers_of(env) for part in vars(wrapper).values())
    return [(wrapper, part) for wrapper, part in parts if isinstance(part, RunningMeanStd)]


def statistics_of(env: gym.Env) -> list[tuple[Floats, Floats, float]]:
    return [(part.mean.copy(), part.var.copy(), part.count) for _, part in _running(env)]


def set_statistics(env: gym.Env, saved: list[tuple[Floats, Floats, float]]) -> None:
    for (_, part), figures in zip(_running(env), saved, strict=False):
        part.mean, part.var, part.count = figures


def freeze_statistics(env: gym.Env) -> None:
    for wrapper, _ in _running(env):
        wrapper.update_running_mean = False
