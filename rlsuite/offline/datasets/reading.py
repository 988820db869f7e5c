"""Reads a dataset: one that `rlsuite collect` wrote, or a user's own."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlsuite.agents.encoding.coordinates import Coordinates
from rlsuite.approx.linear import MAX_INPUTS
from rlsuite.arrays import Floats
from rlsuite.envs.files.sheet import Sheet, rows_of
from rlsuite.envs.files.table import parse_column, parse_truth
from rlsuite.files import check_format
from rlsuite.offline.datasets import FORMAT, MAX_MEGABYTES
from rlsuite.offline.datasets.headings import Header, read_header, unpaired
from rlsuite.offline.recording import Transition
from rlsuite.reading.numbers import parse_number, shows_decimal_mark
from rlsuite.reading.source import Source

_FLAGS = ("terminated", "truncated", "nextmask")
_NUMBER_LIKE = re.compile(r"\s*[-+−]?[\d.,]+(e[-+]?\d+)?\s*", re.IGNORECASE)


class Dataset(NamedTuple):
    source: Source
    lines: list[int]
    parts: dict[str, Floats]  # (rows, columns) for each role
    obs_names: list[str]

    def likely_spaces(self) -> tuple[spaces.Space, spaces.Space]:
        """The observation and action spaces that the numbers suggest."""
        seen = np.concatenate([self.parts["obs"], self.parts["next_obs"]])
        taken, masks = self.parts["action"], self.parts.get("nextmask")
        endless = spaces.Box(-np.inf, np.inf, seen.shape[1:], np.float64)
        between = spaces.Box(taken.min(axis=0), taken.max(axis=0), dtype=np.float64)
        actions = (_finite(taken) or between) if masks is None else spaces.Discrete(masks.shape[1])
        return _finite(seen) or endless, actions

    def transitions(
        self, observations: spaces.Space, actions: spaces.Space
    ) -> Iterator[Transition]:
        seen, taken = Coordinates(observations), Coordinates(actions, "action")
        obs, action, next_obs = (
            self._elements(role, kind)
            for role, kind in [("obs", seen), ("action", taken), ("next_obs", seen)]
        )
        reward, terminated = self.parts["reward"][:, 0], self.parts["terminated"][:, 0]
        truncated = self.parts.get("truncated", np.zeros((len(reward), 1), bool))[:, 0]
        masks: Any = self.parts.get("nextmask", [None] * len(reward))
        return map(Transition, obs, action, reward, next_obs, terminated, truncated, masks)

    def _elements(self, role: str, kind: Coordinates) -> Iterator[Any]:
        values = self.parts[role]
        if values.shape[1] != kind.size:
            raise self.source.error(
                f"there are {values.shape[1]} {role} columns, and {kind.space} has {kind.size} "
                "numbers; check --env"
            )
        outside = ((values < kind.low) | (values > kind.high) | (values % 1 != 0)).any(axis=1)
        if kind.whole and outside.any():
            row = outside.argmax()
            shown = ", ".join(f"{value:g}" for value in values[row])
            cause = f"{role} is {shown:.60}, which is outside {kind.space}; fix it, or check --env"
            raise self.source.error(cause, self.lines[row])
        return map(kind.element, values)


def _finite(values: Floats) -> spaces.Space | None:
    """Whole numbers are taken as states or actions, if there are few enough to tabulate."""
    low, sizes = values.min(axis=0), np.ptp(values, axis=0) + 1
    if (values % 1).any() or np.log(sizes).sum() > np.log(MAX_INPUTS) or abs(low).max() > 2**53:
        return None
    if len(low) == 1:
        return spaces.Discrete(int(sizes[0]), start=int(low[0]))
    return spaces.MultiDiscrete(sizes.astype(int), start=low.astype(int))


def read_dataset(path: Path) -> Dataset:
    source = Source.read(path, MAX_MEGABYTES, "keep fewer rows")
    lines = source.lines()
    header = read_header(source, lines)
    sheet = _sheet(source, lines, header)

    def cells(place: int) -> list[str]:
        return sheet.columns.get(header.headings[place], [])

    # A column of notes is passed over, but one of numbers may be half of an observation.
    for place in header.strays:
        if "obs" not in header.roles or all(map(_NUMBER_LIKE.fullmatch, cells(place))):
            raise unpaired(source, header, place)
    numbers = [p for role, places in header.roles.items() if role not in _FLAGS for p in places]
    shown = [m for m in ".," if any(shows_decimal_mark(t, m) for p in numbers for t in cells(p))]
    point = shown[0] if len(shown) == 1 else "," if header.separator == ";" else "."
    _fill_after_ends(sheet, header)
    parts = {}
    for role, places in header.roles.items():
        parse = parse_truth if role in _FLAGS else functools.partial(parse_number, point=point)
        parts[role] = np.array([parse_column(sheet, header.headings[p], parse) for p in places]).T
    if not "".join(cells(header.roles["terminated"][0])).strip():
        source.warn("terminated is empty in every row, so no episode ends; write 0 if that is so")
    if "format" in parts:
        check_format(path, int(parts["format"].max()), FORMAT)
    return Dataset(source, sheet.lines, parts, [header.headings[p] for p in header.roles["obs"]])


def _fill_after_ends(sheet: Sheet, header: Header) -> None:
    """Nothing follows the end of an episode, so its next observation may be left empty."""
    ended = parse_column(sheet, header.headings[header.roles["terminated"][0]], parse_truth)
    for places in zip(header.roles["obs"], header.roles["next_obs"], strict=True):
        before, after = (sheet.columns[header.headings[place]] for place in places)
        for row in np.flatnonzero(ended):
            after[row] = after[row].strip() or before[row]


def _sheet(source: Source, lines: list[str], header: Header) -> Sheet:
    sheet, width = Sheet(source, header.separator), len(header.headings)
    rows = []
    for number, row in rows_of(sheet, lines, header.line):
        if "".join(row[width:]).strip():
            cause = f"this row has {len(row)} cells and the header has {width}; make them agree"
            raise source.error(cause, number)
        rows.append(row[:width] + [""] * (width - len(row)))
        sheet.lines.append(number)
    if not rows:
        raise source.error("there are no rows below the header; add one a step", header.line)
    for key, setting in sheet.settings.items():
        raise source.error(f"a dataset cannot set {key}; delete this line", setting.line)
    sheet.columns = dict(zip(header.headings, map(list, zip(*rows, strict=True)), strict=True))
    return sheet
