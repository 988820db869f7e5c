"""The states of a large model as columns of numbers, which still reads as a tuple of them."""

from __future__ import annotations

import dataclasses
import enum
import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rlsuite.arrays import Floats, Ints

MOST_UNPACKED = 100_000  # states
_NUMBERS = (bool, int, float)  # each can hold those before it
_MOST_SYMBOLS, _BLOCK = 250, 2**14


@dataclasses.dataclass(frozen=True)
class Form:
    """What some values have in common, by which each is written as a row of numbers.

    A tuple has `parts`. Anything else takes one column: a number of its `kind`, or a place among
    the `symbols`, which are text or the members of an enum.
    """

    kind: type
    parts: tuple[Form, ...] = ()
    symbols: tuple[Any, ...] = ()

    @classmethod
    def of(cls, values: Sequence[Any]) -> Form | None:
        """None if they have no one form. Their rows are in order wherever the values have one."""
        kinds = {*map(type, values)}
        if kinds <= {*_NUMBERS}:
            fits = all(abs(value) < 2**53 for value in values)
            return cls(max(kinds, key=_NUMBERS.index)) if fits else None
        kind, *others = kinds
        if others:
            return None
        if kind is str or issubclass(kind, enum.Enum):
            symbols = sorted({*values} if kind is str else {*kind}, key=_rank)  # type: ignore[misc]
            return cls(kind, symbols=tuple(symbols)) if len(symbols) <= _MOST_SYMBOLS else None
        if not (kind is tuple or hasattr(kind, "_make")) or len({*map(len, values)}) > 1:
            return None
        parts: list[Any] = [*map(cls.of, zip(*values, strict=True))]
        return cls(kind, tuple(parts)) if parts and all(parts) else None

    @cached_property
    def leaves(self) -> tuple[Form, ...]:
        """The form of each column."""
        return tuple(leaf for part in self.parts for leaf in part.leaves) or (self,)

    def row(self, value: Any) -> list[float]:
        """Raises ValueError for a value of another form."""
        if self.symbols:
            return [self.symbols.index(value)]
        if self.parts and isinstance(value, tuple):
            return [x for part, item in zip(self.parts, value, strict=True) for x in part.row(item)]
        is_number = isinstance(value, (*_NUMBERS, np.bool_, np.integer, np.floating))
        if self.parts or not (is_number and abs(value) < 2**53 and self.kind(value) == value):
            raise ValueError(f"{value!r:.60} is unlike the others")
        return [float(value)]

    def values(self, columns: Iterator[np.ndarray]) -> Iterable[Any]:
        """The inverse of `row`, for many at once."""
        if self.parts:
            rows = zip(*[part.values(columns) for part in self.parts], strict=True)
            return rows if self.kind is tuple else (tuple.__new__(self.kind, row) for row in rows)
        numbers = next(columns).astype(int if self.symbols else self.kind).tolist()
        return map(self.symbols.__getitem__, numbers) if self.symbols else numbers


def _rank(symbol: Any) -> Any:
    return symbol if isinstance(symbol, str | int | float) else list(symbol.__class__).index(symbol)


class Packed(Sequence):
    """Values of one form, whose rows are in order. Each column has the narrowest exact type."""

    def __init__(self, form: Form, columns: Iterable[np.ndarray]) -> None:
        self.form = form
        self.columns = [
            column if leaf.kind is float else column.astype(_narrowest(column))
            for leaf, column in zip(form.leaves, columns, strict=True)
        ]

    @classmethod
    def distinct(cls, form: Form, rows: Floats) -> tuple[Packed, Ints]:
        """The values of some rows, each once and in order, and the place that each row has."""
        columns, places = cls(form, rows.T).columns, np.empty(len(rows), np.int32)
        order = np.lexsort(columns[::-1])
        columns = [column[order] for column in columns]
        is_new = np.r_[True, np.any([column[1:] != column[:-1] for column in columns], axis=0)]
        places[order] = is_new.cumsum() - 1
        return cls(form, (column[is_new] for column in columns)), places

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, i: Any) -> Any:
        """A slice or an array of places gives a tuple of values."""
        values = tuple(self.form.values(np.atleast_1d(column[i]) for column in self.columns))
        return values if isinstance(i, slice) or np.ndim(i) else values[0]

    def __iter__(self) -> Iterator[Any]:
        blocks = (self[at : at + _BLOCK] for at in range(0, len(self), _BLOCK))
        return itertools.chain.from_iterable(blocks)

    def variables(self) -> list[Any]:
        """A column for each part: an array if it holds numbers, or else a list."""
        columns = iter(self.columns)
        return [
            next(columns).astype(part.kind) if part.kind in _NUMBERS else [*part.values(columns)]
            for part in self.form.parts or [self.form]
        ]

    def get(self, value: object, default: Any = None) -> Any:
        """The place of a value, as a dict of them would give it."""
        try:
            row = self.form.row(value)
        except ValueError:
            return default
        first, end = 0, len(self)
        for column, number in zip(self.columns, row, strict=True):
            with np.errstate(all="ignore"):  # any other type would have the column converted
                key = np.array(number).astype(column.dtype)
            low, high = (int(column[first:end].searchsorted(key, s)) for s in ("left", "right"))
            if low == high or key.item() != number:
                return default
            first, end = first + low, first + high
        return first

    def __contains__(self, value: object) -> bool:
        return self.get(value) is not None

    def index(self, value: object, start: int = 0, stop: int | None = None) -> int:
        if (place := self.get(value, -1)) not in range(len(self))[start:stop]:
            raise ValueError(f"{value!r:.60} is not among them")
        return place

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Packed) and self.form == other.form:
            return all(map(np.array_equal, self.columns, other.columns))
        return isinstance(other, Packed | tuple) and tuple(self) == tuple(other)

    def __repr__(self) -> str:
        return f"({self[0]!r}, ..., {self[-1]!r})"


def _narrowest(column: np.ndarray) -> np.dtype:
    """A signed type, so that a difference of two columns is one too."""
    return np.min_scalar_type(-1 - int(max(column.max(), -float(column.min()))))
