"""Reads a log in three steps: its columns' roles, its rows' order, and its episodes.

Where the data settle a step it goes on, and where they do not it names the flag that does.
"""

import functools
import os
import re
from pathlib import Path

import numpy as np

from rlsuite.approx.features import MAX_FEATURES
from rlsuite.approx.regression import MAX_INPUTS
from rlsuite.arrays import Bools, Floats, distinct
from rlsuite.errors import unknown
from rlsuite.io import names
from rlsuite.io.files import check_format
from rlsuite.io.numbers import decimal_mark
from rlsuite.io.sheet import SheetSettings, find_sheet
from rlsuite.io.source import Source
from rlsuite.offline.datasets import FORMAT, MAX_MEGABYTES, arrays, episodes, inference
from rlsuite.offline.datasets.episodes import Parts
from rlsuite.offline.datasets.log import Column, Log, exact, numbers_or_names, text_of
from rlsuite.offline.datasets.ordering import put_in_order
from rlsuite.offline.datasets.roles import (
    EXAMPLE,
    Stated,
    find_roles,
    flag,
    missing,
    question,
    stated_columns,
)
from rlsuite.offline.datasets.times import DATE_ORDERS
from rlsuite.spaces.terms import Naming, Terms

_CHOICES = {"dates": DATE_ORDERS, "ends": episodes.ENDS, "autoreset": episodes.AUTORESETS}
_NUMBERS = ("obs", "next_obs", "action", "reward", "cost", "propensity")
_STRUCT = re.compile(r"(?i)^(?:s|states?|obs|observations?)/(?=\D)")  # a field keeps its own name
_MOST_NAMES = 10**7
_OFTEN = 20  # appearances on average, as observation or next observation
_SPARSE = 10  # times as many numbers in a column's range as occur
_EXACT = 2**53
_LARGEST = 1e30  # a return must fit a network's single precision
_TOO_LARGE = f"that is over {_LARGEST:g} in size, too large to learn from; use a larger unit"


def read_log(
    given: object, columns: object, dates: str | None, ends: str | None, autoreset: str | None
) -> tuple[Log, Parts, Terms]:
    """The part "line" says where in the file each step is."""
    for name, answer in {"dates": dates, "ends": ends, "autoreset": autoreset}.items():
        if answer is not None and answer not in _CHOICES[name]:
            raise unknown(f"value for {name}", str(answer), _CHOICES[name])

    log = _load(given, stated_columns(columns))
    _read_flags(log)
    inference.check_headings(log)
    if ends:
        log.roles.stated.add("terminated")
    put_in_order(log, dates)
    inference.settle_state(log)
    inference.check_repeats(log)
    # What `collect` wrote has only steps. A dummy step under its episode's id goes as padding.
    if "format" in log.roles or episodes.drop_padding(log):
        autoreset = "disabled"
    inference.settle_unassigned(log)
    closes = episodes.closing_rows(log)
    parts, terms = _read_values(log)
    parts = episodes.cut(log, parts | {"closes": closes}, terms.observation, ends, autoreset)

    if not len(parts["line"]):
        raise log.sheet.source.error("no row has a next observation, or a row after it; add those")
    if jumps := (episodes.beginnings(parts)[1:] & ~episodes.ended(parts)[:-1]).sum():
        cause = "A row that starts elsewhere than the last one led is taken to begin an episode"
        log.assumed.append(f"{cause}; there are {jumps:,}.")
    return log, parts, terms


def _load(given: object, stated: Stated) -> Log:
    if not isinstance(given, str | os.PathLike):
        return Log(table := arrays.sheet_of_object(given), find_roles(table, stated))
    if sheet := arrays.sheet_of_file(Path(given)):
        return Log(sheet, find_roles(sheet, stated))
    source = Source.read(Path(given), MAX_MEGABYTES, "keep fewer rows, or save it as Parquet")
    sheet = find_sheet(source, functools.partial(missing, stated=stated), EXAMPLE)
    roles = find_roles(sheet, stated)
    sheet.load("step")
    for key, settings in SheetSettings(sheet).settings.items():
        for setting in settings:
            cause = f"a dataset cannot set {key}; delete this line"
            if setting.certain:
                raise sheet.source.error(cause, setting.line)
            sheet.source.warn(cause, setting.line)
    return Log(sheet, roles)


def _read_flags(log: Log) -> None:
    for column in log["format"]:
        check_format(Path(log.sheet.source.name), int(column.numbers(".").max()), FORMAT)
    log.terminated, log.truncated = (
        log[role][0].flags()[:, 0] if log[role] else log.ended
        for role in ("terminated", "truncated")
    )
    for column in log["terminated"]:
        if column.blanks.all():
            del log.roles.places["terminated"]  # it says nothing, and not that no episode ends
            continue
        if column.name == "notdone":
            log.terminated = ~log.terminated
        # Gym's `done` is set by a time limit too.
        if "termin" not in column.name and (log.terminated & log.truncated).any():
            log.terminated = log.terminated & ~log.truncated
            log.assumed.append("A step that is both done and truncated was cut short.")


def _read_values(log: Log) -> tuple[Parts, Terms]:
    texts = {text for role in _NUMBERS for column in log[role] for text in column.texts}
    point = decimal_mark(texts, log.sheet.separator)
    has_next = _fill_final_observations(log)
    seen, observation = _elements(log, ["obs", "next_obs"], point)
    taken, action = _elements(log, ["action"], point)
    parts = seen | taken | _rewards_and_propensities(log, point) | {"has_next": has_next}
    if "nextmask" in log.roles:
        parts["nextmask"] = np.hstack([column.flags() for column in log["nextmask"]])
    return parts, Terms(observation, action)


