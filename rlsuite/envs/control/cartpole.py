import math
from typing import Any, ClassVar

import numpy as np

from rlsuite.envs.control.simulator import ControlSimulator, State, uniform
from rlsuite.jit import rule


class CartPole(ControlSimulator):
    """A pole of mass m and half-length l, hinged on a cart. Together they have mass M.

    θ'' = (g sin θ − p cos θ) / (l (4/3 − m cos²θ / M)),  where p = (F + m l θ'² sin θ) / M
    x'' = p − m l θ'' cos θ / M

    Barto, Sutton & Anderson 1983.
    """

    copies = (
        *("gravity", "masspole", "total_mass", "length", "polemass_length", "force_mag", "tau"),
        *("x_threshold", "theta_threshold_radians", "_sutton_barto_reward"),
    )
    assumes: ClassVar = {"kinematics_integrator": "euler"}

    @rule
    def start(self, rng: np.random.Generator) -> State:
        x, speed = uniform(-0.05, 0.05, rng), uniform(-0.05, 0.05, rng)
        return x, speed, uniform(-0.05, 0.05, rng), uniform(-0.05, 0.05, rng)

    @rule
    def transition(self: Any, s: State, a: int, rng: Any) -> tuple[State, float, bool]:
        x, speed, angle, spin = s
        sin, cos, mass, ml = math.sin(angle), math.cos(angle), self.total_mass, self.polemass_length
        push = ((2 * a - 1) * self.force_mag + ml * (spin * spin) * sin) / mass
        inertia = self.length * (4 / 3 - self.masspole * (cos * cos) / mass)
        angular = (self.gravity * sin - cos * push) / inertia
        linear = push - ml * angular * cos / mass

        x, speed = x + self.tau * speed, speed + self.tau * linear
        angle, spin = angle + self.tau * spin, spin + self.tau * angular
        fell = abs(x) > self.x_threshold or abs(angle) > self.theta_threshold_radians
        reward = (-1.0 if fell else 0.0) if self.sutton_barto_reward else 1.0
        return (x, speed, angle, spin), reward, fell

    def write_to(self, core: Any, s: State, action: Any) -> None:
        core.state, core.steps_beyond_terminated = np.array(s), None
