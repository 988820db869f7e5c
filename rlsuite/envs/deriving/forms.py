"""The forms of value that an environment may hold, and how each is put back as it was."""

import collections
import copyreg
import datetime
import decimal
import enum
import fractions
import functools
import io
import logging
import pathlib
import pickle
import random
import re
import sys
import threading
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite.envs.deriving.generators import Reseedable, StandIn
from rlsuite.envs.deriving.opaque import Opaque
from rlsuite.models.functions.uniform import UniformDraw
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP

ABSENT: Any = enum.Enum("Absent", "ABSENT").ABSENT  # type: ignore[attr-defined]
Form = enum.Enum(
    "Form", "DATUM SINGLETON CODE STAND_IN GENERATOR TUPLE LIST SET DICT ARRAY OBJECT FOREIGN"
)
PLAIN = frozenset((type(None), bool, int, float, str, np.int64, np.int32, np.float64, np.float32))
_KINDS: dict[Form, tuple[type, ...]] = {
    # These can be told apart by `is`, or do not change and are not worth comparing.
    Form.SINGLETON: (
        *(type(None), bool, enum.Enum, np.dtype, np.ufunc, types.ModuleType, types.GenericAlias),
        *(logging.Logger, type(threading.Lock()), type(threading.RLock()), MDP, POMDP),
    ),
    Form.DATUM: (
        *(int, float, complex, str, bytes, range, np.generic, UniformDraw, Opaque, re.Pattern),
        *(fractions.Fraction, decimal.Decimal, datetime.date, datetime.timedelta, pathlib.PurePath),
    ),
    Form.CODE: (type, types.FunctionType, types.MethodType, types.BuiltinFunctionType),
    Form.STAND_IN: (StandIn, Reseedable),
    Form.GENERATOR: (np.random.Generator, np.random.RandomState, random.Random),
    Form.TUPLE: (tuple, frozenset),
    Form.LIST: (list, collections.deque),
    Form.SET: (set,),
    Form.DICT: (dict,),
    Form.ARRAY: (np.ndarray,),
    Form.OBJECT: (gym.Env, gym.Space, types.SimpleNamespace),
}
DRAWING = ("pygame", "matplotlib", "tkinter", "pyglet")
_MOST_ENTRIES = 20


class Forms(dict[type, Form]):
    """For each type. An object is looked into if its class is the user's, or in `packages`."""

    def __init__(self, packages: Iterable[str]) -> None:
        self._packages = {*packages} - {"gymnasium", "rlsuite", "builtins", "typing", "abc"}

    def __missing__(self, kind: type) -> Form:
        form = next((form for form, kinds in _KINDS.items() if issubclass(kind, kinds)), None)
        if not form and (self.is_own(kind.__module__) or package_of(kind) == "gymnasium"):
            form = Form.OBJECT
        is_code = kind is functools.partial or any("__get__" in vars(c) for c in kind.__mro__)
        return self.setdefault(kind, form or (Form.CODE if is_code else Form.FOREIGN))

    def is_own(self, module: str | None) -> bool:
        """Whether it holds the environment's own code."""
        package = (module := str(module)).partition(".")[0]
        if package in self._packages or module.startswith("gymnasium.envs."):
            return module != "gymnasium.envs.registration"
        file = vars(sys.modules.get(module, ABSENT)).get("__file__")
        is_library = package in ("rlsuite", *sys.stdlib_module_names) or "-packages" in str(file)
        return not is_library and (bool(file) or package == "__main__")


def package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def is_record(entries: dict) -> bool:
    """Whether a dict serves as an object, so that each entry may matter or not by itself."""
    return 0 < len(entries) <= _MOST_ENTRIES and all(
        type(key) is str and key.isidentifier() for key in entries
    )


def pickled(value: object) -> bytes | None:
    """Another library's object as data, which never leaves memory. None if it cannot be copied."""
    if package_of(type(value)) in DRAWING[1:] or isinstance(value, io.IOBase):
        return None
    try:
        return pickle.dumps(value)
    except Exception:
        return None


class Attributes:
    """A class, a closure's cell or an object with `__slots__`, as the dict that it lacks."""

    def __init__(self, owner: object) -> None:
        self._owner = owner

    def get(self, name: str, default: object) -> object:
        try:
            if isinstance(self._owner, type):
                return vars(self._owner)[name]
            return object.__getattribute__(self._owner, name)
        except (AttributeError, KeyError, ValueError):
            return default

    def __setitem__(self, name: str, value: object) -> None:
        if self.get(name, ABSENT) is not value:
            kind: Any = type if isinstance(self._owner, type) else object
            kind.__setattr__(self._owner, name, value)

    def pop(self, name: str, default: object) -> None:
        if self.get(name, ABSENT) is not ABSENT:
            delattr(self._owner, name)


def holders_of(value: object) -> list[tuple[Any, Sequence[str]]]:
    """Where an object's attributes are, and their names."""
    found: list[tuple[Any, Sequence[str]]] = []
    if type(value).__dictoffset__:
        found.append((vars(value), [*vars(value)]))
    if slots := copyreg._slotnames(type(value)):  # type: ignore[attr-defined]
        found.append((Attributes(value), slots))
    return found


class Saved(NamedTuple):
    """What a container held. It is put back in place, so whatever refers to it still does."""

    restore: Callable[[Any, Any, Any], None]
    container: Any
    names: Sequence[object] | None
    values: Any


def restore(record: Iterable[Saved]) -> None:
    for put_back, container, names, values in record:
        put_back(container, names, values)


def assign(holder: Any, names: Sequence[str], values: Sequence[object]) -> None:
    for name, value in zip(names, values, strict=False):
        if value is ABSENT:
            holder.pop(name, None)
        else:
            holder[name] = value


def refill(container: Any, names: Sequence[object] | None, values: Sequence[object]) -> None:
    container.clear()
    if names is not None:
        container.update(dict(zip(names, values, strict=False)))
    elif isinstance(container, set):
        container.update(values)
    else:
        container.extend(values)


def overwrite(array: np.ndarray, names: None, values: np.ndarray) -> None:
    if array.flags.writeable:
        array[...] = values
