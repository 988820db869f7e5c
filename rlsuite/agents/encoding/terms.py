"""What a user calls observations and actions, beside the numbers that an agent sees."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from rlsuite.agents.encoding.coordinates import Coordinates
from rlsuite.arrays import Floats, distinct
from rlsuite.mdp.tables import traits_of
from rlsuite.reading.names import as_read, value_of


def number_text(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


class Naming(NamedTuple):
    """An observation's or an action's columns. In a named one, number i stands for `names[i]`."""

    headings: list[str]
    names: list[list[str] | None]
    # Whether a log's 3 means the name "3" and not the number, where it could mean either.
    is_preferred: bool = True

    @classmethod
    def plain(cls, stem: str, size: int) -> Self:
        return cls([stem] if size == 1 else [f"{stem}_{i}" for i in range(size)], [None] * size)

    def cells(self, row: Sequence[float]) -> list[str]:
        """As a user would write them. A name that is not known is empty."""
        return [
            number_text(x) if names is None else names[int(x)] if 0 <= x < len(names) else ""
            for x, names in zip(row, self.names, strict=True)
        ]

    def text(self, row: Sequence[float]) -> str:
        cells = self.cells(row)
        return f"({', '.join(cells)})" if cells[1:] else cells[0]

    def numbers(self, column: int, texts: Sequence[Any]) -> Floats:
        """Those of some names in a named column, and NaN for any that it lacks."""
        known = list(enumerate(self.names[column] or ()))
        exact = {value_of(name): i for i, name in known if name}
        loose = {value_of(name).casefold(): i for i, name in known if name}
        keys = (value_of(as_read(str(text))) for text in texts)
        return np.array([exact.get(key, loose.get(key.casefold(), np.nan)) for key in keys])

    def by_name(self, rows: Floats, theirs: "Naming") -> Floats:
        """Rows in another naming, as numbers of this. A pair such as (1, 2) may be one name."""
        if len(self.names) == 1:
            firsts, which = distinct(rows)
            return self.numbers(0, [*map(theirs.text, rows[firsts])])[which, None]
        found = rows.copy()
        for i in (i for i, names in enumerate(self.names) if names):
            found[:, [i]] = self.column(i).by_name(rows[:, [i]], theirs.column(i))
        return found

    def agrees_with(self, other: "Naming") -> bool:
        """Whether no number has one name here and another there."""
        columns = zip(self.names, other.names, strict=False)
        pairs = (
            pair for ours, theirs in columns for pair in zip(ours or (), theirs or (), strict=False)
        )
        return all(value_of(a).casefold() == value_of(b).casefold() for a, b in pairs if a and b)

    def column(self, *places: int) -> "Naming":
        headings, names = ([each[i] for i in places] for each in (self.headings, self.names))
        return self._replace(headings=headings, names=names)  # type: ignore[arg-type]


class Terms(NamedTuple):
    observation: Naming
    action: Naming

    @classmethod
    def plain(cls, observations: gym.Space, actions: gym.Space) -> Self:
        sizes = Coordinates(observations).size, Coordinates(actions, "action").size
        return cls(*map(Naming.plain, ("obs", "action"), sizes))

    @classmethod
    def of_env(cls, env: gym.Env) -> Self:
        """A world's names hold unless a wrapper may have changed what the numbers mean."""
        seen, taken = cls.plain(env.observation_space, env.action_space)
        mdp, core = traits_of(env).mdp, env.unwrapped
        if mdp and not mdp.observation and env.observation_space is core.observation_space:
            seen = seen._replace(names=[_unless_numbers(mdp.state_names)])
        if mdp and env.action_space is core.action_space:
            taken = taken._replace(names=[_unless_numbers(mdp.action_names)])
        return cls(seen, taken)


def _unless_numbers(names: Sequence[str] | None) -> list[str] | None:
    is_plain = names is None or all(name == str(i) for i, name in enumerate(names))
    return None if is_plain else list(names or ())
