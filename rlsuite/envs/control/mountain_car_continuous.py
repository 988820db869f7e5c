import math
from typing import Any, ClassVar

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.envs.control.mountain_car import MountainCar
from rlsuite.envs.control.simulator import State, clip, single
from rlsuite.jit import rule


@rule
def _rounded(x: float, is_single: bool) -> float:
    return single(x) if is_single else x


class MountainCarContinuous(MountainCar):
    """The mountain car with a throttle u from −1 to 1, which costs u²/10. The goal pays 100.

    v ← v + u P − 0.0025 cos 3x,  x ← x + v

    Gymnasium holds the state in double precision after a reset, and in single after a step.
    """

    copies = ("power", "goal_position", "goal_velocity")
    assumes: ClassVar = {
        **{"min_action": -1.0, "max_action": 1.0},
        **{"min_position": -1.2, "max_position": 0.6, "max_speed": 0.07},
    }

    @rule
    def transition(self: Any, s: State, a: Floats, rng: Any) -> tuple[State, float, bool]:
        x, v = s
        is_single, u = single(x) == x, a[0]
        slope = 0.0025 * math.cos(_rounded(3 * x, is_single))
        v = _rounded(v + single(single(u * single(self.power)) - single(slope)), is_single)
        fastest, wall = _rounded(0.07, is_single), _rounded(-1.2, is_single)
        v = clip(v, -fastest, fastest)
        x = clip(_rounded(x + v, is_single), wall, _rounded(0.6, is_single))
        if x == wall and v < 0:
            v = 0.0
        is_past = x >= _rounded(self.goal_position, is_single)
        arrived = is_past and v >= _rounded(self.goal_velocity, is_single)
        return (single(x), single(v)), 100.0 * arrived - u * u * 0.1, arrived

    def write_to(self, core: Any, s: State, action: Any) -> None:
        core.state = np.array(s, np.float32 if single(s[0]) == s[0] else np.float64)
