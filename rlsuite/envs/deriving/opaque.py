"""Finds out which attributes matter, by hiding their values until one is needed.

An attribute that changes holds an `Opaque`, which absorbs arithmetic and appending. A test of one
is answered both ways. Any other use needs its value, so it joins the state and the search begins
again. What is still opaque when the search ends has affected nothing.
"""

import builtins
import collections
import contextlib
import dataclasses
import dis
import enum
import functools
import itertools
import operator
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from types import CodeType, FrameType
from typing import Any, ClassVar, NoReturn

import numpy as np

from rlsuite.models.functions.branches import Refusal

Fields = frozenset[str]  # each like "Courier.steps"
_MOST_TESTS = 4  # in one step; each doubles the work
_NUMBERS = frozenset((bool, int, float, np.int32, np.int64, np.float32, np.float64))
_DATA = (int, float, str, list, set, collections.Counter, collections.deque, np.ndarray)
_METHODS = frozenset(name for kind in _DATA for name in dir(kind))
_TAKING = frozenset(("pop", "popleft", "popitem", "remove", "index", "setdefault"))
_WRITING = frozenset(("copyto", "put", "place", "putmask", "fill_diagonal", "put_along_axis"))
# Python makes these methods give real values. So the environment's own code is given a shadow in
# place of each function that calls them.
_CONVERSIONS = {
    "__int__": ["int"],
    "__float__": ["float"],
    "__len__": ["len", "list", "tuple", "sorted"],
    "__iter__": ["sum", "list", "tuple", "set", "dict", "sorted"],
}


class Restart(BaseException):
    """More has been learned of what the state is."""


@dataclasses.dataclass(frozen=True, eq=False)
class Term:
    """What an opaque value was made from: with `steps`, one attribute and plain numbers."""

    fields: Any  # `Fields`
    steps: tuple[tuple[Callable[..., Any], tuple[object, ...]], ...] | None

    def value(self, known: dict[str, Any]) -> Any:
        """None, unless it follows from the `known` attributes."""
        if self.steps is None or not self.fields <= known.keys():
            return None
        x = known[min(self.fields)]
        for operation, others in self.steps:
            x = operation(x, *others)
        return x


def _unknown(value: object) -> None:
    return None


class Relevance:
    """What has been learned of an environment's attributes. It outlives each restart."""

    def __init__(self, ignored: Iterable[str]) -> None:
        self.ignored = frozenset(name.rpartition(".")[2] for name in ignored)
        self.varying: set[str] = set()
        self.needed: set[str] = set()
        self.clocks: set[str] = set()  # which only decide when an episode is truncated
        self.converted: set[tuple[str, str]] = set()  # a built-in function, and a field given it
        self.identifiable: set[str] = set()  # with items that are shared, or that `is` tells apart
        self.tests_identity = False  # whether the code may ask if a comparison `is True`
        self.examples: dict[str, object] = {}  # a real value of each attribute
        self.uncopyable: dict[str, type] = {}
        self.used: set[str] = set()  # of those
        self.is_stale = False  # whether the search must begin again, whatever was caught
        self.assumed: tuple[bool, ...] = ()  # the answers to a step's tests, and then False
        self.tested: list[tuple[Term, bool]] = []
        self._written: set[str] = set()  # as text
        self._writing = Term(self._written, ((_unknown, ()),))
        self._opaques: dict[tuple[Fields, bool], Opaque] = {}

    def copy(self) -> "Relevance":
        twin = Relevance(self.ignored)
        twin.varying, twin.needed, twin.clocks = {*self.varying}, {*self.needed}, {*self.clocks}
        twin.converted, twin.identifiable = {*self.converted}, {*self.identifiable}
        return twin

    def learn(self, known: set[Any], fields: Iterable[object]) -> None:
        if not known.issuperset(fields := set(fields)):
            known |= fields
            self.is_stale = True
            raise Restart

    def need(self, fields: Iterable[str]) -> NoReturn:
        for field in sorted(self.uncopyable.keys() & (fields := set(fields))):
            kind = self.uncopyable[field].__name__
            raise Refusal(f"it depends on {field}, a {kind}, which cannot be copied")
        self.learn(self.needed, fields)
        raise Refusal(f"it keeps {min(fields)} somewhere that cannot be put back")

    def need_any_in(self, text: str) -> None:
        """An opaque value is written as its class's name, as in Python's own errors."""
        for number in re.findall(r"Opaque(\d+)", text):
            self.need([*self._opaques][int(number)][0])

    def opaque(self, fields: Fields, is_whole: bool = True) -> "Opaque":
        """An attribute itself if it `is_whole`, and otherwise anything made from some."""
        if (found := self._opaques.get((fields, is_whole))) is None:
            name, members = f"Opaque{len(self._opaques)}", {"__slots__": (), "_relevance": self}
            found = type(name, (Opaque,), members)(Term(fields, () if is_whole else None))
            self._opaques[fields, is_whole] = found
        return found

    def text_of(self, opaque: "Opaque", form: str) -> str:
        """Its class's name, or an example. Which of them is one more test, for all of a step's."""
        with contextlib.suppress(ArithmeticError, TypeError, ValueError):  # of this example's
            if (example := opaque._term.value(self.examples)) is not None:
                self._written |= opaque._term.fields
                if self.answer(self._writing):
                    return format(example, form)
        return type(opaque).__name__

    def answer(self, term: Term) -> bool:
        for earlier, answer in self.tested if term.steps is not None else ():
            if earlier is term:
                return answer
        if (place := len(self.tested)) == _MOST_TESTS:
            self.need(term.fields)
        self.tested.append((term, answer := place < len(self.assumed) and self.assumed[place]))
        return answer


