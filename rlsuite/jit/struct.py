"""Objects whose attributes Python and compiled code share."""

import ctypes
from collections.abc import Callable, Iterator
from types import MethodType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from rlsuite.errors import RlsuiteError

Function = TypeVar("Function", bound=Callable[..., Any])

_WORDS = 256
_NO_DEFAULT = object()
NEW_RULES: list[Callable[..., Any]] = []


def rule(function: Function) -> Function:
    """Let compiled code call this function or Struct method. From Python it runs as written."""
    function.is_rule = True  # type: ignore[attr-defined]
    NEW_RULES.append(function)
    return function


def long_rule(function: Function) -> Function:
    """A rule that is compiled once and called, where a short one is copied into each caller."""
    function.is_long = True  # type: ignore[attr-defined]
    return rule(function)


def _is_rule(function: Any) -> bool:
    return getattr(function, "is_rule", False) is True


class Field(NamedTuple):
    kind: str  # "bool", "int", "float", "array", "generator" or "struct"
    detail: Any  # an array's (dtype, rank, fixed width), or a nested Struct's (class, layout)
    offset: int


def _describe(value: Any, widest_unrolled: int) -> tuple[str, Any] | None:
    """The kind of field that holds `value`, or None if compiled code cannot use it."""
    if isinstance(value, bool | np.bool_):
        return "bool", None
    if isinstance(value, int | np.integer):
        return "int", None
    if isinstance(value, float | np.floating):
        return "float", None
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim:
        is_narrow = value.ndim == 2 and 0 < value.shape[1] <= widest_unrolled
        return "array", (value.dtype.name, value.ndim, value.shape[1] if is_narrow else None)
    if isinstance(value, np.random.Generator):
        return "generator", None
    if isinstance(value, Struct):
        return "struct", (type(value), dict(value._layout))
    return None


def _words(value: Any) -> list[Any]:
    """What compiled code needs to find an array, a generator or a Struct."""
    if isinstance(value, np.ndarray):
        return [value.ctypes.data, *value.shape]
    if isinstance(value, Struct):
        return [value._address]
    bits = value.bit_generator.ctypes
    draws = (bits.next_uint64, bits.next_uint32, bits.next_double)
    return [bits.state_address, *(ctypes.cast(draw, ctypes.c_void_p).value for draw in draws)]


class _Number:
    """Reads a number from its Struct's memory. (`__getattr__` would slow every attribute down.)"""

    def __init__(self, name: str, default: Any) -> None:
        self._name, self._default = name, default

    def __get__(self, struct: "Struct | None", cls: type) -> Any:
        field = None if struct is None else struct._layout.get(self._name)
        if struct is None or field is None:
            if self._default is _NO_DEFAULT:
                raise AttributeError(f"{cls.__name__!r} object has no attribute {self._name!r}")
            return self._default
        if field.kind == "float":
            return struct._memory.view(np.float64).item(field.offset)
        word = struct._memory.item(field.offset)
        return bool(word) if field.kind == "bool" else word


class Struct:
    """An object that its `@rule` methods can use from compiled code.

    Public attributes that hold numbers, numeric arrays, NumPy generators or other Structs are
    its fields. They lie in one block of memory, so a compiled call is passed a single pointer
    and its changes show in Python at once. A field keeps the type of its first value, so start
    one that will hold fractions at 0.0, not 0.
    """

    # A table up to this wide has its width compiled in, which unrolls loops over a row. Each
    # width then needs its own compile.
    widest_unrolled: ClassVar[int] = 0

    _fixed: frozenset[str] = frozenset()  # names that it would be misleading to assign to
    _layout: dict[str, Field]
    _memory: np.ndarray
    _address: int
    _used: int

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        self = super().__new__(cls)
        memory = np.zeros(_WORDS, np.int64)
        vars(self).update(_layout={}, _memory=memory, _address=memory.ctypes.data, _used=0)
        return self

    def fields(self) -> Iterator[tuple[str, Any]]:
        """Each field's name and value."""
        return ((name, getattr(self, name)) for name in self._layout)

    def why_not_compiled(self) -> str | None:
        """Names a rule that a subclass has replaced with plain Python, here or in a part."""
        cls = type(self)
        for name in (n for base in cls.__mro__ for n, f in vars(base).items() if _is_rule(f)):
            if name in vars(self) or not _is_rule(getattr(cls, name)):
                return f"{cls.__name__}.{name} is plain Python, not a @rule"
        parts = (value for _, value in self.fields() if isinstance(value, Struct))
        return next(filter(None, (part.why_not_compiled() for part in parts)), None)

    def _store(self, name: str, value: Any) -> None:
        if name in self._fixed:
            raise RlsuiteError(
                f"{name} is fixed once a {type(self).__name__} is made; pass it then, as a formula "
                'such as "0.99^episode" if it is a rate that should fall'
            )
        found = _describe(value, self.widest_unrolled)
        field = self._layout.get(name)
        if field is None and found is None:
            return object.__setattr__(self, name, value)
        if field and found != field[:2] and (field.kind, found) != ("float", ("int", None)):
            raise TypeError(f"{type(self).__name__}.{name} must keep the type it was created with")
        kind, detail = field[:2] if field else found  # type: ignore[misc]
        vars(self).pop(name, None)
        if kind == "float":
            words = [int(np.float64(value).view(np.int64))]
        elif kind in ("bool", "int"):
            words = [int(value)]
        else:
            value = np.ascontiguousarray(value) if kind == "array" else value
            vars(self)[name] = value  # keeps alive what the words point to
            words = _words(value)
        if field is None:
            if self._used + len(words) > _WORDS:
                raise TypeError(f"{type(self).__name__} has too many fields; nest some in a Struct")
            field = self._layout[name] = Field(kind, detail, self._used)
            self._used += len(words)
            if name not in vars(self) and not isinstance(vars(type(self)).get(name), _Number):
                setattr(type(self), name, _Number(name, getattr(type(self), name, _NO_DEFAULT)))
        self._memory[field.offset : field.offset + len(words)] = words

    if not TYPE_CHECKING:  # or the type checker would accept any attribute

        def __setattr__(self, name, value):
            if name.startswith("_"):
                object.__setattr__(self, name, value)
            else:
                self._store(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """Copy values only: addresses and compiled methods belong to the original."""
        own = {"_layout", "_memory", "_address", "_used"}
        rest = {
            name: value
            for name, value in vars(self).items()
            if name not in own and not (isinstance(value, MethodType) and value.__self__ is self)
        }
        return dict(self.fields()) | rest

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)
