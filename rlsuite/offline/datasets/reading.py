"""Reads a log in three steps: its columns' roles, its rows' order, and its episodes.

Where the data settle a step it goes on, and where they do not it names the flag that does.
"""

import itertools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rlsuite.approx.features import MAX_FEATURES
from rlsuite.approx.regression import MAX_INPUTS
from rlsuite.arrays import Floats, distinct
from rlsuite.errors import unknown
from rlsuite.io import names
from rlsuite.io.files import check_format
from rlsuite.io.numbers import decimal_mark
from rlsuite.io.sheet import Sheet, find_sheet
from rlsuite.io.sheet_settings import SheetSettings
from rlsuite.io.source import Source
from rlsuite.offline.datasets import FORMAT, MAX_MEGABYTES, arrays, episodes, ordering, roles, times
from rlsuite.offline.datasets.log import BLANK, Column, Log, as_table, exact, flag, is_numeric
from rlsuite.spaces.terms import Naming, Terms

_CHOICES = {"dates": times.DATE_ORDERS, "ends": episodes.ENDS, "autoreset": episodes.AUTORESETS}
_NUMBERS = ("state", "next_state", "action", "reward", "cost", "propensity")
_STRUCT = re.compile(r"(?i)^(?:s|states?|obs|observations?)/(?=\D)")  # a field keeps its own name
_MOST_NAMES = 10**7
_OFTEN = 20  # appearances on average, as observation or next observation
_SPARSE = 10  # times as many numbers in a column's range as occur
_EXACT = 2**53
_LARGEST = 1e30  # a return must fit a network's single precision
_TOO_LARGE = f"that is over {_LARGEST:g} in size, too large to learn from; use a larger unit"


def read_log(
    given: object, columns: object, dates: str | None, ends: str | None, autoreset: str | None
) -> tuple[Log, Terms]:
    for name, answer in {"dates": dates, "ends": ends, "autoreset": autoreset}.items():
        if answer is not None and answer not in _CHOICES[name]:
            raise unknown(f"value for {name}", str(answer), _CHOICES[name])

    log = _load(given, roles.stated_columns(columns))
    _read_flags(log)
    roles.check_headings(log)
    if ends:
        log.stated.add("terminated")
    ordering.put_in_order(log, dates)
    roles.settle_state(log)
    # What `collect` wrote has only steps.
    if log["format"] or episodes.drop_padding(log):
        autoreset = "disabled"
    roles.settle_unassigned(log)
    closes = episodes.closing_rows(log)
    terms = _read_values(log)
    episodes.cut(log, closes, terms.observation, ends, autoreset)
    if not len(log):
        raise log.sheet.source.error("no row has a next observation, or a row after it; add those")
    return log, terms


def _load(given: object, stated: roles.Stated) -> Log:
    if not isinstance(given, str | os.PathLike):
        sheet = arrays.sheet_of_object(given)
    elif arrays.holds_arrays(Path(given)):
        sheet = arrays.sheet_of_file(Path(given))
    else:
        source = Source.read(Path(given), MAX_MEGABYTES, "keep fewer rows, or save it as Parquet")
        example = "state,action,reward,next_state,terminated"
        sheet = find_sheet(source, lambda h: roles.missing(Log(Sheet(source, h)), stated), example)
    roles.from_headings(log := Log(sheet), stated)
    log.load()
    for key, settings in SheetSettings(sheet).settings.items():
        for setting in settings:
            cause = f"a dataset cannot set {key}; delete this line"
            if setting.certain:
                raise sheet.source.error(cause, setting.line)
            sheet.source.warn(cause, setting.line)
    return log


def _read_flags(log: Log) -> None:
    for column in log["format"]:
        check_format(Path(log.sheet.source.name), int(column.numbers(".").max()), FORMAT)
    log.terminated, log.truncated = (
        log[role][0].flags()[:, 0] if log[role] else log.ended
        for role in ("terminated", "truncated")
    )
    for column in log["terminated"]:
        if column.blanks.all():
            log.roles["terminated"] = []  # it says nothing, and not that no episode ends
        elif column.name == "notdone":
            log.terminated = ~log.terminated
        # Gym's `done` is set by a time limit too.
        if "termin" not in column.name and (log.terminated & log.truncated).any():
            log.terminated = log.terminated & ~log.truncated
            log.assumed.append("A step that is both done and truncated was cut short.")


def _read_values(log: Log) -> Terms:
    texts = (column.cells for role in _NUMBERS for column in log[role] if column.is_text)
    point = decimal_mark([*itertools.chain(*texts)], log.sheet.separator)
    states = {"obs": log["state"]}
    if log["next_state"]:
        _fill_final_observations(log)
        states["next_obs"] = log["next_state"]
    terms = Terms(_elements(log, states, point), _elements(log, {"action": log["action"]}, point))
    log.parts["reward"] = _rewards(log, point)
    for column in log["propensity"]:
        values = log.parts["propensity"] = column.numbers(point, 1)
        fix = "write the probability of the action taken, above 0 and at most 1"
        column.refuse((values <= 0) | (values > 1 + 1e-6), fix)
    if log["next_mask"]:
        log.parts["nextmask"] = np.hstack([column.flags() for column in log["next_mask"]])
    log.columns = []  # so that leaving out rows no longer copies their cells
    return terms


