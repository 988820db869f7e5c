"""`Dataset`: logged steps, as arrays of numbers, with the names that they stand for."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import replacing
from rlsuite.io.source import Source
from rlsuite.offline.datasets import episodes, reading, writing
from rlsuite.offline.datasets.reading import is_discrete
from rlsuite.spaces.coordinates import Coordinates, Ids
from rlsuite.spaces.terms import Naming, Terms

SEPARATORS = {".csv": ",", ".tsv": "\t"}


class Transition(NamedTuple):
    obs: Any
    action: Any
    reward: float
    next_obs: Any
    terminated: bool
    truncated: bool
    next_mask: Any = None
    mask: Any = None
    propensity: float | None = None


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Logged steps. Get one from `Dataset.read` or `rlsuite.collect`."""

    source: Source
    lines: Ints
    parts: episodes.Parts
    terms: Terms
    assumptions: list[str]
    is_numbered: bool  # whether its numbers are known to be an environment's own
    is_ordered: bool = False  # whether the user listed the observation's columns

    @classmethod
    def read(
        cls,
        source: object,
        columns: Mapping[str, object] | None = None,
        *,
        dates: str | None = None,
        ends: str | None = None,
        autoreset: str | None = None,
    ) -> Self:
        """From a file, a Minari dataset or its folder, a pandas frame, or a dict of columns.

        The other arguments settle what the log leaves open, and an error names the one it needs.
        `columns` gives a role its headings, as in {"state": ["x", "y"], "step": "day"}.
        `dates` is "day-first", "month-first" or "year-first".
        `ends` is "terminated", "truncated" or "censored", for episodes that just stop.
        `autoreset` is "next-step", "same-step" or "disabled", for a vector environment's log.
        """
        if isinstance(source, cls):
            if columns or dates or ends or autoreset:
                raise RlsuiteError("this log has been read already; give its file or frame instead")
            return source
        log, parts, terms = reading.read_log(source, columns, dates, ends, autoreset)
        origin = log.sheet.source._replace(content=b"")  # only its name, as the bytes may be many
        is_numbered, is_ordered = "format" in log.roles, "obs" in log.roles.stated
        return cls(origin, parts.pop("line"), parts, terms, log.assumed, is_numbered, is_ordered)

    def write(self, path: str | os.PathLike[str]) -> None:
        """As a .csv or .tsv file, which replaces `path` once it is complete."""
        if (separator := SEPARATORS.get(Path(path).suffix.lower())) is None:
            raise RlsuiteError(f"cannot write {path}; give a name that ends in .csv or .tsv")
        content = writing.content_of(self.parts, self.terms, self.is_numbered, separator)
        with replacing(Path(path)) as file:
            file.write(content)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def observations(self) -> Floats:
        """Those that the steps start at, and then those that they end at."""
        return np.concatenate([self.parts["obs"], self.parts["next_obs"]])

    @property
    def reward(self) -> Floats:
        return self.parts["reward"][:, 0]

    @property
    def terminated(self) -> Bools:
        return self.parts["terminated"][:, 0]

    @cached_property
    def beginnings(self) -> Bools:
        """Whether each row is the first of an episode."""
        return episodes.beginnings(self.parts)

    @property
    def episodes(self) -> int:
        """Those that were cut short count too."""
        return int(self.beginnings.sum())

    @property
    def states(self) -> Sequence[str] | None:
        """The names of the states by number, if the log names them."""
        return _only(self.terms.observation)

    @property
    def actions(self) -> Sequence[str] | None:
        """Likewise."""
        return _only(self.terms.action)

    @cached_property
    def fingerprint(self) -> str:
        """The same whether the states are given by name or by number."""
        changes = np.diff(self.parts["action"], axis=0).any(axis=1)
        marks = self.reward, self.beginnings, changes
        return hashlib.sha256(b"".join(each.tobytes() for each in marks)).hexdigest()

    def only(self, rows: Bools) -> Self:
        is_cut = np.append(self.beginnings[1:] | ~rows[1:], True) & ~self.terminated
        parts = episodes.taken(self.parts | {"truncated": is_cut[:, None]}, rows)
        return dataclasses.replace(self, lines=self.lines[rows], parts=parts)

    def likely_spaces(self) -> tuple[spaces.Space, spaces.Space]:
        """The observation and action spaces that the numbers suggest."""
        seen, taken, masks = self.observations, self.parts["action"], self.parts.get("nextmask")
        endless = spaces.Box(-np.inf, np.inf, seen.shape[1:], np.float64)
        between = spaces.Box(taken.min(axis=0), taken.max(axis=0), dtype=np.float64)
        actions = self._finite(taken, self.terms.action) or between
        actions = actions if masks is None else spaces.Discrete(masks.shape[1])
        return self._finite(seen, self.terms.observation) or endless, actions

    def _finite(self, values: Floats, naming: Naming) -> spaces.Space | None:
        columns = range(values.shape[1])
        ids = [None if self.is_numbered else naming.ids(column) for column in columns]
        if not (any(ids) or is_discrete(values, all(naming.names))):
            return None
        low, sizes = values.min(axis=0).astype(int), np.ptp(values, axis=0).astype(int) + 1
        if sizes[1:].size and not any(ids):
            return spaces.MultiDiscrete(sizes, start=low)
        ranges = zip(ids, sizes.tolist(), low.tolist(), strict=True)
        parts = [Ids(each) if each else spaces.Discrete(n, start=a) for each, n, a in ranges]
        return spaces.Tuple(parts) if parts[1:] else parts[0]

    def in_spaces(self, observations: spaces.Space, actions: spaces.Space) -> Iterator[Transition]:
        seen, taken, parts = Coordinates(observations), Coordinates(actions, "action"), self.parts
        obs, after = (map(seen.element, parts[role]) for role in ("obs", "next_obs"))
        truncated = parts.get("truncated", np.zeros((len(self), 1), bool))[:, 0]
        masks: Any = parts.get("nextmask", [None] * len(self))
        action = map(taken.element, parts["action"])
        return map(Transition, obs, action, self.reward, after, self.terminated, truncated, masks)

    def __repr__(self) -> str:
        sizes = f"Dataset({len(self):,} steps in {self.episodes:,} episodes)"
        return "\n".join([sizes, *self.assumptions])


def _only(naming: Naming) -> list[str] | None:
    return None if naming.names[1:] else naming.names[0]
