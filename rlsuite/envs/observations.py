"""What an agent sees of a state. Each of these serves as an `MDP.observation`."""

import dataclasses
from typing import Literal

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import ObservationModel

Kind = Literal["index", "coordinates", "one-hot"]
MAX_ONE_HOT = 65_536


class CoordinateObservation:
    def __init__(self, coordinates: Ints) -> None:
        self.table = coordinates.astype(np.int64)
        # Whole numbers suit tables as well as features. Gymnasium warns of a side of no length.
        high = self.table.max(axis=0, initial=1)
        self.space = gym.spaces.Box(self.table.min(axis=0, initial=0), high, dtype=np.int64)

    def __call__(self, s: int) -> np.ndarray:
        return self.table[s].copy()


class OneHotObservation:
    def __init__(self, n_states: int) -> None:
        if n_states > MAX_ONE_HOT:
            raise RlsuiteError(
                f"one-hot observations are limited to {MAX_ONE_HOT:,} states, and this world has "
                f"{n_states:,}; use observation=coordinates"
            )
        self.space = gym.spaces.Box(0, 1, (n_states,))

    def __call__(self, s: int) -> np.ndarray:
        vector = np.zeros(self.space.shape, np.float32)
        vector[s] = 1
        return vector


def _observer(kind: Kind, coordinates: Ints) -> CoordinateObservation | OneHotObservation | None:
    """`coordinates` has a row for each state."""
    if kind == "index":
        return None
    return (
        OneHotObservation(len(coordinates))
        if kind == "one-hot"
        else CoordinateObservation(coordinates)
    )


def observed_as(kind: Kind, mdp: MDP, coordinates: Ints) -> MDP:
    """Where the state is hidden, `kind` applies to the number of the observation instead."""
    if isinstance(hidden := mdp.observation, ObservationModel):
        encoding = _observer(kind, np.arange(hidden.blank + 1)[:, None])
        return dataclasses.replace(mdp, observation=dataclasses.replace(hidden, encoding=encoding))
    return dataclasses.replace(mdp, observation=_observer(kind, coordinates))
