"""An agent's state as plain data, and back.

A built-in agent's state is its public attributes, so their names and shapes are part of the
format; see `migrations`.
"""

import collections
import copy
import functools
import warnings
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, is_ours

_SEQUENCES = (list, tuple, set, frozenset, collections.deque)


def _lasting(struct: Struct) -> dict[str, object]:
    """Code is never stored, and scratch space holds nothing between steps."""
    return {
        name: value
        for name, value in (dict(struct.fields()) | vars(struct)).items()
        if not (
            name.startswith(("_", "scratch"))
            or name in struct._unsaved
            or _holds_code(struct, name, value)
        )
        and (value._is_saved if isinstance(value, Struct) else not isinstance(value, gym.Space))
    }


def _holds_code(struct: Struct, name: str, value: object) -> bool:
    """Another callable of a plug-in's, such as a network, may hold what it has learned."""
    is_function = hasattr(value, "__name__") or isinstance(value, functools.partial)
    return callable(value) and (is_function or name in struct._bound or is_ours(type(struct)))


def copy_of(struct: Struct, quietly: bool = False) -> dict[str, object]:
    """Its public attributes, as plain data."""
    saved = {}
    for name, value in _lasting(struct).items():
        try:
            saved[name] = _as_data(value)
        except TypeError as error:
            if not quietly:
                raise RlsuiteError(
                    f"a checkpoint cannot store {type(struct).__name__}.{name}, which holds "
                    f"{error}; write state_dict and load_state_dict, or if it is not learned, "
                    "start its name with an underscore"
                ) from None
    return saved


def _as_data(value: Any) -> Any:
    match value:
        case Struct():
            return copy_of(value)
        case np.random.Generator():
            return value.bit_generator.state
        case np.ndarray() if not value.dtype.hasobject:
            return np.array(value)
        case None | bool() | int() | float() | str() | np.bool_() | np.number():
            return value
        case dict():
            return {_as_data(key): _as_data(item) for key, item in value.items()}
        case collections.deque():
            return collections.deque(map(_as_data, value), value.maxlen)
    if type(value) not in _SEQUENCES:
        raise TypeError(f"the type {type(value).__name__}")
    return type(value)(map(_as_data, value))


def restore(struct: Struct, saved: dict[str, object]) -> None:
    """Our own classes must find just what they have. A plug-in's may gain and change attributes."""
    cls, present = type(struct), _lasting(struct)
    if is_ours(cls):  # first, so that the state of another world's agent changes nothing
        for name, value in present.items():
            _check(name, value, saved[name], name in struct.growing)
    for name in present if is_ours(cls) else present | saved:
        value, member = present.get(name), getattr(cls, name, None)
        if is_ours(cls) and isinstance(value, np.ndarray) and value.dtype == np.float32:
            value[:] = saved[name]  # the kernels need this precision, and like this alignment
        elif name not in saved:
            if name in struct._layout or isinstance(value, (dict, *_SEQUENCES)):
                message = f"the checkpoint has no {cls.__name__}.{name}, so that starts afresh"
                warnings.warn(message, stacklevel=3)
        elif not (name.startswith("_") or callable(member) or isinstance(member, property)):
            Struct._store(struct, name, _restored(value, saved[name]))


def _check(name: str, value: object, saved: object, grows: bool) -> None:
    if isinstance(value, np.ndarray | int | float):
        new, old = np.asarray(value), np.asarray(saved)
        if old.ndim != new.ndim or (old.shape != new.shape and not grows):
            raise ValueError(f"{name} has shape {old.shape}, not {new.shape}")
        if not np.can_cast(old.dtype, new.dtype, "same_kind"):
            raise ValueError(f"{name} holds {old.dtype}, not {new.dtype}")


def _restored(value: Any, saved: Any) -> Any:
    """`saved`, in the kinds of object that a new agent's `value` is made of."""
    match value, saved:
        case Struct(), _:
            restore(value, saved)
        case np.random.Generator(), _:
            value.bit_generator.state = saved
        case np.ndarray(), list():
            return np.array(saved)
        case dict(), dict():
            has_default = isinstance(value, collections.defaultdict) and value.default_factory
            find = value.__getitem__ if has_default else value.get
            items = {key: _restored(find(key), item) for key, item in saved.items()}
            value.clear()
            value.update(items)
        case list() | tuple(), list() | tuple() if len(value) == len(saved):
            return type(saved)(map(_restored, value, saved))
        case [Struct(), *_], _:
            raise ValueError(f"it holds {len(saved)} parts where there are {len(value)}")
        case _:
            return copy.deepcopy(saved)
    return value
