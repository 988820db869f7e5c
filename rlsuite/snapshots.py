"""Some environments hand out one array, list or dict, and change it at every step."""

import copy
from collections.abc import MutableMapping, MutableSequence
from typing import Any

import numpy as np

_NOTHING = object()


def snapshot(value: Any) -> Any:
    """A copy of an observation, a mask or an action. `deepcopy` would take ten times as long."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if value is None or isinstance(value, (int, float, str, np.generic)):
        return value
    if isinstance(value, dict):
        return {key: snapshot(part) for key, part in value.items()}
    if type(value) in (tuple, list):
        return type(value)(map(snapshot, value))
    is_data = isinstance(value, tuple | MutableSequence | MutableMapping) or hasattr(
        value, "__array__"
    )
    return copy.deepcopy(value) if is_data else value


class ActedOn:
    """The observation that `act` was given, which the step may change before `observe` is."""

    def __init__(self) -> None:
        self._given = self._copy = _NOTHING
        self.reached: object = None  # the last `next_obs` itself, until the agent next acts

    def keep(self, obs: object) -> None:
        self._given, self._copy, self.reached = obs, snapshot(obs), None

    def as_it_was(self, obs: object) -> object:
        """Another observation is returned as it is."""
        given, self._given = self._given, _NOTHING
        return self._copy if obs is given else obs
