"""The state of an environment: a key to compare it by, and a record to put it back from."""

import collections
import copy
import enum
import functools
import itertools
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from rlsuite.envs.deriving import forms
from rlsuite.envs.deriving.forms import ABSENT, PLAIN, Form, Forms, Saved
from rlsuite.envs.deriving.inventory import Inventory, Slot
from rlsuite.envs.deriving.opaque import Relevance, is_opaque, term_of
from rlsuite.models.functions.branches import Refusal

Mark = enum.Enum("Mark", "LEFT_OUT CONSTANT AGAIN")
Key = tuple[Hashable, ...]  # a part for each slot
Clocks = tuple[tuple[str, object], ...]  # each one's field, and its number or its `Term`
_HIDEABLE = (Form.DATUM, Form.TUPLE, Form.LIST, Form.SET, Form.DICT, Form.ARRAY)


class StateReader:
    """Reads the slots that vary, and leaves out each attribute that has not been needed.

    An object that is reached twice is keyed as such, since changing one then changes the other.
    """

    def __init__(self, inventory: Inventory, kinds: Forms, relevance: Relevance) -> None:
        self._forms, self._relevance, self._constants = kinds, relevance, inventory.numbers
        self._needed, self._ignored = relevance.needed, relevance.ignored
        self.slots = inventory.slots
        self._groups = [
            (slots[0].holder, [slot.name for slot in slots], [slot.field for slot in slots])
            for slots in ([*run] for _, run in itertools.groupby(self.slots, _holder_id))
        ]
        self._seen: dict[int, int] = {}
        self._record: list[Saved] | None = None
        self._hidden: list[tuple[str, Any]] = []
        self.clocks: list[tuple[str, object]] = []
        self.size = 0  # of the containers that it has read
        self.fields: set[str] = set()  # that it has recorded

    def key(self) -> Key:
        self._seen, self.clocks, found = {}, [], []
        for holder, names, fields in self._groups:
            found += self._attributes(forms.assign, holder, names, fields)
        return tuple(found)

    def record(self) -> list[Saved]:
        """Where an attribute is left out, it holds an opaque value."""
        self._record, self._hidden = [], []
        try:
            self.key()
            for field, value in self._hidden:
                if self._is_shared(value) or _holds_none(value):
                    self._relevance.need([field])
            return self._record
        finally:
            self._record = None

    def _is_shared(self, value: object) -> bool:
        """Whether a change to it would show elsewhere."""
        owners = id(value), id(value.base if type(value) is np.ndarray else value)
        return any(each in self._seen or each in self._constants for each in owners)

    def _attributes(
        self, restore: Callable, holder: Any, names: Sequence[str], fields: Sequence[str]
    ) -> list[Hashable]:
        values, keys = [holder.get(name, ABSENT) for name in names], list[Hashable]()
        for i, field in enumerate(fields):
            value = values[i]
            if self._ignored and field.rpartition(".")[2] in self._ignored:
                if self._record is not None:
                    self.of(value, field)
                keys.append(Mark.LEFT_OUT)
            elif field in self._needed or not self._can_hide(value, field):
                keys.append(value if type(value) in PLAIN else self.of(value, field))
            else:
                keys.append(Mark.LEFT_OUT)
                if field in self._relevance.clocks:
                    self.clocks.append(
                        (field, term_of(value) if is_opaque(value) else frozen(value))
                    )
                if self._record is not None:
                    self._hidden.append((field, value))
                    values[i] = self._relevance.opaque(frozenset([field]))
        if self._record is not None:
            self.fields.update(fields)
            self._keep(restore, holder, names, values)
        return keys

    def _can_hide(self, value: Any, field: str) -> bool:
        form = self._forms[type(value)]
        if form is Form.FOREIGN and forms.pickled(value) is None:
            self._relevance.uncopyable[field] = type(value)
            return True
        if form is Form.DICT:
            return not forms.is_record(value)
        return form in _HIDEABLE or form is Form.GENERATOR

    def of(self, value: Any, field: str) -> Hashable:
        """Hashing the result needs any opaque value in it, and refuses a continuous draw."""
        kind = type(value)
        form = self._forms[kind]
        if form is Form.DATUM or form is Form.SINGLETON:
            return value
        if form is Form.TUPLE:
            return value if PLAIN.issuperset(map(type, value)) else self._items(kind, value, field)
        if form is Form.STAND_IN:
            return Mark.CONSTANT
        if form is Form.CODE:
            return self._code(value, field)
        if form is Form.FOREIGN or form is Form.GENERATOR:
            if (data := forms.pickled(value)) is None:
                raise Refusal(f"{field} holds a {kind.__name__}, which cannot be copied")
            self.size += len(data) // 8
            return data
        if (place := id(value)) in self._constants:
            return Mark.CONSTANT, self._constants[place]
        if place in self._seen:
            return Mark.AGAIN, self._seen[place]
        self._seen[place] = len(self._seen)
        return self._container(value, form, field)

    def print_of(self, constant: object, field: str) -> object:
        """What a constant shares with the same constant in another environment."""
        form = self._forms[type(constant)]
        if form is Form.CODE:  # whose closure is among the constants too
            code = getattr(getattr(constant, "__func__", constant), "__code__", None)
            return code or (type(constant) if "deriving" in repr(constant) else constant)
        return form if is_opaque(constant) or form is Form.FOREIGN else self.of(constant, field)

    def _container(self, value: Any, form: Form, field: str) -> Hashable:
        kind: Any = type(value)
        if form is Form.ARRAY:
            self.size += value.nbytes // 8
            if self._record is not None:
                self._seen.setdefault(id(value if value.base is None else value.base), -1)
                self._record.append(Saved(forms.overwrite, value, None, value.copy()))
            if value.dtype.hasobject:
                return value.shape, self._items(kind, value.flat, field)
            return value.dtype, value.shape, value.tobytes()
        if form is Form.OBJECT:
            found: list[Hashable] = [kind]
            for holder, names in forms.holders_of(value):
                restore = forms.refill if type(holder) is dict else forms.assign
                fields = _fields(kind.__name__, names := tuple(names))
                found += names, *self._attributes(restore, holder, names, fields)
            return tuple(found)
        self.size += len(value)
        if form is Form.DICT and forms.is_record(value):
            fields = _fields(field, names := tuple(value))
            return kind, names, *self._attributes(forms.refill, value, names, fields)
        keys = [*value] if form is Form.DICT else None
        items = value if keys is None else value.values()
        if self._record is not None:
            self._keep(forms.refill, value, keys, [*items])
        return self._items(kind, keys or (), field), self._items(kind, items, field)

    def _items(self, kind: Any, items: Any, field: str) -> Hashable:
        keys = [item if type(item) in PLAIN else self.of(item, field) for item in items]
        return frozenset(keys) if issubclass(kind, set | frozenset) else (kind, *keys)

    def _code(self, code: Any, field: str) -> Hashable:
        """A function that each `reset` defines again is the same function."""
        if type(code) is types.MethodType:
            return self._items(tuple, (code.__func__, code.__self__), field)
        if type(code) is functools.partial:
            return self._items(tuple, (code.func, code.args, *code.keywords.items()), field)
        if type(code) is not types.FunctionType or id(code) in self._seen:
            return code
        self._seen[id(code)] = len(self._seen)
        cells = [forms.Attributes(c).get("cell_contents", ABSENT) for c in code.__closure__ or ()]
        return code.__code__, self._items(tuple, [*cells, code.__defaults__], field)

    def _keep(self, restore: Callable, container: Any, names: Any, values: list[object]) -> None:
        """Another library's object cannot be put back in place, so each branch gets a copy."""
        assert self._record is not None
        copied = (Form.FOREIGN, Form.GENERATOR)

        def copies(values: list[object]) -> list[object]:
            return [copy.deepcopy(x) if self._forms[type(x)] in copied else x for x in values]

        def restore_copies(container: Any, names: Any, values: list[object]) -> None:
            restore(container, names, copies(values))

        if any(self._forms[kind] in copied for kind in {*map(type, values)}):
            self._record.append(Saved(restore_copies, container, names, copies(values)))
        else:
            self._record.append(Saved(restore, container, names, values))


