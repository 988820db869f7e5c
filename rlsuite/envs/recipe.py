"""What a run keeps of its environment: how to make it again, and how to recognise it."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import tomli_w

from rlsuite.envs.description import PLAIN_WRAPPERS, WorldDescription, describe, wrappers_of
from rlsuite.envs.files import is_world_file
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.registry import ENTRY_POINT, make_env, needs_naming
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import replacing
from rlsuite.io.source import Stored

_BLOCK = 2**16


@dataclass(frozen=True)
class Recipe:
    name: str
    settings: dict[str, Any]
    is_given: bool = False  # whether the name is the user's own, and was not read from a folder
    # The world's file as it was read, whatever has become of it since.
    source: Stored | None = field(default=None, compare=False)

    def store(self, folder: Path) -> tuple[str, dict[str, Any]]:
        """The name and settings that a run's folder keeps, with a copy of any file."""
        if self.source is None:
            return self.name, self.settings
        # A fixed name cannot collide with the run's other files.
        copy = folder / f"world{Path(self.source.name).suffix.lower()}"
        with replacing(copy) as file:
            file.write(self.source.content)
        return copy.name, self.settings

    def make(self, folder: Path, **extra: object) -> gym.Env:
        """Make the environment of the run in `folder`. A stored name never runs code."""
        if needs_naming(self.name) and not self.is_given:
            raise RlsuiteError(
                f"the environment {self.name!r} of a config in {folder.absolute()} names code "
                "to import; if you trust it, pass it again with --env"
            )
        beside = folder / self.name
        is_copy = not self.is_given and is_world_file(self.name) and beside.is_file()
        return make_env(beside if is_copy else self.name, **self.settings | extra)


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
    if describe(env).differs_from_new(settings):
        return None
    source = env.unwrapped.source if isinstance(env.unwrapped, MDPEnv) else None
    return Recipe(name, settings, is_given=True, source=source)


def fingerprint(world: WorldDescription) -> dict[str, int]:
    """Checksums of its `moves` and its `rewards`, or nothing if it has no one model."""
    if world.why_no_model or world.changes:
        return {}
    mdp = world.require_model().as_stated()
    moves = mdp.offsets, mdp.next_state, mdp.probability, mdp.terminated
    return {"moves": _checksum(*moves), "rewards": _checksum(mdp.reward)}


def _checksum(*columns: np.ndarray) -> int:
    total = 0
    for column in columns:
        for block in np.array_split(column, len(column) // _BLOCK + 1):
            # Single precision, so that another way of rounding a third makes no difference.
            with np.errstate(over="ignore"):
                total = zlib.crc32(block.astype("<f4").data, total)
    return total
