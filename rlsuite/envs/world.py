"""What every world is, built in or read from a file: its settings, and how to build it."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
import pydantic

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.mdp_env import MDPEnv
from rlsuite.envs.observations import Kind, observed_as
from rlsuite.models.labels import coordinates_of
from rlsuite.models.mdp import MDP
from rlsuite.settings import Gamma, Settings

Seed = Annotated[int, pydantic.Field(ge=0, description="which of the random worlds this is")]


class World(Settings, abc.ABC):
    """The first line of a subclass's docstring is what `rlsuite list` shows."""

    # What a world's file says, which the user's own settings override.
    defaults: ClassVar[Mapping[str, object]] = {}
    time_limit: ClassVar[int | None] = None

    gamma: Gamma = 0.99
    observation: Kind = "index"
    """what the agent sees: index, coordinates or one-hot"""
    start_in: object = None
    """a state to start each episode in, or anywhere; unset, the world's own start"""

    @abc.abstractmethod
    def build(self, render_mode: str | None) -> MDPEnv: ...

    @classmethod
    def make(cls, name: str, render_mode: str | None, settings: Mapping[str, object]) -> MDPEnv:
        world = cls.parse(name, settings)
        env = world.build(render_mode)
        if world.start_in is not None:
            env.start_in(world.start_in)
        return env

    @pydantic.model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: dict[str, object]) -> dict[str, object]:
        return {**cls.defaults, **given}

    @classmethod
    def describe(cls) -> list[dict[str, Any]]:
        rows = super().describe()
        return [row | {"default": cls.defaults.get(row["name"], row["default"])} for row in rows]


class TableWorld(World):
    """A world that is not a grid."""

    parts: ClassVar[tuple[str, ...]] = ()  # what each part of a state is, for a picture's axes

    @abc.abstractmethod
    def model(self) -> MDP:
        """The discount and the observations are added to this."""

    def coordinates(self, mdp: MDP) -> Ints:
        """The states themselves if they are whole numbers, or tuples of them, or their indices."""
        own = mdp.own_values and coordinates_of(mdp.states)
        return np.arange(mdp.n_states)[:, None] if own is None else own

    def places(self, mdp: MDP) -> Floats | None:
        """Each state's x and y in a picture. None makes a ring."""
        return None

    def build(self, render_mode: str | None) -> MDPEnv:
        mdp = self.model()
        places, parts = self.places(mdp), self.parts or mdp.state_parts
        mdp = dataclasses.replace(mdp, gamma=self.gamma, geometry=places, state_parts=parts)
        return MDPEnv(observed_as(self.observation, mdp, self.coordinates(mdp)), render_mode)


def world_of(mdp: MDP, limit: int | None = None) -> type[TableWorld]:
    """The world of a file that holds one model."""

    class Table(TableWorld):
        defaults: ClassVar = {"gamma": mdp.gamma}
        time_limit = limit

        def model(self) -> MDP:
            return mdp

    return Table


class ChainWorld(TableWorld):
    """A world whose states lie in a row."""

    def places(self, mdp: MDP) -> Floats:
        return np.column_stack([np.arange(mdp.n_states), np.zeros(mdp.n_states)])


def generator(seed: int) -> np.random.Generator:
    """A stream for making a world, unrelated to that of an episode with the same seed."""
    return np.random.default_rng([seed, *b"world"])