def is_opaque(value: object) -> bool:
    """`isinstance` would count as a use."""
    return issubclass(type(value), Opaque)


class Opaque:
    __slots__ = ("_made", "_term")
    _relevance: ClassVar[Relevance]
    _term: Term
    _made: dict[object, "Opaque"]

    def __init__(self, term: Term) -> None:
        object.__setattr__(self, "_term", term)
        object.__setattr__(self, "_made", {})

    def _need(self, *given: object, **named: object) -> NoReturn:
        self._relevance.need(self._term.fields)

    def _absorb(self, *given: Any, **named: object) -> "Opaque":
        found = self._made.get(None)
        if found is None:
            found = self._made[None] = self._relevance.opaque(self._term.fields, is_whole=False)
        for each in given:
            if issubclass(type(each), Opaque):
                found = self._relevance.opaque(found._term.fields | each._term.fields, False)
        return found

    def _store(self, *given: object, **named: object) -> "Opaque":
        if given and is_singleton(given[-1]):
            self._relevance.learn(self._relevance.identifiable, self._term.fields)
        return self._absorb(*given)

    def _take(self, *given: object) -> "Opaque":
        """An item, which `is` may test. A real container could also raise, for `except` to see."""
        has_default = len(given) > 1 and is_singleton(given[1])
        fields, caller = self._term.fields, sys._getframe(1)
        if has_default or not fields.isdisjoint(self._relevance.identifiable) or _is_tried(caller):
            self._need()
        return self._absorb(*given)

    def __bool__(self) -> bool:
        return self._relevance.answer(self._term)

    def __getattr__(self, name: str) -> Any:
        if name[:2] == "__":
            raise AttributeError(name)
        if not (things := self._relevance.uncopyable).keys().isdisjoint(self._term.fields):
            self._relevance.used |= things.keys() & self._term.fields
        elif name not in _METHODS:  # it may be a helper's, which could change anything
            self._need()
        elif name == "get":
            return lambda key, other=None: self._need() if is_singleton(other) else self._take(key)
        elif name in _TAKING:
            return self._take
        return self._absorb()

    def __setattr__(self, name: str, value: object) -> None:
        self.__getattr__(name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: object, **named: Any) -> Any:
        if method == "at" or not all(map(is_opaque, named.get("out", ()))):
            self._need()
        return self._absorb(*given)

    def __array_function__(self, function: Any, types: object, given: tuple, named: dict) -> Any:
        if "out" in named or function.__name__ in _WRITING:
            self._need()
        return self._absorb(*given)

    def __format__(self, form: str = "") -> str:
        return self._relevance.text_of(self, form)

    __repr__ = __format__
    __getitem__ = __delitem__ = _take
    __call__ = __setitem__ = append = _store
    __contains__ = __enter__ = __copy__ = __deepcopy__ = _absorb
    __index__ = __next__ = __hash__ = __array__ = _need
    __class__ = property(_need)

    def __exit__(self, *error: object) -> None:
        pass


