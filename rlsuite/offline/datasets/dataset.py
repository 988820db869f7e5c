"""`Dataset`: logged steps, as numbers with the names that they stand for, and its file."""

import csv
import dataclasses
import hashlib
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import replacing
from rlsuite.io.names import tidy, written
from rlsuite.io.source import Source
from rlsuite.offline.datasets import FORMAT, MAX_MEGABYTES, episodes, reading
from rlsuite.offline.datasets.log import Parts
from rlsuite.spaces.coordinates import Coordinates, Ids
from rlsuite.spaces.terms import Naming, Terms, number_text
from rlsuite.terminal import counted

SEPARATORS = {".csv": ",", ".tsv": "\t"}
_LONGEST_NUMBER = len("-1.2345678901234567e-100,")
_FLAGS = "terminated", "truncated", "nextmask"
_WRITTEN = "obs", "action", "reward", "next_obs", *_FLAGS, "propensity"


class LoggedStep(NamedTuple):
    obs: Any
    action: Any
    reward: float
    next_obs: Any
    terminated: bool
    truncated: bool
    next_mask: ArrayLike | None = None
    mask: ArrayLike | None = None
    propensity: float | None = None


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Logged steps. Get one from `Dataset.read` or `rlsuite.collect`."""

    source: Source
    lines: Ints
    parts: Parts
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
        log, terms = reading.read_log(source, columns, dates, ends, autoreset)
        origin = log.sheet.source._replace(content=b"")  # only its name, as the bytes may be many
        kind = bool(log["format"]), "state" in log.stated
        return cls(origin, log.sheet.lines, log.parts, terms, log.assumed, *kind)

    def write(self, path: str | os.PathLike[str]) -> None:
        """As a .csv or .tsv file, which replaces `path` once it is complete."""
        if (separator := SEPARATORS.get(Path(path).suffix.lower())) is None:
            raise RlsuiteError(f"cannot write {path}; give a name that ends in .csv or .tsv")
        content = _content(self, separator)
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

    @property
    def truncated(self) -> Bools:
        return self.parts.get("truncated", np.zeros((len(self), 1), np.bool_))[:, 0]

    @cached_property
    def beginnings(self) -> Bools:
        """Whether each row follows an episode's end, or starts elsewhere than the last one led."""
        return np.append(True, episodes.jumps(self.parts) | (self.terminated | self.truncated)[:-1])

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
        parts = {role: x[rows] for role, x in (self.parts | {"truncated": is_cut[:, None]}).items()}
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
        if not (any(ids) or reading.is_discrete(values, all(naming.names))):
            return None
        low, sizes = values.min(axis=0).astype(int), np.ptp(values, axis=0).astype(int) + 1
        if sizes[1:].size and not any(ids):
            return spaces.MultiDiscrete(sizes, start=low)
        ranges = zip(ids, sizes.tolist(), low.tolist(), strict=True)
        parts = [Ids(each) if each else spaces.Discrete(n, start=a) for each, n, a in ranges]
        return spaces.Tuple(parts) if parts[1:] else parts[0]

    def in_spaces(self, observations: spaces.Space, actions: spaces.Space) -> Iterator[LoggedStep]:
        seen, taken, parts = Coordinates(observations), Coordinates(actions, "action"), self.parts
        obs, after = (map(seen.element, parts[role]) for role in ("obs", "next_obs"))
        masks = parts.get("nextmask", [None] * len(self))
        action = map(taken.element, parts["action"])
        return map(
            LoggedStep, obs, action, self.reward, after, self.terminated, self.truncated, masks
        )

    def __repr__(self) -> str:
        sizes = f"Dataset({counted(len(self), 'step')} in {counted(self.episodes, 'episode')})"
        return "\n".join([sizes, *self.assumptions])


def _only(naming: Naming) -> list[str] | None:
    return None if naming.names[1:] else naming.names[0]


def check_size(env: gym.Env, steps: int) -> None:
    """Refuses, before any step is taken, what could not be written and read back."""
    seen, taken = Coordinates(env.observation_space), Coordinates(env.action_space, "action")
    terms = describe(env).names
    row = 2 * _width(seen, terms.observation) + _width(taken, terms.action) + 2 * _LONGEST_NUMBER
    flags = int(env.action_space.n) if isinstance(env.action_space, spaces.Discrete) else 0
    most = MAX_MEGABYTES * 10**6 // (row + 2 * flags + 8)
    if steps > most:
        raise RlsuiteError(
            f"{steps:,} steps could make a file over {MAX_MEGABYTES} MB, too large to read "
            f"back; collect at most {most:,}"
        )


def _width(kind: Coordinates, naming: Naming) -> int:
    number = len(f"{max(-kind.low.min(), kind.high.max()):.0f}") + 2
    name = max((len(name.encode()) + 4 for name in naming.names[0] or ()), default=0)
    return kind.size * (min(number, _LONGEST_NUMBER) if kind.whole else _LONGEST_NUMBER) + name


def _content(data: Dataset, separator: str) -> bytes:
    """An environment's numbers are kept, with their names at the end of each row."""
    parts, terms, before = data.parts, data.terms, data.terms.observation
    after = before._replace(headings=[f"next_{heading}" for heading in before.headings])
    action = terms.action._replace(headings=Naming.plain("action", len(terms.action.names))[0])
    named = {"obs": before, "action": action, "next_obs": after}
    columns: dict[str, list[str]] = {}
    for role in (role for role in _WRITTEN if role in parts):
        width = parts[role].shape[1]
        headings = [f"next_mask_{a}" for a in range(width)] if role == "nextmask" else [role]
        headings = named[role].headings if role in named else headings
        columns |= zip(headings, map(_numbers, parts[role].T), strict=True)
    if data.is_numbered:
        columns["format"] = [str(FORMAT)] * len(data)
    for role, naming in named.items():
        for heading, cells in _names(parts[role], naming):
            columns[f"{heading}_name" if data.is_numbered else heading] = cells
    table = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n")
    table.writerow(map(written, columns))
    table.writerows(zip(*columns.values(), strict=True))
    return text.getvalue().encode()


def _numbers(column: np.ndarray) -> list[str]:
    values, which = np.unique(column, return_inverse=True)
    return np.array([*map(number_text, values)], object)[which].tolist()


def _names(values: np.ndarray, naming: Naming) -> Iterator[tuple[str, list[str]]]:
    for heading, names, column in zip(naming.headings, naming.names, values.T, strict=True):
        if names:
            cells = np.array([written(tidy(name)) for name in names], object)
            yield heading, cells[column.astype(int)].tolist()
