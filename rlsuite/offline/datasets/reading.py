"""Reads a log: one that `rlsuite collect` wrote, or a user's own."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from rlsuite.agents.encoding.terms import Naming, Terms
from rlsuite.arrays import Bools, Floats
from rlsuite.files import check_format
from rlsuite.offline.datasets import FORMAT, MAX_MEGABYTES, arrays, cells, episodes
from rlsuite.offline.datasets.discrete import name_ids
from rlsuite.offline.datasets.headings import EXAMPLE, Header, missing, read_header, unpaired
from rlsuite.reading import names
from rlsuite.reading.notes import Notes
from rlsuite.reading.numbers import decimal_mark, is_truth, looks_like_number
from rlsuite.reading.sheet import Sheet, find_sheet
from rlsuite.reading.source import Source

_FLAGS = ("terminated", "truncated", "nextmask")
_NUMBERS = ("obs", "next_obs", "action", "reward", "cost", "propensity")
_HAS_NAME = re.compile(r"(?i)(?!unnamed)\W*\w")  # pandas calls a nameless column "Unnamed: 3"
_MOST_NAMES = 10**7


def read_log(given: Any) -> dict[str, Any]:
    """The fields of a `Dataset`."""
    sheet, header = _load(given)
    roles, assumed = header.roles, list[str]()
    _settle_strays(sheet, header, assumed)
    places = [p for role in _NUMBERS for p in roles.get(role, ()) if cells.is_text(sheet, p)]
    point = decimal_mark({text for p in places for text in sheet.columns[p]}, sheet.separator)
    if "format" in roles:
        found = cells.numbers(sheet, roles["format"][0], point).max()
        check_format(Path(sheet.source.name), int(found), FORMAT)

    parts = {
        role: np.hstack([cells.flags(sheet, place) for place in roles[role]])
        for role in _FLAGS
        if role in roles
    }
    parts["terminated"] = _terminated(sheet, header, parts.get("terminated"))
    seen, observation = _elements(sheet, header, ["obs", "next_obs"], point)
    taken, action = _elements(sheet, header, ["action"], point)
    parts |= seen | taken | _figures(sheet, header, point, assumed)
    parts["line"] = np.array(sheet.lines)
    if "episode" in roles:
        parts = episodes.in_order(parts | _sorting_keys(sheet, header), assumed)
    if "next_obs" not in parts:
        parts = episodes.with_next_observations(parts, assumed)
    if not len(lines := parts.pop("line")):
        raise sheet.source.error("no row has a next observation, or a row after it; add those")
    if "terminated" not in roles:
        _assume_ends(parts, observation, assumed)
    if jumps := (episodes.beginnings(parts)[1:] & ~episodes.ends(parts)[:-1]).sum():
        cause = "A row that starts elsewhere than the last one led is taken to begin an episode"
        assumed.append(f"{cause}; there are {jumps:,}.")
    # Only the name is kept, since the bytes may be many.
    fields = {"source": sheet.source._replace(content=b""), "lines": lines, "parts": parts}
    terms = Terms(observation, action)
    return fields | {"terms": terms, "assumptions": assumed, "is_numbered": "format" in roles}


def _load(given: Any) -> tuple[Sheet, Header]:
    is_path = isinstance(given, str | os.PathLike)
    if sheet := arrays.sheet_of_file(Path(given)) if is_path else arrays.sheet_of_object(given):
        return sheet, read_header(sheet)
    source = Source.read(Path(given), MAX_MEGABYTES, "keep fewer rows, or save it as Parquet")
    sheet = find_sheet(source, missing, EXAMPLE)
    header = read_header(sheet)
    sheet.load("step")
    for key, settings in Notes(sheet).settings.items():
        for setting in settings:
            cause = f"a dataset cannot set {key}; delete this line"
            if setting.certain:
                raise sheet.source.error(cause, setting.line)
            sheet.source.warn(cause, setting.line)
    return sheet, header


def _settle_strays(sheet: Sheet, header: Header, assumed: list[str]) -> None:
    roles = header.roles
    is_next = [p for p in header.strays if re.search(r"(?i)^(next|new)|next$", sheet.headings[p])]
    if "obs" not in roles and "episode" in roles and not is_next:
        roles["obs"], header.strays = header.strays, []
        assumed.append("Every column with no other meaning is part of the observation.")
    for place in header.strays:
        column: Any = sheet.columns[place]
        if not cells.is_text(sheet, place):
            column = sheet.columns[place] = [str(np.ravel(row)[0]) for row in column]
        texts, heading = {text.strip() for text in column}, sheet.headings[place]
        if "terminated" not in roles and len(texts) > 1 and all(map(is_truth, texts)):
            raise sheet.source.error(
                f"there is no terminated column, and {heading!r} may be it; rename or delete it",
                sheet.header_line,
            )
        # A column of numbers, even with gaps, may be half of an observation.
        may_be_half = not header.is_whole and _HAS_NAME.match(heading)
        if "obs" not in roles or (
            may_be_half and 2 * sum(map(looks_like_number, column)) >= len(column)
        ):
            raise unpaired(sheet, place)
    sheet.name_unread(header.strays, "give part of an observation a next_ twin")


def _terminated(sheet: Sheet, header: Header, stated: Bools | None) -> Bools:
    """Nothing follows the end of an episode, so its next observation may be left empty."""
    pairs = list(zip(header.roles["obs"], header.roles.get("next_obs", ()), strict=False))
    if stated is not None:
        column = sheet.columns[place := header.roles["terminated"][0]]
        if cells.is_text(sheet, place) and not any(map(str.strip, column)):
            cause = "terminated is empty in every row, so no episode ends; write 0 if that is so"
            sheet.source.warn(cause)
    empty = [cells.gaps(sheet, after) for _, after in pairs]
    all_empty = np.all(empty or [np.zeros(len(sheet.lines), bool)], axis=0)
    ended = all_empty if stated is None else stated[:, 0]
    for (before, after), is_empty in zip(pairs, empty, strict=True):
        if len(rows := np.flatnonzero(is_empty & ended)):
            if cells.is_text(sheet, before) != cells.is_text(sheet, after):
                for place in before, after:
                    sheet.columns[place] = [*map(arrays.text_of, sheet.columns[place])]
            filled = sheet.columns[after] = sheet.columns[after].copy()
            for row in rows:
                filled[row] = sheet.columns[before][row]
    return ended[:, None]


def _assume_ends(parts: episodes.Parts, observation: Naming, assumed: list[str]) -> None:
    if parts["terminated"].any():
        then = "an episode ends where its next observation is empty"
    elif (ends := episodes.never_left(parts)).any():
        parts["terminated"] = ends[:, None]
        first, *more = map(observation.text, np.unique(parts["next_obs"][ends], axis=0))
        then = f"an episode ends in a state that is never left: {first:.60}"
        then += f" and {len(more):,} more" * bool(more)
    else:
        then = "the task is taken never to end"
    assumed.append(f"There is no terminated column, so {then}.")


def _elements(
    sheet: Sheet, header: Header, roles: list[str], point: str
) -> tuple[episodes.Parts, Naming]:
    """The observations before and after, or the actions."""
    roles = [role for role in roles if role in header.roles]
    naming, pieces, origins = Naming([], []), [], []
    for places in zip(*(header.roles[role] for role in roles), strict=True):
        values, known = cells.numbers_or_names(sheet, list(places), point)
        heading, width = sheet.headings[places[0]], values[0].shape[1]
        if not known and width == 1 and all(place in header.labels for place in places):
            known = _labels(sheet, [header.labels[place] for place in places], values)
        naming.headings.extend(Naming.plain(names.as_read(heading), width).headings)
        naming.names.extend([known] * width)
        pieces.append(np.concatenate(values))
        origins += [places if width == 1 else ()] * width
    table = np.hstack(pieces)
    if "format" not in header.roles:
        name_ids(table, naming, lambda i: cells.exact(sheet, origins[i]), roles == ["action"])
    return dict(zip(roles, np.split(table, len(roles)), strict=True)), naming


def _labels(sheet: Sheet, places: list[int], values: list[Floats]) -> list[str]:
    name_of: dict[int, str] = {}
    for place, column in zip(places, values, strict=True):
        is_odd = (column < 0) | (column > _MOST_NAMES) | (column % 1 != 0)
        cells.refuse_any(sheet, place, is_odd, "the number beside it must be whole, from 0 up")
        for number, row in zip(*np.unique(column, return_index=True), strict=True):
            name_of.setdefault(
                int(number), names.as_read(arrays.text_of(sheet.columns[place][row]))
            )
    return [name_of.get(number, "") for number in range(max(name_of) + 1)]


def _figures(sheet: Sheet, header: Header, point: str, assumed: list[str]) -> episodes.Parts:
    roles = header.roles
    place = roles.get("reward", roles.get("cost", []))[0]
    found = {"reward": cells.numbers(sheet, place, point, 1)}
    if "reward" in roles and "cost" in roles:
        cause = "there are both a reward and a cost, and only the reward is read; subtract the cost"
        sheet.source.warn(f"{cause} from it if it should count", sheet.header_line)
    if "reward" not in roles:
        found["reward"] = 0.0 - found["reward"]
        assumed.append(f"The reward is minus the column {sheet.headings[place]!r}.")
    for place in roles.get("propensity", ())[:1]:
        chance = found["propensity"] = cells.numbers(sheet, place, point, 1)
        fix = "write the chance of the action taken, above 0 and at most 1"
        cells.refuse_any(sheet, place, (chance <= 0) | (chance > 1 + 1e-6), fix)
    return found


def _sorting_keys(sheet: Sheet, header: Header) -> episodes.Parts:
    """The episodes in the order that they appear, and the steps, if they are numbers or dates."""
    column = sheet.columns[header.roles["episode"][0]]
    ids = np.array(column).reshape(len(column), -1)[:, 0]
    if cells.is_text(sheet, header.roles["episode"][0]):
        # An id may be written only on its episode's first row.
        ids = ids[np.maximum.accumulate(np.arange(len(ids)) * (ids != ""))]
    _, firsts, which = np.unique(ids, return_index=True, return_inverse=True)
    keys = {"episode": firsts[which, None]}
    for place in header.roles.get("step", ())[:1]:
        steps = np.array(sheet.columns[place]).reshape(len(column), -1)[:, :1]
        try:
            keys["step"] = steps.astype(np.float64)
        except ValueError:
            if re.match(r"\d{4}-\d\d-\d\d", str(steps[0, 0])):
                keys["step"] = steps
    return keys
