"""The running means that Gymnasium's normalising wrappers keep, on which a policy depends."""

from typing import Any

import gymnasium as gym
from gymnasium.wrappers.utils import RunningMeanStd

from rlsuite.arrays import Floats
from rlsuite.envs.description import wrappers_of


def _running(env: gym.Env) -> list[tuple[Any, RunningMeanStd]]:
    parts = ((wrapper, part) for wrapper in wrappers_of(env) for part in vars(wrapper).values())
    return [(wrapper, part) for wrapper, part in parts if isinstance(part, RunningMeanStd)]


def statistics_of(env: gym.Env) -> list[tuple[Floats, Floats, float]]:
    return [(part.mean.copy(), part.var.copy(), part.count) for _, part in _running(env)]


def set_statistics(env: gym.Env, saved: list[tuple[Floats, Floats, float]]) -> None:
    for (_, part), figures in zip(_running(env), saved, strict=False):
        part.mean, part.var, part.count = figures


def freeze_statistics(env: gym.Env) -> None:
    for wrapper, _ in _running(env):
        wrapper.update_running_mean = False
