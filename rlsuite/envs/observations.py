"""What an agent sees of a state. Calling one gives the observation, and `of` its coordinates."""

import contextlib
import dataclasses
from typing import Literal

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, rule
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import Observed, observed_in
from rlsuite.models.pomdp import ObservationModel
from rlsuite.spaces.coordinates import Coordinates

Kind = Literal["index", "coordinates", "one-hot"]
MAX_ONE_HOT = 65_536


class IndexObservation(Struct):
    """Stands for an `MDP.observation` of None."""

    @rule
    def of(self, s: int) -> tuple[float]:
        return (float(s),)


class CoordinateObservation(Struct):
    def __init__(self, coordinates: Ints) -> None:
        self._table = coordinates.astype(np.int64)
        self.points = np.ascontiguousarray(coordinates, np.float64)
        # Whole numbers suit tables as well as features. Gymnasium warns of a side of no length.
        low, high = self._table.min(axis=0, initial=0), self._table.max(axis=0, initial=1)
        self.space = gym.spaces.Box(low, high, dtype=np.int64)

    def __call__(self, s: int) -> np.ndarray:
        return self._table[s].copy()

    @rule
    def of(self, s: int) -> Floats:
        return self.points[s]


class OneHotObservation(Struct):
    def __init__(self, n_states: int) -> None:
        if n_states > MAX_ONE_HOT:
            raise RlsuiteError(
                f"one-hot observations are limited to {MAX_ONE_HOT:,} states, and this world has "
                f"{n_states:,}; use observation=coordinates"
            )
        self.space, self.flags = gym.spaces.Box(0, 1, (n_states,)), np.zeros(n_states)

    def __call__(self, s: int) -> np.ndarray:
        vector = np.zeros(len(self.flags), np.float32)
        vector[s] = 1
        return vector

    @rule
    def of(self, s: int) -> Floats:
        for i in range(len(self.flags)):
            self.flags[i] = i == s
        return self.flags


class ListedObservation(Struct):
    """Those of a derived model. One that holds text has no coordinates."""

    def __init__(self, seen: Observed) -> None:
        self.points, self.shown = np.zeros((0, 0)), seen.shown
        with contextlib.suppress(RlsuiteError):
            self.points = np.array([*map(Coordinates(seen.space).of, seen.observations)])

    @rule
    def of(self, s: int) -> Floats:
        return self.points[self.shown[s]]


def observed_as(kind: Kind, mdp: MDP, coordinates: Ints) -> MDP:
    """Where the state is hidden, `kind` applies to the number of the observation instead."""

    def encoding(rows: Ints) -> CoordinateObservation | OneHotObservation | None:
        if kind == "index":
            return None
        return OneHotObservation(len(rows)) if kind == "one-hot" else CoordinateObservation(rows)

    if isinstance(hidden := mdp.observation, ObservationModel):
        hidden = dataclasses.replace(hidden, encoding=encoding(np.c_[: hidden.blank + 1]))
        return dataclasses.replace(mdp, observation=hidden)
    return dataclasses.replace(mdp, observation=encoding(coordinates))


def sight_of(mdp: MDP) -> Struct | None:
    """What compiled code sees by, or None if the observations come from a user's function."""
    if seen := observed_in(mdp):
        return ListedObservation(seen)
    see = mdp.observation
    see = see.encoding if isinstance(see, ObservationModel) else see
    if isinstance(see, CoordinateObservation | OneHotObservation):
        return see
    return IndexObservation() if see is None else None
