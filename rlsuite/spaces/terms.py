"""What a user calls observations and actions, beside the numbers that an agent sees."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats, distinct
from rlsuite.io.names import as_read, tidy, value_of
from rlsuite.spaces.coordinates import Coordinates

_WHOLE = re.compile(r"0|-?[1-9][0-9]*")


def number_text(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def as_typed(value: Any) -> Any:
    """Python's own value. The single-precision number that stands for 0.1 becomes 0.1."""
    if isinstance(value, np.float32):
        return float(str(value))
    return value.item() if isinstance(value, np.generic) else value


def cells_of(space: gym.Space, element: Any, stem: str = "obs") -> list[tuple[str, Any]]:
    """Its numbers and texts in the order of its coordinates, headed by the keys of any `Dict`."""
    if isinstance(space, gym.spaces.Dict):
        lead = "" if stem == "obs" else f"{stem}_"
        parts = [(space[key], element[key], f"{lead}{key}") for key in space]
    elif isinstance(space, gym.spaces.Tuple):
        headings = Naming.plain(stem, len(space)).headings
        parts = [*zip(space, element, headings, strict=True)]
    else:
        cells = np.ravel(element)
        return [*zip(Naming.plain(stem, len(cells)).headings, cells, strict=True)]
    return [cell for part in parts for cell in cells_of(*part)]


class Naming(NamedTuple):
    """An observation's or an action's columns. In a named one, number i stands for `names[i]`."""

    headings: list[str]
    names: list[list[str] | None]
    # Whether a log's 3 means the name "3" and not the number, where it could mean either.
    is_preferred: bool = True

    @classmethod
    def plain(cls, stem: str, size: int) -> Self:
        return cls([stem] if size == 1 else [f"{stem}_{i}" for i in range(size)], [None] * size)

    @classmethod
    def keyed(cls, space: gym.Space, element: object, stem: str = "obs") -> Self:
        """Like `plain`, with the headings of `cells_of` if those can be told from any others."""
        found = [heading for heading, _ in cells_of(space, element, stem)]
        is_clear = len({*found} - {"action", "memory", "probability"}) == len(found)
        return cls(found, [None] * len(found)) if is_clear else cls.plain(stem, len(found))

    def named(self, names: Sequence[str] | None) -> Self:
        """With these names for its one column, unless they are only its numbers."""
        if names is None or all(name == str(i) for i, name in enumerate(names)):
            return self
        return self._replace(names=[list(names)])

    def cells(self, row: Sequence[float]) -> list[str]:
        """As a user would write them. A name that is not known is empty."""
        return [
            number_text(x) if names is None else names[int(x)] if 0 <= x < len(names) else ""
            for x, names in zip(row, self.names, strict=True)
        ]

    def text(self, row: Sequence[float]) -> str:
        cells = self.cells(row)
        return f"({', '.join(cells)})" if cells[1:] else cells[0]

    def ids(self, column: int) -> list[int] | None:
        """A column's names as whole numbers, if that is what they all are."""
        names = self.names[column]
        return [*map(int, names)] if names and all(map(_WHOLE.fullmatch, names)) else None

    def numbers(self, column: int, texts: Iterable[object]) -> Floats:
        """Those of some names in a named column, and NaN for any that it lacks."""
        exact = {tidy(name): i for i, name in enumerate(self.names[column] or ()) if name}
        by_value = {value_of(name): i for name, i in exact.items()}
        loose = {value.casefold(): i for value, i in by_value.items()}

        def number(name: str) -> float:
            value = value_of(name)
            return exact.get(name, by_value.get(value, loose.get(value.casefold(), np.nan)))

        return np.array([number(as_read(str(text))) for text in texts])

    def as_written(self, rows: Floats) -> Floats:
        """The numbers in the user's cells, with NaN for a name that is not one."""
        found = rows.copy()
        for i in (i for i, names in enumerate(self.names) if names):
            ids = self.ids(i)
            found[:, i] = np.array(ids, np.float64)[rows[:, i].astype(int)] if ids else np.nan
        return found

    def by_name(self, rows: Floats, theirs: "Naming") -> Floats:
        """Rows in another naming, as numbers of this. A pair such as (1, 2) may be one name."""
        if len(self.names) == 1:
            firsts, which = distinct(rows)
            return self.numbers(0, [*map(theirs.text, rows[firsts])])[which, None]
        found = theirs.as_written(rows)
        for i in (i for i, names in enumerate(self.names) if names):
            found[:, [i]] = self.column(i).by_name(rows[:, [i]], theirs.column(i))
        return found

    def agrees_with(self, other: "Naming") -> bool:
        """Whether no number has one name here and another there."""
        columns = zip(self.names, other.names, strict=False)
        pairs = (
            pair for ours, theirs in columns for pair in zip(ours or (), theirs or (), strict=False)
        )
        keys = ([value_of(tidy(name)).casefold() for name in pair] for pair in pairs if all(pair))
        return all(ours == theirs for ours, theirs in keys)

    def column(self, *places: int) -> "Naming":
        headings, names = [self.headings[i] for i in places], [self.names[i] for i in places]
        return self._replace(headings=headings, names=names)


class Terms(NamedTuple):
    observation: Naming
    action: Naming

    @classmethod
    def plain(cls, observations: gym.Space, actions: gym.Space) -> Self:
        sizes = Coordinates(observations).size, Coordinates(actions, "action").size
        return cls(*map(Naming.plain, ("obs", "action"), sizes))
