"""The built-in worlds' names, their Gymnasium ids, and `make_env`."""

from __future__ import annotations

import pkgutil
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from rlsuite.errors import RlsuiteError

if TYPE_CHECKING:
    from rlsuite.envs.world import World

# Each is "module:Class" in rlsuite.envs.worlds, imported only when used.
WORLDS = {
    "grid4x3": "grid4x3:Grid4x3",
}
ENTRY_POINT = "rlsuite.envs.registry:build"


def gym_id(name: str) -> str:
    """ "dyna-maze" is "rlsuite/DynaMaze-v0"."""
    return f"rlsuite/{''.join(word.capitalize() for word in name.split('-'))}-v0"


def world_class(name: str) -> type[World]:
    return pkgutil.resolve_name(f"rlsuite.envs.worlds.{WORLDS[name]}")


def build(world: str, render_mode: str | None = None, **settings: Any) -> gym.Env:
    return world_class(world).parse(world, settings).build(render_mode)


# gym.make looks here before it offers modes such as "rgb_array_list".
build.metadata = {"render_modes": ["ansi", "rgb_array", "human"]}  # type: ignore[attr-defined]


def register_worlds() -> None:
    for name in WORLDS:
        if gym_id(name) not in gym.registry:
            gym.register(gym_id(name), ENTRY_POINT, kwargs={"world": name})


def make_env(name: str, /, **settings: Any) -> gym.Env:
    """Make a built-in world or any Gymnasium environment.

    `settings` are the environment's own, and `gym.make`'s: `render_mode`, `max_episode_steps`.
    """
    from rlsuite.envs.foreign import make_foreign

    limit = settings.get("max_episode_steps")
    if limit is not None and (type(limit) is not int or (limit < 1 and limit != -1)):
        raise RlsuiteError(f"max_episode_steps is {limit!r}; it must be a whole number above 0")
    if name in WORLDS:
        return gym.make(gym_id(name), **settings)
    return make_foreign(name, settings, other_names=list(WORLDS))
