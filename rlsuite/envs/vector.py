"""What can be known of a vector environment without stepping it."""

import contextlib
import enum
import weakref

import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

from rlsuite.envs.description import wrappers_of

# These change nothing that an agent sees.
_WATCHING = ("RecordEpisodeStatistics", "DictInfoToList", "RecordVideo", "HumanRendering")
_twins: weakref.WeakKeyDictionary[VectorEnv, dict[int, gym.Env | None]]
_twins = weakref.WeakKeyDictionary()


class Spaces(gym.Env):
    """An environment of which only the spaces are known."""

    def __init__(self, env: VectorEnv) -> None:
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space


class Vector(gym.Wrapper):
    """Around a sub-environment that does not tell all that an agent meets in the vector."""


def sub_env(env: VectorEnv, i: int) -> gym.Env | None:
    """One that runs in another process is made again in this one, to be read and not stepped."""
    core = env.unwrapped
    if isinstance(core, SyncVectorEnv):
        return core.envs[i]
    if not isinstance(core, AsyncVectorEnv):
        return None
    made, make = _twins.setdefault(core, {}), core.env_fns[i]
    if id(make) not in made:
        made[id(make)] = None
        with contextlib.suppress(Exception):  # its worker may hold a port or a device
            made[id(make)] = twin = make()
            twin.close()
    return made[id(make)]


def single_env(env: gym.Env | VectorEnv, alike: bool = True) -> gym.Env:
    """The one environment that stands for a vector's: its first. Any other stands for itself."""
    if not isinstance(env, VectorEnv):
        return env
    first = sub_env(env, 0)
    if first is None:
        return Spaces(env)
    spaces = env.single_observation_space, env.single_action_space
    is_plain = all(_is_watching(type(wrapper)) for wrapper in wrappers_of(env))
    if alike and is_plain and spaces == (first.observation_space, first.action_space):
        return first
    seen: gym.Env = Vector(first)
    seen.observation_space, seen.action_space = spaces
    return seen


def _is_watching(cls: type) -> bool:
    return cls.__module__.startswith("gymnasium.") and cls.__name__ in _WATCHING


def autoreset_mode(env: VectorEnv) -> str:
    """The value of its `AutoresetMode`. Gymnasium 1.0 has no such type, and only "NextStep"."""
    mode = _declared(env)
    if isinstance(env, VectorWrapper):
        if mode == _declared(env.env):  # a wrapper that changes the mode says so
            return autoreset_mode(env.env)
    else:
        # Their metadata may be the sub-environments' class's, which the last vector made wrote in.
        is_shared = isinstance(env, SyncVectorEnv | AsyncVectorEnv)
        mode = getattr(env, "autoreset_mode", None if is_shared else mode)
    return str(mode.value if isinstance(mode, enum.Enum) else mode or "NextStep")


def _declared(env: VectorEnv) -> object:
    return env.metadata.get("autoreset_mode")
