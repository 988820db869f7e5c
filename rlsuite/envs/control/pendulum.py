import math
from typing import Any

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.envs.control.simulator import ControlSimulator, State, clip, single, uniform
from rlsuite.jit import rule


class Pendulum(ControlSimulator):
    """A rod of mass m and length l, to be swung upright, where θ = 0, by a torque u.

    θ'' = 3g sin θ / (2l) + 3u / (m l²),  r = −(θ² + 0.1 θ'² + 0.001 u²)

    The terms in u are in single precision, as the action is.
    """

    copies = ("g", "m", "l", "dt", "max_speed", "max_torque")

    @rule
    def start(self, rng: np.random.Generator) -> State:
        return uniform(-math.pi, math.pi, rng), uniform(-1.0, 1.0, rng)

    @rule
    def transition(self: Any, s: State, a: Floats, rng: Any) -> tuple[State, float, bool]:
        angle, spin = s
        u = single(clip(a[0], -self.max_torque, self.max_torque))
        tilt = (angle + math.pi) % (2 * math.pi) - math.pi
        effort = np.float32(0.001) * np.float32(u) ** np.float32(self.two)
        cost = self.square(tilt) + 0.1 * self.square(spin) + np.float64(effort)

        driven = single(single(3 / (self.m * (self.l * self.l))) * u)
        spin += (3 * self.g / (2 * self.l) * math.sin(angle) + driven) * self.dt
        spin = clip(spin, -self.max_speed, self.max_speed)
        return (angle + spin * self.dt, spin), -cost, False

    @rule
    def observe(self, s: State) -> State:
        return math.cos(s[0]), math.sin(s[0]), s[1]

    def write_to(self, core: Any, s: State, action: Any) -> None:
        core.state = np.array(s)
        core.last_u = np.clip(action, -core.max_torque, core.max_torque)[0]  # drawn as an arrow
