"""A state as a record, from which the environment can be put back in it."""

import collections
from collections.abc import Callable
from typing import Any

import numpy as np

from rlsuite.envs.deriving import forms
from rlsuite.envs.deriving.forms import ABSENT, PLAIN, Form, Record
from rlsuite.envs.deriving.opaque import is_opaque, is_singleton
from rlsuite.envs.deriving.states import IGNORED, NEEDED, Plan, StateReader
from rlsuite.snapshots import snapshot


class StateRecorder:
    """Goes over what the `reader` does. Where that leaves an attribute out, it is made opaque."""

    def __init__(self, reader: StateReader, copy: Callable[[Any], Any]) -> None:
        self._copy = copy
        self._reader, self._forms, self._relevance = reader, reader.forms, reader.relevance
        self.size = 0  # of all its records, in words
        self.fields: set[str] = set()  # that they hold

    def record(self) -> Record:
        self._record: Record = []
        self._seen: set[int] = set()
        self._bases: set[int] = set()  # of the arrays that are views
        self._hidden: list[tuple[str, Any]] = []
        for holder, plan in self._reader.holders:
            self._attributes(forms.assigning, holder, plan)
        for field, value in self._hidden:
            if field not in self._relevance.examples:
                self._relevance.examples[field] = snapshot(value)
            if self._is_shared(value):
                self._relevance.need([field])
            if self._has_identifiable_items(value):
                self._relevance.learn(self._relevance.identifiable, [field])
        return self._record

    def _is_shared(self, value: object) -> bool:
        """Whether a change to it would show elsewhere."""
        owners = id(value), id(value.base if type(value) is np.ndarray else value)
        known = self._seen, self._bases, self._reader.constants
        return any(each in places for each in owners for places in known)

    def _has_identifiable_items(self, value: Any) -> bool:
        if type(value) is np.ndarray:
            value = value.tolist() if value.dtype.hasobject else ()
        if not issubclass(type(value), dict | list | tuple | collections.deque):
            return False
        items = value.values() if isinstance(value, dict) else value
        return any(
            is_singleton(item) or self._is_shared(item) or self._has_identifiable_items(item)
            for item in items
        )

    def _attributes(self, saving: Callable[..., Record], holder: Any, plan: Plan) -> None:
        values = {}
        for name, field, role in plan:
            self.fields.add(field)
            value = holder.get(name, ABSENT)
            if role not in (NEEDED, IGNORED) and self._reader.can_hide(value, field):
                if not is_opaque(value):
                    self._hidden.append((field, value))
                value = self._relevance.opaque(frozenset([field]))
            elif type(value) not in PLAIN:
                self._visit(value, field)
            values[name] = value
        self._keep(saving, holder, values)

    def _visit(self, value: Any, field: str) -> None:
        form, place = self._forms[type(value)], id(value)
        if form < Form.TUPLE or place in self._seen or place in self._reader.constants:
            return
        if form != Form.TUPLE:
            self._seen.add(place)
        if form == Form.OBJECT:
            for holder, names in forms.holders_of(value):
                saving = forms.refilling if type(holder) is dict else forms.assigning
                self._attributes(saving, holder, self._reader.plan(type(value).__name__, names))
            return
        if form == Form.DICT and forms.is_record(value):
            return self._attributes(forms.refilling, value, self._reader.plan(field, tuple(value)))
        items = [*value, *value.values()] if form == Form.DICT else value
        if form == Form.ARRAY:
            self._bases.add(id(value if value.base is None else value.base))
            self._record += forms.overwriting(value)
            self.size += value.nbytes // 8
            items = value.flat if value.dtype.hasobject else ()
        elif form != Form.TUPLE:
            self._keep(forms.refilling, value, dict(value) if form == Form.DICT else [*value])
        for item in items:
            if type(item) not in PLAIN:
                self._visit(item, field)

    def _keep(self, saving: Callable[..., Record], container: object, contents: Any) -> None:
        """Another library's object cannot be put back in place, so each branch gets a copy."""
        self.size += len(contents)
        kinds = map(type, contents.values() if type(contents) is dict else contents)
        if Form.FOREIGN not in map(self._forms.__getitem__, kinds):
            self._record += saving(container, contents)
        else:
            kept = self._copies(contents)
            self._record.append((lambda x: forms.restore(saving(container, self._copies(x))), kept))

    def _copies(self, contents: Any) -> Any:
        if type(contents) is dict:
            return dict(zip(contents, self._copies([*contents.values()]), strict=True))
        return [self._copy(x) if self._forms[type(x)] == Form.FOREIGN else x for x in contents]
