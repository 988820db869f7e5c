import math
from typing import Any, ClassVar

import numpy as np

from rlsuite.envs.control.simulator import ControlSimulator, State, clip, uniform
from rlsuite.jit import rule


class MountainCar(ControlSimulator):
    """A car in a valley, too weak to drive straight out. It pushes left, not at all, or right.

    v ← v + (a − 1) F − g cos 3x,  x ← x + v

    Moore 1990; Sutton & Barto, Example 10.1.
    """

    copies: ClassVar[tuple[str, ...]] = (
        *("force", "gravity", "max_speed", "min_position", "max_position"),
        *("goal_position", "goal_velocity"),
    )

    @rule
    def start(self, rng: np.random.Generator) -> State:
        return uniform(-0.6, -0.4, rng), 0.0

    @rule
    def transition(self: Any, s: State, a: Any, rng: Any) -> tuple[State, float, bool]:
        x, v = s
        v += (a - 1) * self.force - self.gravity * math.cos(3 * x)
        v = clip(v, -self.max_speed, self.max_speed)
        x = clip(x + v, self.min_position, self.max_position)
        if x == self.min_position and v < 0:
            v = 0.0
        return (x, v), -1.0, x >= self.goal_position and v >= self.goal_velocity
