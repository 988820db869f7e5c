"""Gymnasium's five control problems as simulators, and when they may stand in for it.

Each one rounds where Gymnasium rounds, and adds and multiplies in the same order. The last digit of
a state soon grows into another episode, so only then do both engines make the same run.
"""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.description import SpaceLabels, WorldDescription
from rlsuite.jit import Struct, rule

State = tuple[float, ...]
Generator = np.random.Generator


@rule
def uniform(low: float, high: float, rng: Generator) -> float:
    return low + (high - low) * rng.random()


@rule
def clip(x: float, low: float, high: float) -> float:
    """A NaN stays one."""
    return low if x < low else high if x > high else x


@rule
def single(x: float) -> float:
    """Rounded to single precision."""
    return np.float64(np.float32(x))


class ControlSimulator(Struct):
    """A `Simulator` that stands in for one of Gymnasium's environments, `core`."""

    # The environment's numbers that it copies, so that an edit to one is honoured.
    copies: ClassVar[tuple[str, ...]] = ()
    # The attributes whose values are written into its equations.
    assumes: ClassVar[dict[str, object]] = {}
    labels: ClassVar[SpaceLabels]

    if TYPE_CHECKING:

        def __getattr__(self, copied: str) -> float: ...

    def __init__(self) -> None:
        # Python's x ** 2 now and then differs from x * x in the last digit, and the compiler
        # would turn the one into the other if it knew the exponent.
        self.two = 2.0

    @rule
    def square(self, x: float) -> float:
        return math.pow(x, self.two)

    @rule
    def observe(self, s: State) -> State:
        return s

    def read_from(self, core: Any) -> State:
        """Copy the numbers of `core` as they now are, and return its state."""
        for name, value in _attributes(core, self.copies).items():
            setattr(self, name.lstrip("_"), float(value))
        return tuple(map(float, core.state))

    def write_to(self, core: Any, s: State, action: ArrayLike) -> None:
        """Leave `core` as it would be if `action` had just taken it to `s`."""
        core.state = np.array(s)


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
    labels = SpaceLabels(
        ("position", "velocity", "angle", "angular_velocity"), ("left", "right"), (3, 2)
    )

    @rule
    def start(self, rng: Generator) -> State:
        x, speed = uniform(-0.05, 0.05, rng), uniform(-0.05, 0.05, rng)
        return x, speed, uniform(-0.05, 0.05, rng), uniform(-0.05, 0.05, rng)

    @rule
    def transition(self, s: State, a: int, rng: Generator) -> tuple[State, float, bool]:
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

    def write_to(self, core: Any, s: State, action: ArrayLike) -> None:
        core.state, core.steps_beyond_terminated = np.array(s), None


class MountainCar(ControlSimulator):
    """A car in a valley, too weak to drive straight out. It pushes left, not at all, or right.

    v ← v + (a − 1) F − g cos 3x,  x ← x + v

    Moore 1990; Sutton & Barto, Example 10.1.
    """

    copies: ClassVar[tuple[str, ...]] = (
        *("force", "gravity", "max_speed", "min_position", "max_position"),
        *("goal_position", "goal_velocity"),
    )
    labels = SpaceLabels(("position", "velocity"), ("left", "coast", "right"), (1, 0))

    @rule
    def start(self, rng: Generator) -> State:
        return uniform(-0.6, -0.4, rng), 0.0

    @rule
    def transition(self, s: State, a: Any, rng: Generator) -> tuple[State, float, bool]:
        x, v = s
        v += (a - 1) * self.force - self.gravity * math.cos(3 * x)
        v = clip(v, -self.max_speed, self.max_speed)
        x = clip(x + v, self.min_position, self.max_position)
        if x == self.min_position and v < 0:
            v = 0.0
        return (x, v), -1.0, x >= self.goal_position and v >= self.goal_velocity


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
    labels = MountainCar.labels._replace(actions=())

    @rule
    def transition(self, s: State, a: Floats, rng: Generator) -> tuple[State, float, bool]:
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

    def write_to(self, core: Any, s: State, action: ArrayLike) -> None:
        core.state = np.array(s, np.float32 if single(s[0]) == s[0] else np.float64)


