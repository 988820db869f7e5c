"""The forms of value that an environment may hold, and how each is put back as it was."""

import collections
import datetime
import decimal
import enum
import fractions
import functools
import io
import itertools
import logging
import pathlib
import pickle
import random
import re
import sys
import threading
import types
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.envs.deriving.generators import Reseedable, StandIn
from rlsuite.envs.deriving.opaque import Opaque
from rlsuite.models.functions.continuous import ContinuousDraw
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP


class Mark:
    """A value that stands only for itself. An enum's would be several times slower to use."""


class Form:
    DATUM, SINGLETON, CODE, STAND_IN, GENERATOR, FOREIGN, TUPLE = range(1, 8)
    LIST, SET, DICT, ARRAY, OBJECT = range(8, 13)  # these can be changed in place


ABSENT: Any = Mark()
PLAIN = frozenset((type(None), bool, int, float, str, np.int64, np.int32, np.float64, np.float32))
_KINDS: dict[int, tuple[type, ...]] = {
    # These can be told apart by `is`, or do not change and are not worth comparing.
    Form.SINGLETON: (
        *(
            type(None),
            bool,
            Mark,
            enum.Enum,
            np.dtype,
            np.ufunc,
            types.ModuleType,
            types.GenericAlias,
        ),
        *(logging.Logger, type(threading.Lock()), type(threading.RLock()), MDP, POMDP),
    ),
    Form.DATUM: (
        *(int, float, complex, str, bytes, range, np.generic, ContinuousDraw, Opaque, re.Pattern),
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


class Forms(dict[type, int]):
    """For each type. An object is looked into if its class is the user's, or in `packages`."""

    def __init__(self, packages: Iterable[str]) -> None:
        self._packages = {*packages} - {"gymnasium", "rlsuite", "builtins", "typing", "abc"}

    def __missing__(self, kind: type) -> int:
        form = next((form for form, kinds in _KINDS.items() if issubclass(kind, kinds)), None)
        if form in range(Form.LIST, Form.OBJECT) and self.is_own(kind.__module__):
            form = Form.FOREIGN  # its attributes would be overlooked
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
    is_small = type(entries) is dict and 0 < len(entries) <= _MOST_ENTRIES
    return is_small and all(type(key) is str and key.isidentifier() for key in entries)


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

    def keys(self) -> set[str]:
        """Of a class."""
        return {name for name in vars(self._owner) if name[:2] != "__"}

    def keep_only(self, names: set[str]) -> None:
        for name in self.keys() - names:
            delattr(self._owner, name)

    def pop(self, name: str, default: object) -> None:
        if self.get(name, ABSENT) is not ABSENT:
            delattr(self._owner, name)


def holders_of(value: object) -> list[tuple[Any, tuple[str, ...]]]:
    """Where an object's attributes are, and their names."""
    found: list[tuple[Any, tuple[str, ...]]] = []
    kind: Any = type(value)
    if kind.__dictoffset__:
        found.append((attributes := value.__dict__, tuple(attributes)))
    if slots := _slots_of(kind):
        found.append((Attributes(value), slots))
    return found


@functools.lru_cache(256)
def _slots_of(kind: type) -> tuple[str, ...]:
    declared = (vars(cls).items() for cls in kind.__mro__ if "__slots__" in vars(cls))
    members = itertools.chain(*declared)
    return tuple(name for name, each in members if type(each) is types.MemberDescriptorType)


# Calls that put containers back as they were. Done in place, so whatever refers to one still does.
Record = list[tuple[Callable[[Any], object], Any]]


def restore(record: Record) -> None:
    for call, argument in record:
        call(argument)


def assigning(holder: Any, values: dict[str, object]) -> Record:
    if type(holder) is dict and not any(value is ABSENT for value in values.values()):
        return [(holder.update, values)]

    def assign(values: dict[str, object]) -> None:
        for name, value in values.items():
            if value is ABSENT:
                holder.pop(name, None)
            else:
                holder[name] = value

    return [(assign, values)]


def refilling(container: Any, contents: dict | list) -> Record:
    fill = container.update if isinstance(container, dict | set) else container.extend
    return [(type(container).clear, container), (fill, contents)]


def overwriting(array: np.ndarray) -> Record:
    return [(functools.partial(array.__setitem__, ...), array.copy())] * array.flags.writeable
