"""Lets one agent follow several streams of steps, each with its own episode in progress.

A class names in `per_stream` the attributes that belong to an episode. Each stream has its own
values for them, which are put in the agent before it acts or observes there.
"""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.agents.variants import Variant
from rlsuite.errors import RlsuiteError, source_of
from rlsuite.jit import Slot, Struct, is_ours
from rlsuite.origin import OpenStreams, origin_of
from rlsuite.protocols import abandon_episode

_ROWS = "n_states"


class Streams:
    """The agent itself holds the `current` stream's values, and beside them the others'."""

    def __init__(self, agent: Any, n: int) -> None:
        """Refuses an agent that cannot follow `n` streams, and does not yet change it."""
        self._agent, self._n, self.current = agent, n, 0
        self._slots = dict(_slots(agent, "", set())) if n > 1 else {}
        self._grows = isinstance(agent, Learner) and agent.encoder.grows
        self._waiting: dict[int, dict[str, Any]] = {}

    def begin(self) -> None:
        """Close every episode that was left open, and give each stream values of its own."""
        abandon_episodes(self._agent)
        first = self._take()
        for i in range(1, self._n):
            self._put(copy.deepcopy(first))
            if isinstance(self._agent, Learner):
                self._agent.begin_stream()
            self._waiting[i] = self._take()
        self._put(first)

    def switch(self, i: int) -> None:
        if i != self.current:
            self._waiting[self.current], self.current = self._take(), i
            self._put(self._waiting.pop(i))

    def pause(self) -> None:
        """Leave the open episodes with the agent, for whatever trains it next to close."""
        if self._waiting:
            leave_open(self._agent, list(self._waiting.values()))

    def _take(self) -> dict[str, Any]:
        values = {path: getattr(slot.owner, slot.name) for path, slot in self._slots.items()}
        return values | {_ROWS: self._agent.n_states} if self._grows else values

    def _put(self, values: dict[str, Any]) -> None:
        for path, slot in self._slots.items():
            slot.put(values[path], self.current)
        if self._grows and values[_ROWS] != self._agent.n_states:  # they grew while it waited
            self._agent.resize(self._agent.n_states, since=values[_ROWS])


def _steps_of(agent: object) -> int | None:
    return getattr(agent, "steps", None)


def leave_open(agent: object, waiting: list[dict[str, Any]]) -> None:
    origin_of(agent).open_streams = OpenStreams(_steps_of(agent), waiting)


def left_open(agent: object) -> list[dict[str, Any]]:
    """They are void once the agent has moved on, as when it has loaded another state."""
    left = origin_of(agent).open_streams
    return left.waiting if left and left.steps == _steps_of(agent) else []


def abandon_episodes(agent: object) -> None:
    """Close the agent's open episode, and those of any other streams that it was following."""
    waiting, origin_of(agent).open_streams = left_open(agent), None
    abandon_episode(agent)
    if waiting:
        streams = Streams(agent, 1 + len(waiting))
        for values in waiting:
            if values.keys() == streams._take().keys():  # a plug-in may have been edited since
                streams._put(values)
                if isinstance(agent, Learner):
                    agent.grow()  # one that was loaded has made room only for its own episode
                abandon_episode(agent)


def _slots(owner: object, path: str, seen: set[int]) -> Iterator[tuple[str, Slot]]:
    """Each attribute that belongs to a stream, in `owner` or in its parts, by its path."""
    seen.add(id(owner))
    for name in _declared(type(owner)):
        if (value := getattr(owner, name, ...)) is ...:
            raise _refusal(type(owner), f"names {name!r}, which it lacks when it is made; set it")
        yield from _whole(owner, name, value, path)
    for name, part in list(getattr(owner, "__dict__", {}).items()):
        if id(part) not in seen and (isinstance(part, Struct) or hasattr(type(part), "per_stream")):
            # A variant's attributes count as its agent's.
            yield from _slots(part, path if isinstance(part, Variant) else f"{path}{name}.", seen)


def _whole(owner: object, name: str, part: object, path: str) -> Iterator[tuple[str, Slot]]:
    """Compiled code is bound to a part, so the part stays and its fields are swapped."""
    if not isinstance(part, Struct):
        yield path + name, Slot(owner, name)
        return
    for field, value in part.fields():
        if not isinstance(value, np.random.Generator):
            yield from _whole(part, field, value, f"{path}{name}.")


def _declared(cls: type) -> list[str]:
    if not is_ours(cls) and "per_stream" not in vars(cls):
        raise _refusal(
            cls,
            "is not set, so it cannot follow several streams; list there the attributes that "
            "belong to an episode in progress, or set it to () if there are none",
        )
    each = [vars(base).get("per_stream", ()) for base in cls.__mro__]
    if None in each:
        raise RlsuiteError(
            f"{cls.__name__} can follow only one stream of steps; train it on a single environment"
        )
    for names in each:
        if not (isinstance(names, tuple | list) and all(isinstance(name, str) for name in names)):
            raise _refusal(cls, f"is {names!r:.40}; write a tuple of names, such as ('trace',)")
    return [name for names in each for name in names]


def _refusal(cls: type, fault: str) -> RlsuiteError:
    return RlsuiteError(f"{source_of(cls)}: {cls.__name__}.per_stream {fault}")
