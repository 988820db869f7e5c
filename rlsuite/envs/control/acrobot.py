import math
from typing import Any, ClassVar

import numpy as np

from rlsuite.envs.control.simulator import ControlSimulator, State, clip, single, uniform
from rlsuite.jit import rule

_G = 9.8


@rule
def _moved(s: State, rate: State, time: float) -> State:
    return (
        s[0] + time * rate[0],
        s[1] + time * rate[1],
        s[2] + time * rate[2],
        s[3] + time * rate[3],
    )


@rule
def _wrapped(angle: float) -> float:
    while math.pi < abs(angle) < math.inf:
        angle -= math.copysign(2 * math.pi, angle)
    return angle


class Acrobot(ControlSimulator):
    """Two hanging links, with a motor at the joint between them, that must swing the tip up high.

    Each link has unit length, mass and moment of inertia, and its centre of mass half way along.
    One step is one of the fourth-order Runge-Kutta method.

    Sutton 1996; the equations are those of Sutton & Barto's first edition, §11.3.
    """

    copies = ("dt", "MAX_VEL_1", "MAX_VEL_2")
    assumes: ClassVar = {
        **dict.fromkeys(["LINK_LENGTH_1", "LINK_MASS_1", "LINK_MASS_2", "LINK_MOI"], 1.0),
        **dict.fromkeys(["LINK_COM_POS_1", "LINK_COM_POS_2"], 0.5),
        **{"AVAIL_TORQUE": [-1, 0, 1], "torque_noise_max": 0.0, "book_or_nips": "book"},
    }

    @rule
    def start(self, rng: np.random.Generator) -> State:
        upper, lower = single(uniform(-0.1, 0.1, rng)), single(uniform(-0.1, 0.1, rng))
        return upper, lower, single(uniform(-0.1, 0.1, rng)), single(uniform(-0.1, 0.1, rng))

    @rule
    def rates(self, s: State, torque: float) -> State:
        """The derivative of the state."""
        upper, lower, upper_spin, lower_spin = s
        sin, cos = math.sin(lower), math.cos(lower)
        d1, d2 = 0.25 + (1.25 + cos) + 1 + 1, 0.25 + 0.5 * cos + 1
        phi2 = 0.5 * _G * math.cos(upper + lower - math.pi / 2)
        whirl = -0.5 * self.square(lower_spin) * sin - lower_spin * upper_spin * sin
        phi1 = whirl + 1.5 * _G * math.cos(upper - math.pi / 2) + phi2
        turning = torque + d2 / d1 * phi1 - 0.5 * self.square(upper_spin) * sin - phi2
        lower_rate = turning / (1.25 - self.square(d2) / d1)
        return upper_spin, lower_spin, -(d2 * lower_rate + phi1) / d1, lower_rate

    @rule
    def transition(self: Any, s: State, a: int, rng: Any) -> tuple[State, float, bool]:
        torque, dt = a - 1.0, self.dt
        k1 = self.rates(s, torque)
        k2 = self.rates(_moved(s, k1, dt / 2), torque)
        k3 = self.rates(_moved(s, k2, dt / 2), torque)
        k4 = self.rates(_moved(s, k3, dt), torque)
        s = _moved(s, _moved(_moved(_moved(k1, k2, 2.0), k3, 2.0), k4, 1.0), dt / 6)

        upper, lower = _wrapped(s[0]), _wrapped(s[1])
        upper_spin = clip(s[2], -self.MAX_VEL_1, self.MAX_VEL_1)
        lower_spin = clip(s[3], -self.MAX_VEL_2, self.MAX_VEL_2)
        is_up = -math.cos(upper) - math.cos(upper + lower) > 1
        return (upper, lower, upper_spin, lower_spin), 0.0 if is_up else -1.0, is_up

    @rule
    def observe(self, s: State) -> State:
        return math.cos(s[0]), math.sin(s[0]), math.cos(s[1]), math.sin(s[1]), s[2], s[3]
