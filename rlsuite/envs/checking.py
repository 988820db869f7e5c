"""Resets and steps an environment, for every command, and refuses what it must not return."""

import math
import traceback
from collections.abc import Callable, Iterable
from inspect import Parameter
from typing import Any, SupportsFloat, TypeVar

import gymnasium as gym
import numpy as np

from rlsuite.errors import RlsuiteError, one_line, unknown

_RESET = "reset must return (observation, info)"
_STEP = "step must return (observation, reward, terminated, truncated, info)"
_PLUMBING = (
    *("rlsuite.", "importlib", "gymnasium.core", "gymnasium.envs.registration"),
    *("gymnasium.utils.", "gymnasium.wrappers.common"),
)
Result = TypeVar("Result")
Reset = tuple[Any, dict[str, Any]]  # the observation and info
Step = tuple[Any, float, bool, bool, dict[str, Any]]


def reset(env: gym.Env, seed: int | None = None, passes_seed: bool = False) -> Reset:
    """A wrapper `passes_seed` on even if it is None, whatever the environment's default is."""
    result = env.reset(seed=seed) if passes_seed or seed is not None else env.reset()
    if not (isinstance(result, tuple | list) and len(result) == 2 and _is_info(result[1])):
        raise broken(env, f"{_RESET}, where info is a dict")
    _check_observation(env, result[0])
    return result[0], {} if result[1] is None else result[1]


def step(env: gym.Env, action: object) -> Step:
    result = env.step(action)
    try:
        obs, reward, terminated, truncated, info = result
        terminated, truncated = bool(terminated), bool(truncated)
    except (TypeError, ValueError):
        raise broken(env, f"{_STEP}, with two single flags") from None
    outcome(env, obs, reward)
    return obs, float(reward), terminated, truncated, info or {}


def unpacked(env: gym.Env, result: Any) -> tuple[Any, float, bool, Any, Any]:
    """The result of a step, without a look at `truncated` or `info`."""
    if type(result) not in (tuple, list) or len(result) != 5:
        raise broken(env, _STEP)
    obs, reward, terminated, truncated, info = result
    if type(reward) is not float or reward - reward:  # an infinity or a NaN
        outcome(env, 0, reward)
    if type(terminated) in (int, float) and terminated not in (0, 1):
        raise broken(env, f"terminated is {terminated}; {_STEP}, in that order")
    return obs, float(reward), bool(terminated), truncated, info


def outcome(env: gym.Env, obs: object, reward: SupportsFloat) -> None:
    try:
        is_finite = math.isfinite(reward)
    except (TypeError, OverflowError):
        is_finite = False
    if not is_finite:
        raise broken(env, f"the reward is {reward!s:.40}; step must pay one finite number")
    if type(obs) is not int:
        _check_observation(env, obs)


def call(function: Callable[..., Result], *args: object) -> Result:
    """Any other way into an environment, so that `is_environments` knows its failures."""
    return function(*args)


def _is_info(info: object) -> bool:
    return info is None or isinstance(info, dict)


def _check_observation(env: gym.Env, obs: object) -> None:
    if _holds_nan(obs):
        raise broken(env, f"the observation {' '.join(repr(obs).split()):.80} holds a NaN; fix it")


def _holds_nan(obs: object) -> bool:
    if isinstance(obs, np.ndarray):
        # The largest is NaN if any is.
        return obs.dtype.kind == "f" and obs.size > 0 and math.isnan(obs.item(obs.argmax()))
    if isinstance(obs, tuple | list | dict):
        return any(map(_holds_nan, obs.values() if isinstance(obs, dict) else obs))
    return isinstance(obs, float | np.floating) and math.isnan(obs)


def broken(env: gym.Env, mistake: str) -> RlsuiteError:
    return RlsuiteError(f"the environment {type(env.unwrapped).__name__}: {mistake}")


def own_frames(error: BaseException) -> str:
    """Where an environment's own code was when it raised `error`, from the outside in."""
    frames: list[str] = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        module, code = str(frame.f_globals.get("__name__")), frame.f_code
        if module == __name__:
            frames.clear()
        elif not module.startswith(_PLUMBING):
            frames.append(f"{code.co_filename}, line {line}, in {code.co_name}")
    return " > ".join(frames if len(frames) <= 8 else [*frames[:4], "...", *frames[-4:]])


def is_environments(error: BaseException) -> bool:
    """Whether `error` came from resetting or stepping an environment."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals is globals() for frame, _ in frames)


def described(error: BaseException) -> str:
    """One line for any failure of a run."""
    if isinstance(error, RlsuiteError):
        return str(error)
    if not is_environments(error):
        return one_line(error)
    in_wrapper = f" in a wrapper; {_RESET}, and {_STEP}"
    return f"the environment raised {located(error)}{'' if own_frames(error) else in_wrapper}"


def located(error: BaseException) -> str:
    """A failure in an environment's or a wrapper's own code, and where it was."""
    return f"{one_line(error)} at {frames}" if (frames := own_frames(error)) else one_line(error)


def required_names(parameters: Iterable[Parameter]) -> list[str]:
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [p.name for p in named if p.default is p.empty]


def check_settings(
    owner: str, given: Iterable[str], parameters: Iterable[Parameter], also: Iterable[str] = ()
) -> None:
    """Refuse a setting that a constructor with these parameters does not take."""
    kinds = {each.name: each.kind for each in parameters if each.kind != each.VAR_POSITIONAL}
    known = [*kinds, *also]
    for key in given:
        if key not in known and Parameter.VAR_KEYWORD not in kinds.values():
            raise RlsuiteError(f"{owner}: {unknown('setting', key, known)}")
