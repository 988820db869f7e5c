"""Parts of the compiled loop that show a world's state to an agent's encoder."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.envs.description import WorldDescription
from rlsuite.jit import Struct, rule
from rlsuite.protocols import Simulator
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.encoder import Encoder


class OwnNumber(Struct):
    """For an agent that is shown the state's number, and learns on that."""

    @rule
    def look(self, world: Simulator, state: int) -> bool:
        return True

    @rule
    def seen(self, encoder: Encoder, state: int) -> int:
        return state

    def observation(self, state: int) -> int:
        return state


class ByCoordinates(Struct):
    """Keeps the latest observation's coordinates in `x`."""

    def __init__(self, space: spaces.Space) -> None:
        self._coordinates = Coordinates(space)
        self.x, self.is_single = np.zeros(self._coordinates.size), space.dtype == np.float32

    @rule
    def look(self, world: Simulator, state: object) -> bool:
        """Returns whether the observation is finite."""
        seen, x, total = world.observe(state), self.x, 0.0
        for i in range(len(seen)):
            x[i] = np.float64(np.float32(seen[i])) if self.is_single else seen[i]
            total += x[i]
        return math.isfinite(total)

    @rule
    def seen(self, encoder: Encoder, state: object) -> Any:
        return encoder.read(self.x)

    def observation(self, state: object) -> object:
        return self._coordinates.element(self.x)


def observing(encoder: Encoder, world: WorldDescription) -> OwnNumber | ByCoordinates:
    is_hidden = world.own_model and world.own_model.observation is not None
    if encoder.reads_numbers() and not is_hidden:
        return OwnNumber()
    return ByCoordinates(world.env.observation_space)
