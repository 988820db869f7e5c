"""Objects whose attributes Python and compiled code share, and the mark on their rules."""

import contextlib
import ctypes
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from rlsuite.errors import RlsuiteError

Function = TypeVar("Function", bound=Callable)
_Kept = TypeVar("_Kept")
NUMBERS = (bool, int, float)  # each can hold those before it
_FORMATS: dict[type, Any] = {bool: "?", int: "q", float: "d"}
_WORDS = 256
_BOUND: weakref.WeakValueDictionary[int, "Struct"] = weakref.WeakValueDictionary()
_RULE_NAMES: weakref.WeakKeyDictionary[type, list[str]] = weakref.WeakKeyDictionary()


def rule(function: Function) -> Function:
    """Let compiled code call this function or Struct method. From Python it runs as written."""
    # Not True, or a wrapper that copies the function's attributes would pass for a rule.
    function.is_rule = function  # type: ignore[attr-defined]
    return function


def is_rule(thing: object) -> bool:
    return thing is not None and getattr(thing, "is_rule", None) is thing


def is_ours(thing: Callable) -> bool:
    """Whether a class or a function is rlsuite's own."""
    if isinstance(thing, type):
        return thing.__module__.startswith("rlsuite.")
    return Path(thing.__code__.co_filename).is_relative_to(Path(__file__).parents[1])


def floats(numbers: Iterable[float]) -> tuple[float, ...]:
    """Numbers of any kinds, as floats. A rule can loop over a tuple only if it is of one type."""
    return tuple(map(float, numbers))


def call_at(address: int, struct: int) -> int:
    """For a rule: the result of a function from `address_of` on a Struct's address, or else −1."""
    raise NotImplementedError


def unbind_all() -> None:
    """Something that compiled code took for granted has changed, so every Struct looks again."""
    with contextlib.suppress(KeyError):  # the length is no guide, since it counts the dying too
        while True:
            struct = _BOUND.popitem()[1]
            while struct._bound:
                vars(struct).pop(struct._bound.pop(), None)


class ArrayKind(NamedTuple):
    dtype: str
    rank: int
    width: int | None  # if it is compiled in
    is_contiguous: bool
    is_writeable: bool


class Field(NamedTuple):
    kind: type | ArrayKind  # one of NUMBERS, an ArrayKind, Generator or Struct
    offset: int
    held: Any  # keeps alive what the words point to, and stops an array being resized in place
    cell: Any  # a view of a number's word, as its kind


def _kind_of(value: Any, widest_unrolled: int) -> type | ArrayKind | None:
    """The kind of field that holds `value`, or None if compiled code cannot use it."""
    if isinstance(value, bool | np.bool_):
        return bool
    if isinstance(value, int | np.integer):
        return int if -(2**63) <= int(value) < 2**63 else None
    if isinstance(value, float | np.floating):
        return float
    if type(value) in (np.ndarray, np.memmap) and value.ndim and value.flags.aligned:
        if value.dtype.char not in "?bBhHiIlLqQfd" or not value.dtype.isnative:
            return None
        width = value.shape[1] if value.ndim == 2 and value.shape[1] <= widest_unrolled else None
        flags = value.flags.c_contiguous, value.flags.writeable
        return ArrayKind(value.dtype.str, value.ndim, width, *flags)
    return next((kind for kind in (np.random.Generator, Struct) if isinstance(value, kind)), None)


def _words(value: Any, kind: type | ArrayKind) -> list:
    """A number's bits, or what compiled code needs to find an array, a generator or a Struct."""
    if kind in NUMBERS:
        return [int(np.float64(value).view(np.int64) if kind is float else value)]
    if kind is Struct:
        return [value._address]
    if isinstance(kind, ArrayKind):
        return [value.ctypes.data, *value.shape, *(() if kind.is_contiguous else value.strides)]
    bits = value.bit_generator.ctypes
    draws = (bits.next_uint64, bits.next_uint32, bits.next_double)
    return [bits.state_address, *(ctypes.cast(draw, ctypes.c_void_p).value for draw in draws)]