class Pendulum(ControlSimulator):
    """A rod of mass m and length l, to be swung upright, where θ = 0, by a torque u.

    θ'' = 3g sin θ / (2l) + 3u / (m l²),  r = −(θ² + 0.1 θ'² + 0.001 u²)

    The terms in u are in single precision, as the action is.
    """

    copies = ("g", "m", "l", "dt", "max_speed", "max_torque")
    labels = SpaceLabels(("cos_angle", "sin_angle", "angular_velocity"), (), (2, 1))

    @rule
    def start(self, rng: Generator) -> State:
        return uniform(-math.pi, math.pi, rng), uniform(-1.0, 1.0, rng)

    @rule
    def transition(self, s: State, a: Floats, rng: Generator) -> tuple[State, float, bool]:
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

    def write_to(self, core: Any, s: State, action: ArrayLike) -> None:
        core.state = np.array(s)
        core.last_u = np.clip(action, -core.max_torque, core.max_torque)[0]  # drawn as an arrow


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
    labels = SpaceLabels(
        ("cos_1", "sin_1", "cos_2", "sin_2", "velocity_1", "velocity_2"), ("-1", "0", "1"), (5, 4)
    )

    @rule
    def start(self, rng: Generator) -> State:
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
    def transition(self, s: State, a: int, rng: Generator) -> tuple[State, float, bool]:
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


_SIMULATORS = {
    "AcrobotEnv": Acrobot,
    "CartPoleEnv": CartPole,
    "Continuous_MountainCarEnv": MountainCarContinuous,
    "MountainCarEnv": MountainCar,
    "PendulumEnv": Pendulum,
}
# Where those five keep their equations.
_METHODS = ("step", "reset", "_get_ob", "_get_obs", "_terminal", "_dsdt")
_FUNCTIONS = ("angle_normalize", "bound", "rk4", "wrap")


class ControlDescription(WorldDescription):
    state_attributes, is_explorable = ("state",), False

    def simulator(self, visits: Ints | None) -> Any:
        return _SIMULATORS[self._known.__name__]()

    def why_edited(self) -> str | None:
        simulator = _SIMULATORS[self._known.__name__]
        for name in _METHODS:
            if name in vars(self.core):
                return f"its {name} has been replaced"
        for name, value in _attributes(self.core, simulator.copies).items():
            # NumPy's numbers would change the precision that Gymnasium computes in.
            if type(value) not in (bool, int, float):
                return f"its {name} is not a plain Python number"
        for name, value in _attributes(self.core, simulator.assumes).items():
            if type(value) is not type(usual := simulator.assumes[name]) or value != usual:
                return f"its {name} has been edited"
        return None

    def differs_from_new(self, settings: Mapping[str, object]) -> bool:
        """Whether a constant, such as `gravity`, was set."""
        if type(self.core) is not self._known:
            return False
        now = vars(self.core)
        constants = [k for k, v in now.items() if isinstance(v, Real | str) and type(v) is not bool]
        usual = _attributes(self._known(**settings), constants)
        return any(usual[name] not in (None, now[name]) for name in constants)

    def _why_not_simulated(self) -> str | None:
        """None if it is as Gymnasium wrote it, but for the numbers that its simulator copies."""
        core, cls = self.core, self._known
        if type(core) is not cls:
            return f"{type(core).__name__} is a subclass, which may change the equations"
        if name := self._replaced(*_METHODS, *_FUNCTIONS):
            return f"its {name} has been replaced"
        usual = _attributes(cls(), ("observation_space", "action_space"))
        for name, space in _attributes(core, usual).items():
            if space != usual[name] or space.dtype != usual[name].dtype:
                return f"its {name} has been edited"
        return self.why_edited()

    def _labels(self) -> SpaceLabels:
        return _SIMULATORS[self._known.__name__].labels


def _attributes(owner: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(owner, name, None) for name in names}
