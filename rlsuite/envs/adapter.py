"""Gives a class the interface of today's Gymnasium, whichever version it was written for."""

import contextlib
import inspect
import random
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.envs.capturing import CAPTURED, Capture

_SEEDS = 2**32 - 5  # a prime, near the most that NumPy's older generator takes
_NESTED = frozenset((list, tuple, dict))
_ARRAYS = (gym.spaces.Box, gym.spaces.MultiDiscrete, gym.spaces.MultiBinary)


class Adapter(gym.Wrapper):
    """A seed also seeds the global generators, since many classes draw from those."""

    def __init__(
        self, env: gym.Env, time_limit: int | None = None, capture: Capture | None = None
    ) -> None:
        super().__init__(env)
        self._capture = capture
        self.time_limit = time_limit  # its file's; a TimeLimit wrapper applies it
        self._takes = frozenset(inspect.signature(env.reset).parameters)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> Any:
        env: Any = self.env
        if seed is not None:
            seed %= _SEEDS
            seed_globals(seed)
            gym.Env.reset(env.unwrapped, seed=seed)
            env.action_space.seed(seed + 1)  # or it would draw just what `np_random` does
            env.observation_space.seed(seed + 2)
            if "seed" not in self._takes and inspect.ismethod(getattr(env, "seed", None)):
                env.seed(seed)
        given = {"seed": seed, "options": options}
        result = env.reset(**{key: given[key] for key in given if key in self._takes})
        is_new = type(result) in (tuple, list) and len(result) == 2
        if is_new and (result[1] is None or _is_like(result[1], dict)):
            return self._conformed(result[0]), result[1]
        return None if result is None else (self._conformed(result), {})

    def step(self, action: Any) -> Any:
        result: Any = self.env.step(action)
        if type(result) not in (tuple, list) or len(result) not in (4, 5):
            return result  # for whoever called to refuse
        if len(result) == 5:
            return self._conformed(result[0]), *result[1:]
        obs, reward, done, info = result
        is_cut = type(info) is dict and info.get("TimeLimit.truncated")
        return self._conformed(obs), reward, *((False, done) if is_cut else (done, False)), info

    @property
    def render_mode(self) -> str | None:  # type: ignore[override]
        return CAPTURED if self._capture else self.env.render_mode

    def render(self) -> Any:
        if not self._capture:
            return self._render()
        # Only for now, or the class would also draw in each `step`.
        self.unwrapped.render_mode = self._capture.mode
        try:
            return self._capture.of(self._render)
        finally:
            self.unwrapped.render_mode = None

    def _render(self) -> Any:
        env: Any = self.env
        if "mode" in inspect.signature(env.render).parameters and env.render_mode:
            return env.render(mode=env.render_mode)
        return env.render()

    def close(self) -> None:
        with contextlib.suppress(SystemExit):  # as a game ends
            self.env.close()

    def _conformed(self, obs: Any) -> Any:
        parts = obs.values() if type(obs) is dict else [obs]
        is_plain = _NESTED.isdisjoint(map(type, parts))
        return obs if is_plain else _conformed(self.observation_space, obs)


def _is_like(value: object, kind: type) -> bool:
    """While a model is derived, a value may be a stand-in that `isinstance` would disturb."""
    return issubclass(type(value), kind) or type(value).__module__.startswith("rlsuite.")


def _conformed(space: gym.Space, obs: Any) -> Any:
    """With an array for each list where the space wants one, if that loses nothing."""
    kind = type(obs)
    if kind is dict and isinstance(space, gym.spaces.Dict) and obs.keys() == space.spaces.keys():
        return {key: _conformed(space.spaces[key], part) for key, part in obs.items()}
    if kind not in (list, tuple):
        return obs
    if isinstance(space, gym.spaces.Tuple) and len(obs) == len(space):
        return tuple(map(_conformed, space.spaces, obs))
    if isinstance(space, _ARRAYS):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            array = np.array(obs, space.dtype)
            if array.dtype.kind == "f" or (array == np.array(obs)).all():
                return array.reshape(space.shape)
    return obs


def adapted(env: gym.Env) -> gym.Env:
    """In an `Adapter`, if it is a bare environment whose `reset` takes no seed."""
    if not isinstance(env, gym.Env) or isinstance(env, gym.Wrapper):
        return env
    taken = inspect.signature(env.reset).parameters.values()
    takes_seed = any(each.name == "seed" or each.kind == each.VAR_KEYWORD for each in taken)
    return env if takes_seed else Adapter(env)


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def global_states() -> tuple[Any, Any]:
    return random.getstate(), np.random.get_state()  # noqa: NPY002


def set_global_states(states: tuple[Any, Any]) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])  # noqa: NPY002


@contextlib.contextmanager
def global_generators_kept() -> Iterator[None]:
    states = global_states()
    try:
        yield
    finally:
        set_global_states(states)
