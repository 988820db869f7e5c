"""What a run keeps of its environment: how to make it again, and how to recognise it."""

import zlib
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import tomli_w

from rlsuite.envs.description import PLAIN_WRAPPERS, describe, wrappers_of
from rlsuite.envs.files import is_program, is_world_file
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.reachability import as_stated
from rlsuite.envs.registry import ENTRY_POINT, make_env, needs_naming
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import replacing
from rlsuite.io.source import Source


class Recipe(NamedTuple):
    name: str
    settings: dict[str, Any]

    def store(self, folder: Path) -> "Recipe":
        """The recipe as a run's folder keeps it."""
        return self

    def make(self, folder: Path, **extra: object) -> gym.Env:
        """Make the environment of the run in `folder`. A stored name never runs code."""
        if needs_naming(self.name):
            raise RlsuiteError(
                f"the environment {self.name!r} of a config in {folder.absolute()} names code "
                "to import; if you trust it, pass it again with --env"
            )
        beside = folder / self.name
        name = beside if is_world_file(self.name) and beside.is_file() else self.name
        return make_env(name, **self.settings | extra)


class GivenRecipe(Recipe):
    def make(self, folder: Path, **extra: object) -> gym.Env:
        """Its name is the user's own, and was not read from a folder."""
        return make_env(self.name, **self.settings | extra)


class FileRecipe(GivenRecipe):
    source: Source  # the world's file as it was read, whatever has become of it since

    def store(self, folder: Path) -> Recipe:
        # A fixed name cannot collide with the run's other files.
        copy = folder / f"world{Path(self.source.name).suffix.lower()}"
        with replacing(copy) as file:
            file.write(self.source.content)
        return Recipe(copy.name, self.settings)


def recipe_of(env: gym.Env) -> Recipe | None:
    """None for an environment that was wrapped, built or edited, or has settings TOML lacks."""
    spec = env.unwrapped.spec
    if spec is None or any(type(wrapper) not in PLAIN_WRAPPERS for wrapper in wrappers_of(env)):
        return None
    settings = {key: value for key, value in spec.kwargs.items() if key != "render_mode"}
    name = settings.pop("world") if spec.entry_point == ENTRY_POINT else spec.id
    try:
        tomli_w.dumps(settings)
    except TypeError:
        return None
    core = env.unwrapped
    if describe(env).differs_from_new(settings):
        return None
    if not isinstance(core, MDPEnv) or core.source is None:
        return GivenRecipe(name, settings) if is_program(name) else Recipe(name, settings)
    recipe = FileRecipe(name, settings)
    recipe.source = core.source
    return recipe


def fingerprint(env: gym.Env) -> dict[str, int]:
    """Checksums of its `moves` and its `rewards`, or nothing if it has no one model."""
    world = describe(env)
    if world.why_no_model or world.changes:
        return {}
    mdp = as_stated(world.require_model())
    moves = mdp.offsets, mdp.next_state, mdp.probability, mdp.terminated
    return {"moves": _checksum(*moves), "rewards": _checksum(mdp.reward)}


def _checksum(*columns: np.ndarray) -> int:
    total = 0
    for column in columns:
        # Single precision, so that another way of rounding a third makes no difference.
        with np.errstate(over="ignore"):
            total = zlib.crc32(column.astype("<f4").data, total)
    return total
