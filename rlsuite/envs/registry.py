"""The built-in worlds' names, Gymnasium ids for them and for users' files, and `make_env`."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import os
import pkgutil
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator, parse_env_id

from rlsuite import importing
from rlsuite.envs.checking import check_settings, located
from rlsuite.envs.files import check_limit, is_program, is_world_file, read_world
from rlsuite.errors import RlsuiteError, unknown

if TYPE_CHECKING:
    from rlsuite.envs.world import World


class BuiltIn(NamedTuple):
    home: str  # a map file or a "module:Class" in rlsuite.envs.worlds, read only when used
    time_limit: int | None = None  # for a world that never ends


WORLDS = {
    "grid4x3": BuiltIn("grid4x3.toml"),
    "grid5x5": BuiltIn("grid5x5.toml", time_limit=100),
    "bridge": BuiltIn("bridge.toml"),
    "discount": BuiltIn("discount.toml"),
    "cliff": BuiltIn("cliff.toml"),
    "windy": BuiltIn("windy.toml"),
    "dyna-maze": BuiltIn("dyna_maze.toml"),
    "blocking-maze": BuiltIn("blocking_maze.toml"),
    "shortcut-maze": BuiltIn("shortcut_maze.toml"),
    "four-rooms": BuiltIn("four_rooms.toml"),
    "random-walk": BuiltIn("textbook:RandomWalk"),
    "short-corridor": BuiltIn("hidden_state:ShortCorridor"),
    "max-bias": BuiltIn("textbook:MaxBias"),
    "baird": BuiltIn("textbook:Baird", time_limit=1000),
    "blackjack": BuiltIn("blackjack:Blackjack"),
    "gambler": BuiltIn("textbook:Gambler"),
    "river-swim": BuiltIn("exploration:RiverSwim", time_limit=1000),
    "deep-sea": BuiltIn("exploration:DeepSea"),
    "bandit": BuiltIn("exploration:Bandit"),
    "forest": BuiltIn("management:Forest", time_limit=100),
    "car-rental": BuiltIn("management:CarRental", time_limit=100),
    "racetrack": BuiltIn("textbook:Racetrack"),
    "access-control": BuiltIn("management:AccessControl", time_limit=1000),
    "maze": BuiltIn("generated:Maze"),
    "garnet": BuiltIn("generated:Garnet", time_limit=100),
    "tiger": BuiltIn("hidden_state:Tiger", time_limit=200),
    "grid4x3-sensor": BuiltIn("grid4x3_sensor.toml"),
    "t-maze": BuiltIn("hidden_state:TMaze"),
    "rock-sample": BuiltIn("hidden_state:RockSample"),
}
ENTRY_POINT = "rlsuite.envs.registry:build"


def gym_id(name: str) -> str:
    """ "dyna-maze" is "rlsuite/DynaMaze-v0"."""
    return f"rlsuite/{''.join(word.capitalize() for word in name.split('-'))}-v0"


@functools.cache
def world_class(name: str) -> type[World]:
    home = WORLDS[name].home
    if is_world_file(home):
        return read_world(Path(__file__).parent / "worlds" / home)[0]
    return pkgutil.resolve_name(f"rlsuite.envs.worlds.{home}")


def build(world: str, render_mode: str | None = None, **settings: object) -> gym.Env:
    """`world` is a built-in name, a file, or "module:Class"."""
    from rlsuite.envs.files.classes import ClassWorld

    if names_code(world):
        return ClassWorld(pkgutil.resolve_name(world)).make(world, render_mode, settings)
    kind, source = (world_class(world), None) if world in WORLDS else read_world(Path(world))
    env = kind.make(world, render_mode, settings)
    if not isinstance(kind, ClassWorld):  # a run keeps no copy of code
        env.time_limit, env.source = kind.time_limit, env.source or source
    return env


# gym.make looks here before it offers modes such as "rgb_array_list".
build.metadata = {"render_modes": ["ansi", "rgb_array", "human", "captured"]}  # type: ignore[attr-defined]


def register_worlds() -> None:
    for name, entry in WORLDS.items():
        if gym_id(name) not in gym.registry:
            _register(gym_id(name), name, entry.time_limit, {})


def register(id: str, path: str | os.PathLike[str], /, **settings: Any) -> None:
    """Give a world file a Gymnasium id, such as "MyMaze-v0". A fault in the file is raised now.

    `settings` become the id's defaults, and may include `max_episode_steps`.
    """
    try:
        parse_env_id(id)
    except (gym.error.Error, TypeError):
        raise RlsuiteError(
            f"{id!r} is not a Gymnasium id; call it as register('MyMaze-v0', 'maze.toml')"
        ) from None
    _check_limit(settings)
    limit = settings.pop("max_episode_steps", None)
    world = str(Path(path).expanduser().absolute())
    own_limit = build(world, **settings).get_wrapper_attr("time_limit")
    _register(id, world, None if limit == -1 else limit or own_limit, settings)


def _register(id: str, world: str, limit: int | None, settings: dict[str, object]) -> None:
    given, is_code = settings | {"world": world}, is_program(world)
    gym.register(
        id, ENTRY_POINT, max_episode_steps=limit, kwargs=given, disable_env_checker=is_code
    )


def names_code(name: str) -> bool:
    """Whether making this environment imports a module. A path may hold a colon too."""
    return ":" in name and not is_world_file(name)


def needs_naming(stored: str) -> bool:
    """Whether a name that a folder holds is code, which runs only if the user names it again."""
    return names_code(stored) or is_program(stored)


def make_env(name: str | os.PathLike[str], /, **settings: Any) -> gym.Env:
    """Make a built-in world, the world or the class in a file, "module:Class", or a Gymnasium id.

    `settings` are the environment's own, and `gym.make`'s: `render_mode`, `max_episode_steps`.
    """
    from rlsuite.envs.mdp_env import MDPEnv

    _check_limit(settings)
    if not isinstance(name, str | os.PathLike):
        raise RlsuiteError(f"make_env takes a name or a path, and was given {name!r:.60}")
    name = os.fspath(name)
    if needs_naming(str(settings.get("world"))):  # which would let a stored setting name code
        raise RlsuiteError(f"{name}: a setting may not name a .py file; give that file as --env")
    if name not in WORLDS and not is_world_file(name) and not names_class(name):
        return _make_foreign(name, settings)
    # Gymnasium's checker warns of much that does no harm. `rlsuite check` says what does.
    file = EnvSpec("rlsuite/File-v0", ENTRY_POINT, kwargs={"world": name})
    file.disable_env_checker = needs_naming(name)
    env: Any = gym.make(gym_id(name) if name in WORLDS else file, **settings)
    core = env.unwrapped
    # A file's own limit is known only once it has been read.
    if (limit := env.get_wrapper_attr("time_limit")) and settings.get("max_episode_steps") is None:
        env = gym.wrappers.TimeLimit(env, limit)
    # A notebook asks the outermost wrapper for a picture, and wrappers pass nothing on.
    if env is not core and isinstance(core, MDPEnv):
        env._repr_png_ = core._repr_png_
    return env


def names_class(name: str) -> bool:
    """Whether it is "module:Class", and not "module:Id-v0"."""
    module, colon, cls = name.partition(":")
    if not (colon and cls.isidentifier()):
        return False
    try:
        _import_own(name)
    except Exception as error:
        raise RlsuiteError(f"cannot make {name}: {located(error)}") from error
    return callable(vars(sys.modules[module]).get(cls))


def _make_foreign(name: str, settings: dict[str, Any]) -> gym.Env:
    """Another library's environment, whose failure becomes one line."""
    if ":" not in name and not spec_of(name):
        see = "see `rlsuite list`, or name its package too, as in package:Id-v0"
        raise unknown(
            "environment", name, [*WORLDS, *gym.registry, *map(str, Path().glob("*.py"))], see
        )
    parameters, spec = _parameters(name), spec_of(name)
    lake = _lake(spec)
    made: Any = lake.sized(spec, settings) if lake else spec
    for each in parameters:
        # Any text would count as true, "no" included.
        if isinstance(each.default, bool) and isinstance(text := settings.get(each.name), str):
            raise RlsuiteError(f"{name}: {each.name} is {text!r}; it must be true or false")
    try:
        # An id that fails warns first; the error says the same, in one line.
        with warnings.catch_warnings(record=True) as caught:
            if ":" in name:
                _import_own(name)
            env = gym.make(name if made is spec else made, **settings)
    except RlsuiteError:
        raise
    except Exception as error:
        if parameters and isinstance(error, TypeError):
            also = "max_episode_steps", "disable_env_checker"
            check_settings(
                name, settings, parameters, [*also, *(lake.Lake.model_fields if lake else ())]
            )
        given = f" with {settings}" if settings else ""
        raise RlsuiteError(f"cannot make {name}{given}: {located(error)}") from error
    for warning in caught:
        warnings.warn(warning.message, stacklevel=3)
    return env