Sequence.register(Opaque)  # so that `match` asks for its length


def is_singleton(value: object) -> bool:
    return value is None or type(value) is bool or issubclass(type(value), enum.Enum)


def _is_tried(frame: FrameType | None) -> bool:
    """Whether the environment's code would catch an exception that is raised here."""
    while frame and not frame.f_globals.get("__name__", "").endswith("deriving.stepping"):
        if any(frame.f_lasti in span for span in _tried_spans(frame.f_code)):
            return True
        frame = frame.f_back
    return False


@functools.lru_cache(256)
def _tried_spans(code: CodeType) -> list[range]:
    """Each handler for `except` or `finally` begins so. That of `with` then goes on otherwise."""
    bytecode: Any = dis.Bytecode(code)
    starts = {
        first.offset
        for first, second in itertools.pairwise(bytecode)
        if first.opname == "PUSH_EXC_INFO" and second.opname != "WITH_EXCEPT_START"
    }
    return [
        range(each.start, each.end) for each in bytecode.exception_entries if each.target in starts
    ]


def _method(operation: Callable[..., Any]) -> Callable[..., Opaque]:
    """An operation with numbers is remembered, in case the result is a clock's."""

    def apply(self: Opaque, *others: object) -> Opaque:
        if (others and type(others[0]) not in _NUMBERS) or self._term.steps is None:
            return self._absorb(*others)
        if (made := self._made.get(step := (operation, others))) is None:
            made = self._made[step] = type(self)(Term(self._term.fields, (*self._term.steps, step)))
        return made

    return apply


def _add_operators() -> None:
    def converting(*names: str) -> Callable[[Opaque], NoReturn]:
        def convert(self: Opaque) -> NoReturn:
            self._relevance.learn(
                self._relevance.converted, itertools.product(names, self._term.fields)
            )
            self._need()

        return convert

    def comparing(compare: Callable[..., Opaque]) -> Callable[..., object]:
        def method(self: Opaque, other: object) -> object:
            found = compare(self, other)
            return bool(found) if self._relevance.tests_identity else found

        return method

    def reflected(operation: Callable[..., Any]) -> Callable[..., Any]:
        return lambda one, other: operation(other, one)

    for name in "add sub mul truediv floordiv mod pow and or xor".split():  # noqa: SIM905
        setattr(Opaque, f"__{name}__", _method(operation := vars(operator)[f"__{name}__"]))
        setattr(Opaque, f"__r{name}__", _method(reflected(operation)))
    for name in "neg", "pos", "abs", "invert":
        setattr(Opaque, f"__{name}__", _method(vars(operator)[name]))
    for name in "lt", "le", "gt", "ge", "eq", "ne":
        setattr(Opaque, f"__{name}__", comparing(_method(vars(operator)[name])))
    Opaque.__round__ = _method(round)  # type: ignore[attr-defined]
    for name, functions in _CONVERSIONS.items():
        setattr(Opaque, name, converting(*functions))


_add_operators()


def shadow(real: Any, call: Callable[..., Any]) -> Any:
    """Passes for the function or class `real`, but calling it calls `call`."""
    if not isinstance(real, type):
        return call

    class Shadow(type):
        def __call__(cls, *given: object, **named: object) -> object:
            return call(*given, **named) if cls is made else super().__call__(*given, **named)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real) if cls is made else super().__instancecheck__(value)

    made = Shadow(real.__name__, (real,), {"dtype": np.dtype(real), "__module__": __name__})
    return made


def _passing(real: Callable[..., Any]) -> Callable[..., Any]:
    convert = _method(real)

    def call(*given: Any, **named: object) -> object:
        if not (given and issubclass(type(given[0]), Opaque)):
            return real(*given, **named)
        return convert(given[0]) if real in (int, float) else given[0]._absorb(*given)

    return shadow(real, call)


SHADOWS = {name: _passing(vars(builtins)[name]) for each in _CONVERSIONS.values() for name in each}
SHADOWS["type"] = lambda *given: given[0]._need() if is_opaque(given[0]) else type(*given)
