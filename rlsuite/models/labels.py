"""A user's own values for states and actions: their order, and how they are shown."""

import dataclasses
import enum
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rlsuite.arrays import Ints
from rlsuite.errors import RlsuiteError, nearest
from rlsuite.models.packed import Form, Packed

_MOST_CELLS_A_STATE, _MOST_OTHERS, _LONG_ARRAY = 20, 5, 256
Value = TypeVar("Value")
Places = dict[Hashable, int] | Packed
_SIMPLE = frozenset((bool, int, float, str))


def plain(value: Any) -> Any:
    """With Python's numbers and text in place of NumPy's, which a draw may have brought in."""
    if type(value) in _SIMPLE:
        return value
    if isinstance(value, np.generic):
        return value.item()
    if type(value) is tuple:
        return tuple(map(plain, value))
    if isinstance(value, tuple) and _fields_of(value):
        return tuple.__new__(type(value), map(plain, value))  # as a named tuple's `_make` does
    return frozenset(map(plain, value)) if type(value) is frozenset else value


def key_of(value: object) -> Hashable:
    """What a value is looked up by. A list or an array stands for the tuple of its items."""
    if type(value) in _SIMPLE:
        return value
    if isinstance(value, np.ndarray) and value.size > _LONG_ARRAY:  # a one-hot one, most likely
        return value.size, key_of([np.flatnonzero(value).tolist(), value[value != 0].tolist()])
    if isinstance(value, np.ndarray):
        return key_of(value.tolist())
    if isinstance(value, list | tuple):
        return tuple(value if _SIMPLE.issuperset(map(type, value)) else map(key_of, value))
    if isinstance(value, dict | Mapping):
        return frozenset(zip(value, map(key_of, value.values()), strict=True))
    if isinstance(value, set):
        return frozenset(value)
    return value if isinstance(value, Hashable) else repr(value)


def numbers_of(values: Iterable[object]) -> Places:
    """Each value's first place, by its key. A range stands for values that were never given."""
    if isinstance(values, Packed):
        return values
    places: dict[Hashable, int] = {}
    for i, value in enumerate(() if isinstance(values, range) else values):
        places.setdefault(key_of(value), i)
    return places


def as_index(key: Hashable, values: Sequence[object]) -> int | None:
    """A whole number is a place in `values`, unless it could be mistaken for one of them."""
    if not (isinstance(key, int | np.integer) and 0 <= key < len(values)):
        return None
    # Numbers come first in their order, and an ending state such as "won" may follow.
    return int(key) if isinstance(values, range) or not isinstance(values[0], Real) else None


def not_among(kind: str, value: object, values: Sequence[object]) -> RlsuiteError:
    names = [name_of(each) for each in (*values[:2], *values[2:][-1:])]
    listed = ", ".join([*names[:2], *["..."] * (len(values) > 3), *names[2:]])
    near = isinstance(value, str) and nearest(value, (x for x in values if isinstance(x, str)))
    hint = f"did you mean {near!r}? " if near else ""
    shown = " ".join(name_of(value).split())
    return RlsuiteError(f"there is no {kind} {shown:.80}; {hint}the {kind}s are {listed:.200}")


def classes_in(value: object) -> object:
    """Those that `==` overlooks: of named tuples, and of enums that are numbers or text."""
    if isinstance(value, tuple):
        return type(value), *map(classes_in, value)
    return type(value) if isinstance(value, enum.Enum) else None


def has_class(value: object) -> bool:
    """Whether it holds an enum or a dataclass, which equals nothing of another class."""
    if isinstance(value, tuple):
        return any(map(has_class, value))
    return type(value) not in _SIMPLE and (
        isinstance(value, enum.Enum) or dataclasses.is_dataclass(value)
    )


def order_of(values: Sequence[Any]) -> list[int]:
    """Numbers and tuples come first and in order, if they have one. The rest stay as they are."""
    places = range(len(values))
    for kind in (int, tuple, Real), tuple, Real:
        try:
            first = sorted(
                (i for i in places if isinstance(values[i], kind)), key=values.__getitem__
            )
        except TypeError:
            continue
        return first + [i for i in places if not isinstance(values[i], kind)]
    return list(places)


def names_of(values: Sequence[object]) -> Sequence[str]:
    """As they would be written in code, but text without its quotes where that is clear."""
    if isinstance(values, Packed):
        return Names(values)
    names = [value if type(value) is str and value.strip() else name_of(value) for value in values]
    return names if len(set(names)) == len(names) else [*map(name_of, values)]