def _holder_id(slot: Slot) -> int:
    return id(slot.holder)


@functools.lru_cache(1024)
def _fields(label: str, names: tuple[str, ...]) -> list[str]:
    return [f"{label}.{name}" for name in names]


def _holds_none(value: Any) -> bool:
    """An opaque item could not say whether it `is None`."""
    if type(value) is np.ndarray:
        return value.dtype.hasobject and _holds_none(value.tolist())
    items = value.values() if issubclass(type(value), dict) else value
    is_container = issubclass(type(value), dict | list | tuple | collections.deque)
    return is_container and any(item is None or _holds_none(item) for item in items)


def frozen(obs: Any) -> Hashable:
    """An observation or a mask as a key."""
    kind = type(obs)
    if kind in PLAIN:
        return obs
    if issubclass(kind, np.ndarray):
        if obs.dtype.hasobject:
            return tuple(map(frozen, obs.flat))
        return obs.dtype, obs.shape, obs.tobytes()
    if issubclass(kind, dict):
        return tuple(obs), *map(frozen, obs.values())
    if issubclass(kind, list | tuple | collections.deque):
        return tuple(map(frozen, obs))
    if kind.__hash__ in (None, object.__hash__):
        raise Refusal(f"its observation holds a {kind.__name__}, which belongs to no space")
    return obs


def differ_in_flags(one: Any, other: Any) -> bool:
    """Whether two keys differ only in values that are kept whether or not they are needed."""
    if type(one) is type(other) is tuple and len(one) == len(other):
        return all(map(differ_in_flags, one, other))
    are_flags = all(x is None or isinstance(x, bool | enum.Enum) for x in (one, other))
    return are_flags or one == other
