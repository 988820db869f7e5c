"""A user's own class of environment, from a file or a module."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym

from rlsuite.envs.adapter import Adapter, global_generators_kept, seed_globals
from rlsuite.envs.capturing import CAPTURED, Capture
from rlsuite.envs.checking import check_settings, required_names
from rlsuite.envs.simulated import SimulatedEnv, check
from rlsuite.errors import RlsuiteError, one_line, unknown
from rlsuite.models.functions.branches import line_of
from rlsuite.settings import arguments_of


class ClassWorld(NamedTuple):
    """Stands in for a `World` class. Its settings are the constructor's arguments."""

    cls: Callable[..., Any]  # or a function that makes one
    time_limit: int | None = None

    @property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        is_plain = isinstance(cls := self.cls, type) and cls.__init__ in _ACCEPT_ANYTHING  # type: ignore[misc]
        return {} if is_plain else inspect.signature(cls).parameters

    def describe(self) -> list[dict[str, Any]]:
        return arguments_of(self.cls) if self._parameters else []

    def make(self, name: str, render_mode: str | None, settings: dict[str, object]) -> gym.Env:
        cls: Any = self.cls
        taken = self._parameters
        _check_settings(name, settings, taken)
        is_simulated = isinstance(cls, type) and issubclass(cls, SimulatedEnv)
        modes, capture = render_modes(cls) if isinstance(cls, type) else [], None
        is_drawn = (
            isinstance(cls, type) and issubclass(cls, gym.Env) and cls.render is not gym.Env.render
        )
        if render_mode == CAPTURED and is_drawn and not is_simulated:
            is_human = "human" in modes or not modes
            render_mode = "ansi" if "ansi" in modes else "human" if is_human else modes[0]
            capture = Capture(render_mode)
        elif isinstance(cls, type) and render_mode not in (None, *modes):
            raise RlsuiteError(f"{name}: {unknown('render mode', str(render_mode), modes)}")
        # A class that opens a window by default would train at the speed of its pictures.
        if (mode := taken.get("render_mode")) and (render_mode or mode.default in _NO_DEFAULTS):
            settings = settings | {"render_mode": render_mode}
        try:
            # Whatever the constructor draws, such as a maze, is then the same for every command.
            with (
                global_generators_kept(),
                capture.in_place() if capture else contextlib.nullcontext(),
            ):
                seed_globals(0)
                env = cls(**settings)
        except (Exception, SystemExit) as error:
            raise failure(name, error) from error
        _check_env(name, env)
        render_mode = None if capture else render_mode
        if (render_mode or capture) and env.render_mode != render_mode:
            env.unwrapped.render_mode = render_mode
        if not is_simulated:
            return Adapter(env, self.time_limit, capture)
        check(env)
        env.time_limit = self.time_limit
        return env


_ACCEPT_ANYTHING = (SimulatedEnv.__init__, object.__init__)
_NO_DEFAULTS = ("human", inspect.Parameter.empty)


def render_modes(env: gym.Env | type[gym.Env]) -> list[str]:
    return [*(env.metadata.get("render_modes") or env.metadata.get("render.modes") or ())]


def _check_settings(
    name: str, settings: Mapping[str, object], taken: Mapping[str, inspect.Parameter]
) -> None:
    check_settings(name, settings, taken.values())
    for key in required_names(taken.values()):
        if key not in (*settings, "render_mode"):
            raise RlsuiteError(
                f"{name} needs the setting {key}; add --env-set {key}=VALUE "
                f"(in Python, {key}=; in a config, under [env_settings])"
            )


def _check_env(name: str, env: object) -> None:
    if not isinstance(env, gym.Env):
        raise RlsuiteError(
            f"{name} makes a {type(env).__name__}, which is no environment; derive it from "
            "gymnasium.Env"
        )
    for key in "observation_space", "action_space":
        if not isinstance(space := getattr(env, key, None), gym.Space):
            raise RlsuiteError(
                f"{name}: its {key} is {space!r:.40}; set self.{key} to one of gymnasium.spaces, "
                "such as Discrete(4), in __init__"
            )


def class_in(file: str, names: Mapping[str, Any], wanted: str) -> Callable[..., Any] | None:
    """The one that is `wanted` among a file's `names`, or else the only one that it defines."""
    classes = {
        key: each
        for key, each in names.items()
        if isinstance(each, type) and issubclass(each, gym.Env) and key == each.__name__
    }
    if wanted and not callable(names.get(wanted)):
        raise RlsuiteError(f"{file}: {unknown('class', wanted, classes)}")
    if wanted:
        return names[wanted]
    own = [
        cls
        for cls in classes.values()
        if cls.__module__ == names["__name__"] and not issubclass(cls, gym.Wrapper)
        if cls.step is not gym.Env.step and not inspect.isabstract(cls)
    ]
    bases = {base for cls in own if issubclass(cls, SimulatedEnv) for base in cls.__mro__[1:]}
    if (own := [cls for cls in own if cls not in bases])[1:]:
        listed = ", ".join(cls.__name__ for cls in own)
        raise RlsuiteError(f"{file} defines {listed}; name one, as in {file}:{own[-1].__name__}")
    return own[0] if own else None


def failure(name: str, error: BaseException) -> RlsuiteError:
    return RlsuiteError(f"{line_of(error) or name}: {one_line(error)}")
