"""Gymnasium's FrozenLake at any size."""

import dataclasses
from typing import Any

from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text.frozen_lake import MAPS, FrozenLakeEnv, generate_random_map
from pydantic import Field

from rlsuite.errors import RlsuiteError
from rlsuite.settings import Settings

_STEPS_A_SIDE = 25  # as Gymnasium allows its own two maps


class Lake(Settings):
    size: int | None = Field(None, ge=2, le=256)
    """rows and columns of a random map with a way across; 4 and 8 alone are Gymnasium's own"""
    # With less ice a large map hardly ever has a way across, and drawing one would not end.
    frozen: float = Field(0.9, ge=0.65, le=1)
    """with size: the probability that a cell is not a hole"""
    seed: int = Field(0, ge=0)
    """with size: seeds the map"""


def sized(spec: EnvSpec, settings: dict[str, Any]) -> EnvSpec:
    """A lake's spec that takes these settings, so that a run records them as they were given."""
    if not (own := _own(settings)):
        return spec
    if not (size := Lake.parse(spec.id, own).size):
        raise RlsuiteError(f"{spec.id}: {next(iter(own))} is for a random map; give its size too")
    for key in sorted(settings.keys() & {"desc", "map_name"}):
        raise RlsuiteError(f"{spec.id}: both size and {key} give the map; drop one")
    kwargs = {key: value for key, value in spec.kwargs.items() if key != "map_name"}
    return dataclasses.replace(
        spec, entry_point=f"{__name__}:build", max_episode_steps=_STEPS_A_SIDE * size, kwargs=kwargs
    )


def build(**settings: Any) -> FrozenLakeEnv:
    size, frozen, seed = dict(Lake(**(own := _own(settings)))).values()
    standard = None if len(own) > 1 else MAPS.get(f"{size}x{size}")
    rest = {key: value for key, value in settings.items() if key not in own}
    return FrozenLakeEnv(desc=standard or generate_random_map(size, frozen, seed), **rest)


build.metadata = FrozenLakeEnv.metadata  # type: ignore[attr-defined]


def _own(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key in Lake.model_fields}
