"""Decides whether one of the simulators here does just what an environment does."""

import functools
import inspect
import sys
from pathlib import Path
from typing import Any, cast

import gymnasium as gym

from rlsuite.arrays import Ints
from rlsuite.envs.control.acrobot import Acrobot
from rlsuite.envs.control.cartpole import CartPole
from rlsuite.envs.control.mountain_car import MountainCar
from rlsuite.envs.control.mountain_car_continuous import MountainCarContinuous
from rlsuite.envs.control.pendulum import Pendulum
from rlsuite.envs.control.simulator import ControlSimulator
from rlsuite.envs.description import SpaceLabels, WorldDescription

_CAR = SpaceLabels(("position", "velocity"), ("left", "coast", "right"), (1, 0))
_CART = ("position", "velocity", "angle", "angular_velocity")
_LINKS = ("cos_1", "sin_1", "cos_2", "sin_2", "velocity_1", "velocity_2")
_PENDULUM = ("cos_angle", "sin_angle", "angular_velocity")
_PROBLEMS: dict[str, tuple[type[ControlSimulator], SpaceLabels]] = {
    "AcrobotEnv": (Acrobot, SpaceLabels(_LINKS, ("-1", "0", "1"), (5, 4))),
    "CartPoleEnv": (CartPole, SpaceLabels(_CART, ("left", "right"), (3, 2))),
    "Continuous_MountainCarEnv": (MountainCarContinuous, _CAR._replace(actions=())),
    "MountainCarEnv": (MountainCar, _CAR),
    "PendulumEnv": (Pendulum, SpaceLabels(_PENDULUM, (), (2, 1))),
}
# Where those five keep their equations.
_METHODS = ("step", "reset", "_get_ob", "_get_obs", "_terminal", "_dsdt")
_FUNCTIONS = ("angle_normalize", "bound", "rk4", "wrap")


class ControlDescription(WorldDescription):
    state_attributes = ("state",)

    def simulator(self, visits: Ints | None) -> Any:
        return _PROBLEMS[self._known.__name__][0]()

    def why_edited(self) -> str | None:
        for name in _METHODS:
            if name in vars(self.core):
                return f"its {name} has been replaced"
        return _PROBLEMS[self._known.__name__][0].why_not_for(self.core)

    def _why_not_simulated(self) -> str | None:
        """None if it is as Gymnasium wrote it, but for the numbers that its simulator copies."""
        core = self.core
        cls = self._known
        if type(core) is not cls:
            return f"{type(core).__name__} is a subclass, which may change the equations"
        for owner, names in (cls, _METHODS), (sys.modules[cls.__module__], _FUNCTIONS):
            for name in names:
                if hasattr(owner, name) and not _is_original(getattr(owner, name)):
                    return f"its {name} has been replaced"
        for name, usual in _spaces(cast(type, cls)).items():
            if getattr(core, name) != usual or getattr(core, name).dtype != usual.dtype:
                return f"its {name} has been edited"
        return self.why_edited()

    def _labels(self) -> SpaceLabels:
        return _PROBLEMS[self._known.__name__][1]


def _is_original(function: Any) -> bool:
    home = Path(gym.__file__).parent
    return inspect.isfunction(function) and home in Path(function.__code__.co_filename).parents


@functools.cache
def _spaces(cls: type) -> dict[str, gym.Space]:
    fresh = cls()
    return {"observation_space": fresh.observation_space, "action_space": fresh.action_space}