class _Number:
    """Reads a number from its Struct's memory. (`__getattr__` would slow every attribute down.)"""

    def __init__(self, name: str, default: object) -> None:
        self._name, self._default = name, default

    def __get__(self, struct: "Struct", cls: type) -> object:
        try:
            return struct._layout[self._name][3][0]
        except (AttributeError, KeyError):
            if self._default is not ...:
                return self._default
        raise AttributeError(f"{cls.__name__!r} object has no attribute {self._name!r}")


# Its base lets a subclass be abstract, or derive from a protocol.
class _StructClass(type(Protocol)):  # type: ignore[misc]
    """Notices that a class has been patched."""

    __instancecheck__ = type.__instancecheck__

    def __setattr__(cls, name: str, value: object) -> None:
        super().__setattr__(name, value)
        _RULE_NAMES.clear()
        unbind_all()

    def __delattr__(cls, name: str) -> None:
        super().__delattr__(name)
        _RULE_NAMES.clear()
        unbind_all()


class Struct(metaclass=_StructClass):
    """An object that its `@rule` methods can use from compiled code.

    Public attributes that hold numbers, numeric arrays, NumPy generators or other Structs are
    its fields. They lie in one block of memory, so a compiled call is passed a single pointer
    and its changes show in Python at once.
    """

    # A table up to this wide has its width compiled in, which unrolls loops over a row. Each
    # width then needs its own compile.
    widest_unrolled: ClassVar[int] = 0
    growing: ClassVar[tuple[str, ...]] = ()  # the arrays whose length changes

    _compiles = True
    _is_saved = True  # whether a checkpoint holds it
    _unsaved: ClassVar[tuple[str, ...]] = ()  # attributes that a checkpoint leaves out
    _fixed: frozenset[str] = frozenset()  # names that it would be misleading to assign to
    _layout: dict[str, Field]
    _bound: list[str]
    _ints: memoryview
    _address: int
    _used: int

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        self, memory = super().__new__(cls), np.zeros(_WORDS, np.int64)
        self._layout, self._bound, self._used = {}, [], 0
        self._ints, self._address = memory.data, memory.ctypes.data
        return self

    def fields(self) -> Iterator[tuple[str, Any]]:
        """Each field's name and value."""
        for name, field in self._layout.items():
            yield name, field.cell[0] if field.held is None else field.held

    def _tree(self) -> Iterator["Struct"]:
        """Itself, and every Struct within it."""
        yield self
        for field in self._layout.values():
            if field.kind is Struct:
                yield from field.held._tree()

    @classmethod
    def _rules_by_name(cls) -> dict[str, Callable]:
        """What the class now has under each name that it, or a base, made a rule."""
        if (names := _RULE_NAMES.get(cls)) is None:
            members = (member for base in cls.__mro__ for member in vars(base).items())
            names = _RULE_NAMES[cls] = sorted({name for name, each in members if is_rule(each)})
        return {name: getattr(cls, name) for name in names}

    def why_not_compiled(self) -> str | None:
        """Names a rule that has been replaced with plain Python, here or in a part."""
        for part in self._tree():
            cls, replaced = type(part), vars(part).keys() - part._bound
            for name, function in cls._rules_by_name().items():
                if name in replaced or not (is_rule(function) and part._compiles):
                    return f"{cls.__name__}.{name} is plain Python, not a @rule"
        return None

    def _bind(self, name: str, value: _Kept) -> _Kept:
        """Keep as an attribute something that holds until `unbind_all`."""
        _BOUND.update({id(part): part for part in self._tree()})
        self._bound.append(name)
        vars(self)[name] = value
        return value

    def _double(self, names: tuple[str, ...] = ()) -> None:
        for name in names or self.growing:
            array = vars(self)[name]
            setattr(self, name, np.concatenate([array, np.zeros_like(array)]))

    def _store(self, name: str, value: object) -> None:
        field, kind = self._layout.get(name), _kind_of(value, self.widest_unrolled)
        if field and field.kind in NUMBERS and kind in NUMBERS:
            kind = max(kind, field.kind, key=NUMBERS.index)
        if field and kind != field.kind:
            return self._lay_out(dict(self.fields()) | {name: value})
        member = getattr(type(self), name, ...)
        if id(self) in _BOUND and (kind is Struct or is_rule(member)):
            unbind_all()
        if kind is None or (isinstance(member, property) and member.fset):
            return object.__setattr__(self, name, value)
        words, offset = _words(value, kind), field.offset if field else self._used
        if offset + len(words) > _WORDS:
            raise TypeError(f"{type(self).__name__} has too many fields; nest some in a Struct")
        self._used = max(self._used, offset + len(words))
        for i, word in enumerate(words, offset):
            self._ints[i] = word
        if kind not in NUMBERS:
            self._layout[name], vars(self)[name] = Field(kind, offset, value, None), value
            return None
        cell = self._ints[offset : offset + 1].cast("B").cast(_FORMATS[kind])
        self._layout[name] = Field(kind, offset, None, cell)
        vars(self).pop(name, None)
        if not isinstance(vars(type(self)).get(name), _Number):
            type.__setattr__(type(self), name, _Number(name, member))

    def _lay_out(self, fields: dict[str, Any]) -> None:
        if id(self) in _BOUND:
            unbind_all()
        self._layout, self._used = {}, 0
        self.__setstate__(fields)

    if not TYPE_CHECKING:  # or the type checker would accept any attribute

        def __setattr__(self, name, value):
            if name[0] == "_":
                return object.__setattr__(self, name, value)
            if name in self._fixed:
                raise RlsuiteError(
                    f"{name} is fixed once a {type(self).__name__} is made; pass it then, as a "
                    'formula such as "0.99^episode" if it is a rate that should fall'
                )
            kind, _, held, cell = self._layout.get(name) or (None, 0, None, None)
            is_float = kind is float and isinstance(value, float)
            if is_float or (type(value) is kind in NUMBERS and abs(value) < 2**63):
                cell[0] = value
            elif held is None or held is not value:
                self._store(name, value)

    def __delattr__(self, name: str) -> None:
        if name in vars(self) or name not in self._layout:
            object.__delattr__(self, name)
        self._lay_out({key: value for key, value in self.fields() if key != name})

    def __getstate__(self) -> dict[str, Any]:
        """Copy values only: addresses and compiled methods belong to the original."""
        own = {"_layout", "_bound", "_ints", "_address", "_used", *self._bound}
        return dict(self.fields()) | {k: v for k, v in vars(self).items() if k not in own}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            (object.__setattr__ if name[0] == "_" else Struct._store)(self, name, value)


class Slot:
    """An attribute of any object. `put` assigns to it, and is faster for a Struct's array."""

    def __init__(self, owner: Any, name: str) -> None:
        self.owner, self.name = owner, name
        self._is_struct = isinstance(owner, Struct)
        self._known: dict[int, tuple[Field, bytes]] = {}

    def put(self, value: object, turn: int) -> None:
        """The words of an array are worked out once, while the same `turn` brings the same one."""
        owner, name = self.owner, self.name
        if known := self._known.get(turn):
            field, words = known
            if field.held is value and owner._layout.get(name, ())[:2] == field[:2]:
                start = 8 * field.offset
                owner._ints.cast("B")[start : start + len(words)] = words
                owner._layout[name], vars(owner)[name] = field, value
                return
        setattr(owner, name, value)
        stored = owner._layout.get(name) if self._is_struct else None
        if stored and type(stored.kind) is ArrayKind:
            end = stored.offset + len(_words(value, stored.kind))
            self._known[turn] = stored, owner._ints[stored.offset : end].tobytes()
