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
from rlsuite.files import check_format
from rlsuite.offline.datasets import FORMAT, MAX_MEGABYTES
from rlsuite.offline.datasets.headings import EXAMPLE, Header, missing, read_header, unpaired
from rlsuite.offline.recording import Transition
from rlsuite.reading.notes import Notes
from rlsuite.reading.numbers import decimal_mark, looks_like_number, parse_number, parse_truth
from rlsuite.reading.sheet import Sheet, find_sheet
from rlsuite.reading.source import Source

_FLAGS = ("terminated", "truncated", "nextmask")
_HAS_NAME = re.compile(r"(?i)(?!unnamed)\W*\w")  # pandas calls a nameless column "Unnamed: 3"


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
    sheet = find_sheet(Source.read(path, MAX_MEGABYTES, "keep fewer rows"), missing, EXAMPLE)
    header = read_header(sheet)
    sheet.load("step")
    source, cells = sheet.source, sheet.columns
    _check_unread(sheet, header)
    numbers = [p for role, places in header.roles.items() if role not in _FLAGS for p in places]
    point = decimal_mark([text for place in numbers for text in cells[place]], sheet.separator)
    _fill_after_ends(sheet, header)
    parts = {}
    for role, places in header.roles.items():
        parse = parse_truth if role in _FLAGS else functools.partial(parse_number, point=point)
        parts[role] = np.array([sheet.parse(place, parse) for place in places]).T
    if not "".join(cells[header.roles["terminated"][0]]).strip():
        source.warn("terminated is empty in every row, so no episode ends; write 0 if that is so")
    if "format" in parts:
        check_format(path, int(parts["format"].max()), FORMAT)
    return Dataset(source, sheet.lines, parts, [sheet.headings[p] for p in header.roles["obs"]])


def _check_unread(sheet: Sheet, header: Header) -> None:
    for place in header.strays:
        # A column of numbers, even with gaps, may be half of an observation.
        numeric = 2 * sum(map(looks_like_number, sheet.columns[place])) >= len(sheet.lines)
        if "obs" not in header.roles or (numeric and _HAS_NAME.match(sheet.headings[place])):
            raise unpaired(sheet, place)
    sheet.name_unread(header.strays, "give part of an observation a next_ twin")
    for key, settings in Notes(sheet).settings.items():
        for setting in settings:
            cause = f"a dataset cannot set {key}; delete this line"
            if setting.certain:
                raise sheet.source.error(cause, setting.line)
            sheet.source.warn(cause, setting.line)


def _fill_after_ends(sheet: Sheet, header: Header) -> None:
    """Nothing follows the end of an episode, so its next observation may be left empty."""
    ended = sheet.parse(header.roles["terminated"][0], parse_truth)
    for places in zip(header.roles["obs"], header.roles["next_obs"], strict=True):
        before, after = (sheet.columns[place] for place in places)
        for row in np.flatnonzero(ended):
            after[row] = after[row].strip() or before[row]
