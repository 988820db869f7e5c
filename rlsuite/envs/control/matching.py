"""Decides whether one of the simulators here does just what an environment does."""

import functools
import inspect
import sys
from pathlib import Path
from typing import Any

import gymnasium as gym

from rlsuite.envs.control.acrobot import Acrobot
from rlsuite.envs.control.cartpole import CartPole
from rlsuite.envs.control.mountain_car import MountainCar
from rlsuite.envs.control.mountain_car_continuous import MountainCarContinuous
from rlsuite.envs.control.pendulum import Pendulum
from rlsuite.envs.control.simulator import ControlSimulator

_PACKAGE = "gymnasium.envs.classic_control"
_SIMULATORS: dict[str, type[ControlSimulator]] = {
    f"{_PACKAGE}.acrobot.AcrobotEnv": Acrobot,
    f"{_PACKAGE}.cartpole.CartPoleEnv": CartPole,
    f"{_PACKAGE}.continuous_mountain_car.Continuous_MountainCarEnv": MountainCarContinuous,
    f"{_PACKAGE}.mountain_car.MountainCarEnv": MountainCar,
    f"{_PACKAGE}.pendulum.PendulumEnv": Pendulum,
}
# Where those five keep their equations.
_METHODS = ("step", "reset", "_get_ob", "_get_obs", "_terminal", "_dsdt")
_FUNCTIONS = ("angle_normalize", "bound", "rk4", "wrap")


def simulator_class(cls: type) -> type[ControlSimulator] | None:
    return _SIMULATORS.get(f"{cls.__module__}.{cls.__qualname__}")


def is_control(core: gym.Env) -> bool:
    return any(map(simulator_class, type(core).__mro__))


def why_unlike(core: gym.Env) -> str | None:
    """None if a control problem is as Gymnasium wrote it, but for what its simulator copies."""
    cls: Any = type(core)
    if simulator_class(cls) is None:
        return f"{cls.__name__} is a subclass, which may change the equations"
    for owner, names in (cls, _METHODS), (sys.modules[cls.__module__], _FUNCTIONS):
        for name in names:
            if hasattr(owner, name) and not _is_original(getattr(owner, name)):
                return f"its {name} has been replaced"
    for name, usual in _spaces(cls).items():
        if getattr(core, name) != usual or getattr(core, name).dtype != usual.dtype:
            return f"its {name} has been edited"
    return why_edited(core)


def why_edited(core: gym.Env) -> str | None:
    """The part of `why_unlike` that is about this one object, and is quick to ask again."""
    for name in _METHODS:
        if name in vars(core):
            return f"its {name} has been replaced"
    simulator: Any = simulator_class(type(core))
    return simulator.why_not_for(core)


def _is_original(function: Any) -> bool:
    home = Path(gym.__file__).parent
    return inspect.isfunction(function) and home in Path(function.__code__.co_filename).parents


@functools.cache
def _spaces(cls: type) -> dict[str, gym.Space]:
    fresh = cls()
    return {"observation_space": fresh.observation_space, "action_space": fresh.action_space}
