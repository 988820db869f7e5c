"""What an agent sees of a state. Each of these serves as an `MDP.observation`."""

from typing import Any, Literal

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Ints
from rlsuite.errors import RlsuiteError

Kind = Literal["index", "coordinates", "one-hot"]
MAX_ONE_HOT = 65_536


class Coordinates:
    def __init__(self, coordinates: Ints) -> None:
        self.table = coordinates.astype(np.int64)
        # Whole numbers suit tables as well as features. Gymnasium warns of a side of no length.
        high = self.table.max(axis=0, initial=1)
        self.space = gym.spaces.Box(self.table.min(axis=0, initial=0), high, dtype=np.int64)

    def __call__(self, s: int) -> np.ndarray:
        return self.table[s].copy()


class OneHot:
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


class AllAlike:
    """Every state looks like the only state of a world that has one."""

    def __init__(self, kind: Kind) -> None:
        self._see = observer(kind, np.zeros((1, 1), int))
        self.space: gym.Space = self._see.space if self._see else gym.spaces.Discrete(1)

    def __call__(self, s: int) -> Any:
        return self._see(0) if self._see else 0


def observer(kind: Kind, coordinates: Ints) -> Coordinates | OneHot | None:
    """`coordinates` has a row for each state."""
    if kind == "index":
        return None
    return OneHot(len(coordinates)) if kind == "one-hot" else Coordinates(coordinates)
