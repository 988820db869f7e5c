"""The state of an environment as a key, which is equal only for states that behave alike."""

import collections
import functools
import itertools
import types
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from rlsuite.envs.deriving import forms
from rlsuite.envs.deriving.forms import ABSENT, PLAIN, Form, Forms, Mark
from rlsuite.envs.deriving.generators import SEEDED
from rlsuite.envs.deriving.inventory import Inventory
from rlsuite.envs.deriving.opaque import Opaque, Relevance
from rlsuite.models.functions.branches import Refusal

LEFT_OUT, _CONSTANT, _AGAIN = Mark(), Mark(), Mark()
NEEDED, UNNEEDED, CLOCK, IGNORED = range(4)
Plan = list[tuple[str, str, int]]  # for each attribute its name, its field and its role
Key = tuple[Hashable, ...]  # a part for each slot
Clocks = tuple[tuple[str, object], ...]  # each one's field, and its number or its `Term`
_HIDEABLE = (Form.DATUM, Form.TUPLE, Form.LIST, Form.SET, Form.ARRAY, Form.GENERATOR)


class StateReader:
    """Reads the slots that vary, and leaves out each attribute that has not been needed.

    An object that is reached twice is keyed as such, since changing one then changes the other.
    """

    def __init__(self, inventory: Inventory, kinds: Forms, relevance: Relevance) -> None:
        self.forms, self.relevance, self.constants = kinds, relevance, inventory.numbers
        self.slots, self.plan = inventory.slots, functools.cache(self._plan)
        runs = ([*run] for _, run in itertools.groupby(self.slots, lambda slot: id(slot.holder)))
        self.holders = [
            (run[0].holder, [(slot.name, slot.field, self._role(slot.field)) for slot in run])
            for run in runs
        ]
        self.clocks: list[tuple[str, object]] = []  # of the latest key
        self._seen: dict[int, int] = {}
        self._hideable: set[type] = set()

    def key(self) -> Key:
        """Hashing it needs any opaque value in it, and refuses a continuous draw."""
        self._seen, self.clocks, keys = {}, [], list[Hashable]()
        for holder, plan in self.holders:
            self._add(keys, holder, plan)
        return tuple(keys)

    def _plan(self, label: str, names: tuple[str, ...]) -> Plan:
        fields = [f"{label}.{name}" for name in names]
        return [*zip(names, fields, map(self._role, fields), strict=True)]

    def _role(self, field: str) -> int:
        if field.rpartition(".")[2] in self.relevance.ignored:
            return IGNORED
        if field in self.relevance.needed:
            return NEEDED
        return CLOCK if field in self.relevance.clocks else UNNEEDED

    def _add(self, keys: list[Hashable], holder: Any, plan: Plan) -> None:
        for name, field, role in plan:
            kind = type(value := holder.get(name, ABSENT))
            if role and (kind in self._hideable or role == IGNORED or self.can_hide(value, field)):
                keys.append(LEFT_OUT)
                if role == CLOCK:
                    if not (kind in PLAIN or issubclass(kind, Opaque)):
                        self.relevance.need([field])
                    self.clocks.append((field, value if kind in PLAIN else value._term))
            else:
                keys.append(value if kind in PLAIN else self.of(value, field))

    def can_hide(self, value: Any, field: str) -> bool:
        form = self.forms[type(value)]
        if form == Form.FOREIGN and forms.pickled(value) is None:
            self.relevance.uncopyable[field] = type(value)
            return True
        if form in _HIDEABLE:
            self._hideable.add(type(value))
        return not forms.is_record(value) if form == Form.DICT else form in _HIDEABLE

    def of(self, value: Any, field: str) -> Hashable:
        kind: Any = type(value)
        if (form := self.forms[kind]) < Form.LIST:
            if form == Form.TUPLE:
                is_plain = PLAIN.issuperset(map(type, value))
                return value if is_plain else self._items(kind, value, field)
            return value if form <= Form.SINGLETON else self._whole(value, form, field)
        if (place := id(value)) in self.constants:
            return _CONSTANT, self.constants[place]
        if place in (seen := self._seen):
            return _AGAIN, seen[place]
        seen[place] = len(seen)
        if form == Form.ARRAY:
            if (dtype := value.dtype).hasobject:
                return value.shape, self._items(kind, value.flat, field)
            return dtype, value.shape, value.tobytes()
        keys: list[Hashable] = [kind]
        if form == Form.OBJECT:
            for holder, names in forms.holders_of(value):
                keys.append(names)
                self._add(keys, holder, self.plan(kind.__name__, names))
        elif form != Form.DICT:
            return self._items(kind, value, field)
        elif forms.is_record(value):
            keys.append(names := tuple(value))
            self._add(keys, value, self.plan(field, names))
        else:
            return self._items(kind, value, field), self._items(kind, value.values(), field)
        return tuple(keys)

    def _items(self, kind: Any, items: Iterable[Any], field: str) -> Hashable:
        keys = [item if type(item) in PLAIN else self.of(item, field) for item in items]
        return frozenset(keys) if issubclass(kind, set | frozenset) else (kind, *keys)

    def _whole(self, value: Any, form: int, field: str) -> Hashable:
        """What is not looked into. A function that each `reset` defines again is the same one."""
        if form == Form.STAND_IN:
            return _CONSTANT
        if form == Form.GENERATOR:
            raise Refusal(SEEDED)
        if form != Form.CODE:
            if (data := forms.pickled(value)) is None:
                raise Refusal(f"{field} holds a {type(value).__name__}, which cannot be copied")
            return data
        if type(value) is types.MethodType:
            return self._items(tuple, (value.__func__, value.__self__), field)
        if type(value) is functools.partial:
            return self._items(tuple, (value.func, value.args, *value.keywords.items()), field)
        if type(value) is not types.FunctionType:
            return value
        if id(value) in self._seen:
            return _AGAIN, self._seen[id(value)]
        self._seen[id(value)] = len(self._seen)
        cells = [forms.Attributes(c).get("cell_contents", ABSENT) for c in value.__closure__ or ()]
        return value.__code__, self._items(tuple, [*cells, value.__defaults__], field)


def frozen(obs: Any) -> Hashable:
    """An observation or a mask as a key."""
    if (kind := type(obs)) in PLAIN:
        return obs
    if issubclass(kind, np.ndarray):
        if (dtype := obs.dtype).hasobject:
            return tuple(map(frozen, obs.flat))
        return dtype, obs.shape, obs.tobytes()
    if issubclass(kind, dict):
        return *obs, *map(frozen, obs.values())
    if issubclass(kind, list | tuple | collections.deque):
        return tuple(map(frozen, obs))
    if kind.__hash__ in (None, object.__hash__):
        raise Refusal(f"its observation holds a {kind.__name__}, which belongs to no space")
    return obs