def _fill_final_observations(log: Log) -> Bools:
    """Whether each row shows where it led. An episode's last may leave that empty."""
    if "next_obs" not in log.roles:
        return np.zeros(len(log), np.bool_)
    pairs = list(zip(log.roles["obs"], log.roles["next_obs"], strict=True))
    empty = [log.columns[after].gaps(log.columns[before]) for before, after in pairs]
    is_unknown = np.all(empty, axis=0)
    if "terminated" in log.roles:
        is_unknown &= log.lasts
    elif "terminated" not in log.roles.stated:
        log.terminated = is_unknown & ~log.truncated
    for (before, after), is_empty in zip(pairs, empty, strict=True):
        rows = np.flatnonzero(is_empty & (log.terminated | is_unknown))
        log.fill(log.columns[after], rows, log.columns[before], rows)
    return ~is_unknown


def _elements(log: Log, roles: list[str], point: str) -> tuple[Parts, Naming]:
    """The observations before and after, or the actions."""
    roles = [role for role in roles if role in log.roles]
    naming, pieces, origins = Naming([], []), [], []
    for twins in zip(*(log[role] for role in roles), strict=True):
        values, known = numbers_or_names(list(twins), point)
        width = values[0].shape[1]
        if not known and width == 1 and all(each.place in log.roles.labels for each in twins):
            known = _labels([log.columns[log.roles.labels[each.place]] for each in twins], values)
        heading = _STRUCT.sub("", names.as_read(twins[0].heading))
        naming.headings.extend(Naming.plain(heading, width).headings)
        naming.names.extend([known] * width)
        pieces.append(np.concatenate(values))
        origins += [twins] * width
    table = np.hstack(pieces)
    if "format" not in log.roles:
        _name_ids(table, naming, origins, roles == ["action"])
    for i in np.flatnonzero(abs(table).max(axis=0) > _LARGEST):
        for column, part in zip(origins[i], np.split(table[:, [i]], len(roles)), strict=True):
            column.refuse(abs(part) > _LARGEST, _TOO_LARGE)
    return dict(zip(roles, np.split(table, len(roles)), strict=True)), naming


def _labels(columns: list[Column], values: list[Floats]) -> list[str]:
    name_of: dict[int, str] = {}
    for column, numbers in zip(columns, values, strict=True):
        is_odd = (numbers < 0) | (numbers > _MOST_NAMES) | (numbers % 1 != 0)
        column.refuse(is_odd, "the number beside it must be whole, from 0 up")
        for number, row in zip(*np.unique(numbers, return_index=True), strict=True):
            name_of.setdefault(int(number), names.as_read(text_of(column.cells[row])))
    return [name_of.get(number, "") for number in range(max(name_of) + 1)]


def _rewards_and_propensities(log: Log, point: str) -> Parts:
    sheet, roles = log.sheet, log.roles
    stated = {"reward", "cost"} & roles.stated
    if "reward" in roles and "cost" in roles and not stated:
        reward, cost = (flag(sheet, role, roles[role]) for role in ("reward", "cost"))
        fix = f"add {reward} to read only the reward, and {cost} as well to subtract the cost"
        raise question(sheet, "there are both a reward and a cost", fix)
    found = {"reward": np.zeros((len(log), 1))}
    for role, sign in ("reward", 1), ("cost", -1):
        for column in log[role] * (role in stated or not any(roles[each] for each in stated)):
            values = column.numbers(point, 1)
            column.refuse(abs(values) > _LARGEST, _TOO_LARGE)
            found["reward"] += sign * values
    if "reward" not in roles:
        log.assumed.append(f"The reward is minus the column {log['cost'][0].heading!r}.")
    for column in log["propensity"]:
        values = found["propensity"] = column.numbers(point, 1)
        fix = "write the probability of the action taken, above 0 and at most 1"
        column.refuse((values <= 0) | (values > 1 + 1e-6), fix)
    return found


def is_discrete(values: Floats, are_named: bool = False) -> bool:
    """Whether a table can have a row for every combination within their ranges."""
    if (values % 1).any() or abs(values).max() > _EXACT:
        return False
    span = np.log(np.ptp(values, axis=0) + 1).sum()
    if span <= np.log(MAX_INPUTS) or (are_named and values.shape[1] == 1):
        return True
    if span > np.log(MAX_FEATURES):
        return False
    return are_named or _OFTEN * len(distinct(values)[0]) <= len(values)


def _name_ids(table: Floats, naming: Naming, origins: list, are_actions: bool) -> None:
    """Numbers far-apart ids from 0, in place, and keeps their digits as their names.

    Each row of `table` is one appearance of a state. `origins` has the log's columns for each of
    its own.
    """
    # An agent weighs every action in the range at each step, so they must be fewer.
    are_many = are_actions and np.ptp(table) > MAX_INPUTS
    if (table != table.round()).any() or (is_discrete(table, all(naming.names)) and not are_many):
        return
    ranks, names = table.copy(), list(naming.names)
    for i, column in enumerate(table.T):
        digits = exact(*origins[i]) if abs(column).max() > _EXACT else None
        ids, which = np.unique(np.array(digits, object) if digits else column, return_inverse=True)
        span = np.ptp(column) + 1
        if not names[i] and (span > min(_SPARSE * len(ids), MAX_FEATURES) or digits):
            ranks[:, i], names[i] = which, [str(int(each)) for each in ids]
    # A state that is entered and left once appears twice.
    if np.median(np.bincount(distinct(ranks)[1])) > 2 and is_discrete(ranks, are_named=True):
        table[:], naming.names[:] = ranks, names