def _fill_final_observations(log: Log) -> None:
    """An episode's last row may leave empty where it led."""
    empty = [*map(Column.gaps, log["next_state"], log["state"])]
    is_unknown = np.all(empty, axis=0)
    if log["terminated"]:
        is_unknown &= log.lasts
    elif "terminated" not in log.stated:
        log.terminated = is_unknown & ~log.truncated
    for before, after, is_empty in zip(log["state"], log["next_state"], empty, strict=True):
        rows = np.flatnonzero(is_empty & (log.terminated | is_unknown))
        after.fill(rows, before, rows)
    log.has_next = ~is_unknown


def _rewards(log: Log, point: str) -> Floats:
    stated = [role for role in ("reward", "cost") if role in log.stated]
    if log["reward"] and log["cost"] and not stated:
        reward, cost = flag("reward", log["reward"]), flag("cost", log["cost"])
        fix = f"add {reward} to read only the reward, and {cost} as well to subtract the cost"
        raise log.question("there are both a reward and a cost", fix)
    total = np.zeros((len(log), 1))
    for column in [each for role in stated for each in log[role]] or log.payoff:
        values = column.numbers(point, 1)
        column.refuse(abs(values) > _LARGEST, _TOO_LARGE)
        total += -values if column in log["cost"] else values
    if not log["reward"]:
        log.assumed.append(f"The reward is minus the column {log['cost'][0]}.")
    return total


def _elements(log: Log, parts: dict[str, list[Column]], point: str) -> Naming:
    """Reads the observations before and after, which share their names, or the actions."""
    naming, pieces, origins = Naming([], []), [], []
    for twins in zip(*parts.values(), strict=True):
        values, known = _names(twins, point) if _are_names(twins, point) else _numbers(twins, point)
        if not known and values.shape[1] == 1 and all(each in log.labels for each in twins):
            known = _labels([log.labels[each] for each in twins], values)
        heading = _STRUCT.sub("", names.as_read(twins[0].heading))
        naming.headings.extend(Naming.plain(heading, values.shape[1]).headings)
        naming.names.extend([known] * values.shape[1])
        pieces.append(values)
        origins += [twins] * values.shape[1]
    table = np.hstack(pieces)
    if not log["format"]:
        _name_ids(table, naming, origins, "action" in parts)
    for i in np.flatnonzero(abs(table).max(axis=0) > _LARGEST):
        for column, part in zip(origins[i], np.split(table[:, i], len(parts)), strict=True):
            column.refuse(abs(part) > _LARGEST, _TOO_LARGE)
    log.parts |= zip(parts, np.split(table, len(parts)), strict=True)
    return naming


def _are_names(columns: Sequence[Column], point: str) -> bool:
    """A lone word among numbers is a slip. One that recurs is a name, and then they all are."""
    are_plain = point == "." and all(column.plain is not None for column in columns)
    if are_plain or not all(column.is_text for column in columns):
        return False
    counts = sum((Counter(column.cells) for column in columns), Counter())
    words = {text: n for text, n in counts.items() if not is_numeric(text)}
    if any(map(BLANK.fullmatch, words)):
        return 2 * len(words) > len(counts)  # an error either way; this chooses its wording
    has_units = 2 * sum(bool(re.fullmatch(r"\W*\d+[.,]\d+\s*\D*", w)) for w in words) > len(counts)
    return bool(words) and not has_units and (len(words) == len(counts) or min(words.values()) > 1)


def _numbers(columns: Sequence[Column], point: str) -> tuple[Floats, None]:
    first = columns[0].numbers(point)
    return np.vstack([first, *(twin.numbers(point, first.shape[1]) for twin in columns[1:])]), None


def _names(columns: Sequence[Column], point: str) -> tuple[Floats, list[str] | None]:
    """The number of each cell, one column after the other, and the name of each number."""
    cells = [column.parse(_name) for column in columns]
    same = names.unified(cells, point)
    in_order = (name for each in cells for name in dict.fromkeys(each))
    number_of = names.numbered(same.get(name, name) for name in in_order)
    for name, other in names.lookalikes(number_of, _folded)[:1]:
        cause = f"{name!r} and {other!r} are read as two names; spell them alike if not"
        columns[0].sheet.source.warn(cause)
    number_of_any = number_of | {name: number_of[usual] for name, usual in same.items()}
    return np.vstack([as_table([*map(number_of_any.get, each)]) for each in cells]), [*number_of]


def _name(cell: str) -> str:
    if cell.strip() and BLANK.fullmatch(cell):
        raise ValueError("that marks a missing value; fill it in, or delete the row")
    return names.parse(cell)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _labels(columns: list[Column], values: Floats) -> list[str]:
    name_of: dict[int, str] = {}
    for column, numbers in zip(columns, np.split(values, len(columns)), strict=True):
        is_odd = (numbers < 0) | (numbers > _MOST_NAMES) | (numbers % 1 != 0)
        column.refuse(is_odd, "the number beside it must be whole, from 0 up")
        texts = column.as_text()
        for number, row in zip(*np.unique(numbers, return_index=True), strict=True):
            name_of.setdefault(int(number), names.as_read(texts[row]))
    return [name_of.get(number, "") for number in range(max(name_of) + 1)]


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