def spec_of(name: str) -> EnvSpec | None:
    """That of a Gymnasium id, or of its newest version if it gives none."""
    found = [spec for id, spec in gym.registry.items() if name in (id, id.rpartition("-v")[0])]
    return max(found, key=lambda spec: spec.version or 0, default=None)


def _lake(spec: EnvSpec | None) -> Any:
    """The module that gives it more settings, if it is one of Gymnasium's lakes."""
    is_lake = spec and spec.entry_point == "gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv"
    return importlib.import_module("rlsuite.envs.worlds.lake") if is_lake else None


def settings_of(name: str) -> list[dict[str, Any]]:
    """Of a world, a file, "module:Class" or a Gymnasium id, as `Settings.describe` gives them."""
    from rlsuite.settings import arguments_of, described  # or `import rlsuite` would load pydantic

    if name in WORLDS:
        return world_class(name).describe()
    if is_world_file(name):
        return read_world(Path(name))[0].describe()
    if not (spec := spec_of(name)):
        return arguments_of(pkgutil.resolve_name(name))
    found = arguments_of(_creator(spec), ["render_mode"])
    found = [described(**x | {"default": spec.kwargs.get(x["name"], x["default"])}) for x in found]
    return found + (lake.Lake.describe() if (lake := _lake(spec)) else [])


def _creator(spec: Any) -> Callable[..., Any]:
    entry = spec.entry_point
    return load_env_creator(entry) if isinstance(entry, str) else entry


def _parameters(name: str) -> list[inspect.Parameter]:
    """Empty where they cannot be found out; making the environment then says why."""
    with contextlib.suppress(Exception):
        return list(inspect.signature(_creator(spec_of(name))).parameters.values())
    return []


def _import_own(name: str) -> None:
    """The module of "module:Id-v0" may be in the working folder, as may those it registers."""
    importing.allow(name)
    known = dict(gym.registry)
    # A library that supports both Gym and Gymnasium must not be told that it has both.
    with contextlib.nullcontext() if importing.is_installed(name) else importing.gym_as_gymnasium():
        importlib.import_module(name.partition(":")[0])
    for id, spec in gym.registry.items():
        if spec is not known.get(id) and isinstance(spec.entry_point, str):
            importing.allow(spec.entry_point)


def _check_limit(settings: dict[str, object]) -> None:
    limit = settings.get("max_episode_steps")
    check_limit(None if type(limit) is int and limit == -1 else limit)