@dataclasses.dataclass(frozen=True)
class Names(Sequence):
    """Each is written only when it is asked for."""

    values: Packed

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, i: Any) -> Any:
        is_many = isinstance(i, slice) or np.ndim(i)
        return [*map(name_of, self.values[i])] if is_many else name_of(self.values[i])

    def __iter__(self) -> Iterator[str]:
        """Each column has few values, which are named once and put into one template."""
        form, texts = self.values.form, []
        for leaf, column in zip(form.leaves, self.values.columns, strict=True):
            numbers, which = np.unique(column, return_inverse=True)
            texts.append(np.array([*map(name_of, leaf.values(iter([numbers])))], object)[which])
        return map(_template(form).format, *texts)


def _template(form: Form) -> str:
    parts = [*map(_template, form.parts)]
    if fields := getattr(form.kind, "_fields", None):
        return f"{form.kind.__name__}({', '.join(map('{}={}'.format, fields, parts))})"
    return f"({', '.join(parts)}{',' * (len(parts) == 1)})" if parts else "{}"


def name_of(value: object) -> str:
    if type(value) in _SIMPLE:
        return repr(value)
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, frozenset):  # whose own order changes from run to run
        return f"{{{', '.join(sorted(map(name_of, value)))}}}"
    if type(value) is tuple:
        return f"({', '.join(map(name_of, value))}{',' * (len(value) == 1)})"
    if not (fields := _fields_of(value)):
        return repr(plain(value))
    parts = (f"{field}={name_of(part)}" for field, part in fields.items())
    return f"{type(value).__name__}({', '.join(parts)})"


def _fields_of(value: object) -> dict[str, object]:
    """Those of a named tuple or a dataclass, and otherwise none."""
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.repr}
    return value._asdict() if isinstance(value, tuple) and hasattr(value, "_asdict") else {}


def variables_of(states: Sequence[object], parts: Sequence[str]) -> dict[str, Sequence[object]]:
    """A column for each field or item of the states, if all have the same, or else one column."""
    whole = parts[0] if len(parts) == 1 else "state"

    def variables(state: object) -> dict[str, object]:
        if (fields := _fields_of(state)) or not isinstance(state, tuple):
            return fields
        names = parts if len(parts) == len(state) else [f"{whole}_{i}" for i in range(len(state))]
        return dict(zip(names, state, strict=True))

    rows = [*map(variables, states[:1] if isinstance(states, Packed) else states)]
    columns: dict[str, Any] = {whole: states}
    if isinstance(states, Packed):
        columns = dict(zip(rows[0] or columns, states.variables(), strict=True))
    elif rows[0] and all(row.keys() == rows[0].keys() for row in rows):
        columns = {name: [row[name] for row in rows] for name in rows[0]}
    taken = ("step", "action", "value", "gain")
    return {"state_" * (name in taken) + name: column for name, column in columns.items()}


def coordinates_of(states: Sequence[object]) -> Ints | None:
    """(S, d), if each state is a whole number, or a tuple of d of them."""
    if isinstance(states, Packed):
        is_whole = all(issubclass(part.kind, int) for part in states.form.parts or [states.form])
        return np.column_stack(states.variables()).astype(np.int64) if is_whole else None
    rows = [state if isinstance(state, tuple) else (state,) for state in states]
    is_whole = all(isinstance(x, int) and abs(x) < 2**62 for row in rows for x in row)
    return (
        np.array(rows, np.int64) if is_whole and {*map(len, rows)} == {len(rows[0]) or 1} else None
    )


class Arrangement(NamedTuple):
    """Tuples by their first part and their second, with a panel for each value of the rest."""

    state_at: Ints  # (panels, rows, columns); −1 where there is none
    panels: list[tuple[object, ...]]
    rows: list[object]
    columns: list[object]
    others: list[int]  # a few states of another form, such as "won"


def arranged(states: Sequence[object]) -> Arrangement | None:
    """None unless the states are tuples that fill a fair share of it."""
    tuples = {s: state for s, state in enumerate(states) if isinstance(state, tuple) and state[1:]}
    if not tuples or len(states) - len(tuples) > _MOST_OTHERS:
        return None
    parts = zip(*((state[2:], *state[:2]) for state in tuples.values()), strict=True)
    places, axes = zip(*map(ranked, parts), strict=True)
    if math.prod(shape := [*map(len, axes)]) > _MOST_CELLS_A_STATE * len(states):
        return None
    state_at = np.full(shape, -1)
    state_at[places] = list(tuples)
    others = [s for s in range(len(states)) if s not in tuples]
    return Arrangement(state_at, axes[0], axes[1], axes[2], others)


def ranked(values: Sequence[Value]) -> tuple[list[int], list[Value]]:
    """Each value's place among the distinct ones, and those."""
    distinct = list(dict.fromkeys(values))
    place = {distinct[i]: k for k, i in enumerate(order_of(distinct))}
    return [place[value] for value in values], list(place)
