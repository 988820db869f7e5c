"""What rlsuite knows of an agent beyond its methods: how it was made, and how it was trained.

Our own agents hold this record. A plain plug-in's is kept here, so that nothing is added to it.
"""

import dataclasses
import sys
import weakref
from typing import Any, NamedTuple

import gymnasium as gym

Spaces = tuple[gym.Space, gym.Space]  # of observations, and of actions


class OpenStreams(NamedTuple):
    """The episodes that a vector environment left open, beside the one that the agent holds."""

    steps: int | None  # the agent's count at the time, if it keeps one
    waiting: list[dict[str, Any]]


@dataclasses.dataclass
class Origin:
    spaces: Spaces | None = None  # unknown for a plug-in that was made by calling its class
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    sees_masks: bool = False  # one that learned under an environment's masks is scored under them
    run_defaults: dict[str, Any] = dataclasses.field(default_factory=dict)  # those `auto` chose
    open_streams: OpenStreams | None = None


class HoldsOrigin:
    """An agent whose record is its own, and so goes with its copies."""

    _origin: Origin


_OF_PLUGINS: dict[int, Origin] = {}  # by id, since a plug-in need not be hashable
# A class with `__slots__` allows no weak reference, so its agents are kept until no one else does.
_KEPT: dict[int, object] = {}


def origin_of(agent: object) -> Origin:
    """The agent's record, to read or to change. One that is new to rlsuite gets an empty one."""
    if isinstance(agent, HoldsOrigin):
        return agent._origin
    if (key := id(agent)) not in _OF_PLUGINS:
        _OF_PLUGINS[key] = Origin()
        if type(agent).__weakrefoffset__:
            weakref.finalize(agent, _OF_PLUGINS.pop, key)
        else:
            for unused in [each for each in _KEPT if sys.getrefcount(_KEPT[each]) <= 2]:
                del _OF_PLUGINS[unused], _KEPT[unused]
            _KEPT[key] = agent
    return _OF_PLUGINS[key]


def known_spaces(agent: object) -> Spaces | None:
    has_own = hasattr(agent, "observation_space") and hasattr(agent, "action_space")
    return spaces_of(agent) if has_own else origin_of(agent).spaces


def spaces_of(agent: Any, env: gym.Env | None = None) -> Spaces:
    """Those that it was made for or, if they are unknown, the environment's or its own."""
    owner = agent if env is None else env
    return origin_of(agent).spaces or (owner.observation_space, owner.action_space)
