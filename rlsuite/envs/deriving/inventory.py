"""All that an environment's code can reach, and a watch on the part that is taken to be constant.

That is its attributes and its wrappers', and the globals, class attributes and closures that their
methods name.
"""

import collections
import dis
import functools
import itertools
import types
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium as gym

from rlsuite.envs.adapter import Adapter
from rlsuite.envs.deriving import forms
from rlsuite.envs.deriving.forms import ABSENT, PLAIN, Attributes, Form, Forms, Record
from rlsuite.envs.deriving.watch import Watch
from rlsuite.envs.description import BYSTANDERS, IGNORED
from rlsuite.models.functions.branches import Refusal

MAX_VALUES = 5_000_000  # where 64 bytes of an array count as one
_ALWAYS_WATCHED = 200
# Notes that no step reads.
_BOOKKEEPING = ("spec", "_cached_spec", "_saved_kwargs", "_np_random_seed", "_abc_impl", IGNORED)


class Place(NamedTuple):
    """Where a value is held. One that varies is a slot of the state."""

    holder: Any
    name: Any
    field: str


class Inventory:
    """It does not look into the attributes that are `varying`, which are its `slots`."""

    def __init__(self, env: gym.Env, kinds: Forms, varying: Collection[str] = ()) -> None:
        self._forms, self._varying = kinds, varying
        self.slots: list[Place] = []
        self.numbers: dict[int, int] = {}  # of the constant containers and objects, by their ids
        self.record: Record = []
        self.replaceable: list[tuple[Place, object]] = []  # generators, code and foreign objects
        self.seeded: list[dict[str, object]] = []  # attributes among which `_np_random` belongs
        self.namespaces: dict[int, tuple[dict[str, object], set[str]]] = {}  # and the names used
        self.compared: set[str] = set()  # globals that may be in `type(x) is int`, not being called
        self.tests_identity = False  # whether the code uses `is`, other than to branch on None
        self.shapes: list[object] = []  # what else tells its constants from another's
        self.watches: dict[str, Watch] = collections.defaultdict(Watch)
        self._known: list[tuple[Any, str, frozenset[str]]] = []  # to notice new attributes by
        self._code: set[object] = set()
        self._waiting: collections.deque[tuple[Place, object]] = collections.deque()
        self.size = 0
        self._visit(Place(None, None, "env"), env)
        while self._waiting:
            self._visit(*self._waiting.popleft())
            if self.size > MAX_VALUES:
                raise Refusal(f"it holds over {MAX_VALUES:,} values, which is the limit")

    def start_watching(self) -> None:
        """The smallest values are looked at after every step, and the rest now and then."""
        watches = [each.start() for each in self.watches.values()]
        small = [each for each in watches if each.size < _ALWAYS_WATCHED and not each.is_inert]
        small.sort(key=lambda each: each.size)
        totals = itertools.accumulate(each.size for each in small)
        self.nearest = Watch(small[: sum(total < _ALWAYS_WATCHED for total in totals)]).start()

    def changed(self) -> list[str]:
        found = [field for field, watch in self.watches.items() if watch.has_changed()]
        for holder, label, known in self._known:
            found += [f"{label}.{name}" for name in holder.keys() - known]
        return found

    def _visit(self, slot: Place, value: Any) -> None:
        form, field = self._forms[type(value)], slot.field
        if form in (Form.GENERATOR, Form.FOREIGN, Form.CODE):
            self.replaceable.append((slot, value))
        if form == Form.CODE:
            self._read_code(value, field)
        elif form == Form.TUPLE:
            self._queue(None, value, field)
        elif form == Form.FOREIGN:
            self._watch(field, len(forms.pickled(value) or "") // 8).dumps.append(
                functools.partial(forms.pickled, value)
            )
        elif form >= Form.LIST and id(value) not in self.numbers:
            self.numbers[id(value)] = len(self.numbers)
            self._open(value, form, field)

    def _open(self, value: Any, form: int, field: str) -> None:
        is_inert = self.watches[field].is_inert and bool(self.watches[field].getters)
        if form == Form.OBJECT:
            self._read_code(type(value), field)
            if isinstance(value, gym.Space) or getattr(value, "unwrapped", None) is value:
                self.seeded.append(vars(value))
            if type(value) in BYSTANDERS:
                return self._hold(vars(value), ["env"], "Wrapper")
            for holder, names in forms.holders_of(value):
                self._hold_all(holder, names, type(value).__name__, isinstance(value, _INERT))
        elif form == Form.DICT and forms.is_record(value):
            self._watch(field, len(value), is_inert).views.append(value)
            self.record += forms.refilling(value, dict(value))
            self._hold(value, [*value], field, is_inert)
        elif form == Form.ARRAY:
            self.shapes.append((value.dtype, value.shape))
            self._watch(field, value.nbytes // 64, is_inert).dumps.append(value.tobytes)
            if self.size <= MAX_VALUES:
                self.record += forms.overwriting(value)
            self._queue(None, value.flat if value.dtype.hasobject else (), field)
        else:
            self.shapes.append((type(value), isinstance(value, collections.deque) and value.maxlen))
            keys = [*value] if form == Form.DICT else None
            items = value if keys is None else value.values()
            self._watch(field, len(value), is_inert).views += (
                [items] if keys is None else [value, items]
            )
            self.record += forms.refilling(value, [*value] if keys is None else dict(value))
            self._queue(None if form == Form.SET else value, items, field, keys)
            self._queue(None, keys or (), field)

    def _queue(self, holder: Any, items: Iterable, field: str, names: Any = None) -> None:
        for name, item in zip(names or itertools.count(), items, strict=False):
            if not PLAIN.issuperset(map(type, item) if type(item) is tuple else [type(item)]):
                self._waiting.append((Place(holder, name, field), item))

    def _watch(self, field: str, size: int, is_inert: bool = False) -> Watch:
        watch = self.watches[field]
        watch.size, self.size = watch.size + size + 1, self.size + size + 1
        watch.is_inert &= is_inert
        return watch

    def _hold_all(
        self, holder: Any, names: Sequence[str], label: str, is_inert: bool = False
    ) -> None:
        """With those that it does not have yet, but is known to get."""
        later = (field.rpartition(".") for field in self._varying)
        every = sorted({*names, *(name for owner, _, name in later if owner == label)})
        if isinstance(holder, dict):
            self.record += forms.refilling(holder, dict(holder))
            self._known.append((holder, label, frozenset([*every, *_BOOKKEEPING])))
        elif label.endswith(" class"):
            self.record.append((holder.keep_only, holder.keys()))
            self._known.append((holder, label, frozenset([*every, *holder.keys()])))
        self._hold(holder, every, label, is_inert)

    def _hold(self, holder: Any, names: Sequence[str], label: str, is_inert: bool = False) -> None:
        names = [name for name in names if name not in _BOOKKEEPING]
        values = {name: holder.get(name, ABSENT) for name in names}
        self.record += forms.assigning(holder, values)
        for name, value in values.items():
            slot = Place(holder, name, label if name == "cell_contents" else f"{label}.{name}")
            if slot.field in self._varying:
                self.slots.append(slot)
                continue
            is_code = value is ABSENT or issubclass(type(value), _NOT_DATA)
            watch = self._watch(slot.field, 0, is_inert or is_code)
            watch.getters.append(functools.partial(holder.get, name, ABSENT))
            self._waiting.append((slot, value))

    def _read_code(self, code: Any, field: str) -> None:
        """Follows a class or a function to the values that it can reach by itself."""
        if isinstance(code, types.MethodType | types.BuiltinMethodType):
            is_replaced = self._forms[type(code.__self__)] in (Form.GENERATOR, Form.FOREIGN)
            parts = code.__self__, code.__func__ if isinstance(code, types.MethodType) else None
            self._queue(None, parts[is_replaced:], field)
        elif isinstance(code, functools.partial):
            self._queue(None, (code.func, code.args, *code.keywords.values()), field)
        elif isinstance(code, property):
            self._queue(None, (code.fget, code.fset), field)
        elif isinstance(code, type):
            for cls in code.__mro__:
                if self._is_new(cls, cls.__module__):
                    self._read_class(cls)
        elif isinstance(code, types.FunctionType):
            module, is_new = str(code.__globals__.get("__name__")), code not in self._code
            if self._is_new(code, module):
                self._read_function(code)
            if is_new and (self._forms.is_own(module) or module.startswith("gymnasium.")):
                self._read_closure(code)
            self._queue(None, [vars(code).get("__wrapped__")], field)
        else:  # such as a static or a cached method
            self._queue(None, [getattr(code, "__wrapped__", None)], field)

    def _is_new(self, code: object, module: str | None) -> bool:
        is_new = code not in self._code and self._forms.is_own(module)
        self._code.add(code)
        return is_new

    def _read_class(self, cls: type) -> None:
        names = [name for name in vars(cls) if name[:2] != "__" or callable(vars(cls)[name])]
        is_enum = self._forms[cls] == Form.SINGLETON
        if is_enum:
            names = [name for name in names if self._forms[type(vars(cls)[name])] == Form.CODE]
        self._hold_all(Attributes(cls), names, f"{cls.__name__} class")

    def _read_function(self, function: types.FunctionType) -> None:
        every = [*_codes_in(function.__code__)]
        self.tests_identity |= any(dis.opmap["IS_OP"] in each.co_code[::2] for each in every)
        names = sorted({name for each in every for name in each.co_names})
        for each in (each for each in every if "type" in each.co_names):
            loads = (i for i in dis.get_instructions(each) if i.opname == "LOAD_GLOBAL")
            self.compared |= {load.argval for load in loads if "NULL" not in load.argrepr}
        self._read_module(function.__globals__, names)

    def _read_closure(self, function: types.FunctionType) -> None:
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if id(cell) not in self._code:
                self._code.add(id(cell))
                self._hold(Attributes(cell), ["cell_contents"], f"{code.co_name}.{name}")
        if defaults := [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]:
            self._watch(field := f"{code.co_name}'s defaults", 0, True).views.append(defaults)
            self._queue(None, defaults, field)
        if attributes := vars(function).keys() - {"__wrapped__"}:
            self._hold(vars(function), sorted(attributes), code.co_name)

    def _read_module(self, namespace: dict[str, Any], names: list[str], depth: int = 0) -> None:
        _, read = self.namespaces.setdefault(id(namespace), (namespace, set()))
        new = [name for name in names if name not in read and name[:2] != "__"]
        read.update(new)
        self._hold(namespace, new, "global")
        for value in map(namespace.get, names if depth < 3 else ()):
            if type(value) is types.ModuleType and self._forms.is_own(value.__name__):
                self._read_module(vars(value), names, depth + 1)


_INERT = (gym.Space, Adapter)  # which hardly ever change
_NOT_DATA = (types.FunctionType, types.ModuleType, type, property, staticmethod, gym.Env, *_INERT)


def _codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _codes_in(inner)
