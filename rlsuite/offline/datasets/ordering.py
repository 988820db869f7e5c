"""Step 2 of reading a log: each episode's rows together, from the earliest, and each only once."""

import re

import numpy as np

from rlsuite.arrays import Bools, Ints, distinct
from rlsuite.errors import RlsuiteError
from rlsuite.io.headings import plain_name
from rlsuite.offline.datasets import cells
from rlsuite.offline.datasets.log import Log
from rlsuite.offline.datasets.roles import STREAM, flag, listed, question
from rlsuite.offline.datasets.sorting import by_time, find_times
from rlsuite.terminal import counted

_FIRST = re.compile(r"isfirst|episodestarts?")  # true where an episode begins
_MOST_STREAMS, _SAMPLE = 256, 5000


class _Evidence:
    """What the rows themselves say of an order: whether they follow on, and where they end."""

    def __init__(self, log: Log) -> None:
        self.log, self.has_next = log, "next_obs" in log.roles
        self.start, self.end = log.states(log.roles["obs"], log.roles["next_obs"])

    def _goes_on(self, rows: Ints) -> Bools:
        return np.diff(self.log.episode[rows]) == 0

    def jumps(self, rows: Ints) -> Bools:
        """The rows that go on to one which starts elsewhere than they led."""
        is_elsewhere = (self.end[rows[:-1]] != self.start[rows[1:]]).any(axis=1)
        return is_elsewhere & self._goes_on(rows) & ~self.log.ended[rows[:-1]]

    def breaks(self, rows: Ints) -> int:
        """The rows that neither end an episode nor lead to the row after them."""
        stops = np.append(~self._goes_on(rows), True) & ~self.log.ended[rows]
        return int(stops.sum() + self.jumps(rows).sum())

    def ends_early(self, rows: Ints) -> bool:
        return bool((self.log.ended[rows[:-1]] & self._goes_on(rows)).any())

    def favours(self, rows: Ints, other: Ints) -> bool:
        ours, theirs = self.breaks(rows), self.breaks(other)
        return 2 * ours + 2 < theirs or (self.has_next and ours == 0 and theirs > 1)

    def streams(self) -> int:
        """How many environments take turns, as a vector environment's are written."""
        start, end, goes_on = self.start[:_SAMPLE], self.end[:_SAMPLE], ~self.log.ended[:_SAMPLE]
        for n in range(1, min(_MOST_STREAMS, len(start) // 10) + 1):
            if goes_on[:-n].mean() > 0.2 and (end[:-n] == start[n:])[goes_on[:-n]].all():
                return n
        return 1


def put_in_order(log: Log, dates: str | None) -> None:
    log.episode, log.has_ids = _episode_ids(log), "episode" in log.roles
    evidence = _Evidence(log)
    if evidence.has_next and not log.has_ids and (n := evidence.streams()) > 1:
        log.episode, log.has_ids = np.arange(len(log)) % n, True
        log.assumed.append(f"The rows are those of {n} environments in turn.")
    as_written = np.arange(len(log))
    if not _restarts(log):
        as_written = min(as_written, np.argsort(log.episode, kind="stable"), key=evidence.breaks)
    rows = _ordered_by_time(log, evidence, as_written, dates)
    rows = _ordered_by_rows(log, evidence, as_written) if rows is None else rows
    if (np.diff(rows) < 0).any():
        log.assumed.append("Each episode's rows were put together and in order.")
    if repeats := len(log) - len(rows):
        log.assumed.append(f"Left out {counted(repeats, 'row')} that repeated another exactly.")
    log.keep(rows)
    log.episode = np.cumsum(np.diff(log.episode, prepend=log.episode[0]) != 0)


def _episode_ids(log: Log) -> Ints:
    """Numbers that rise as the ids do."""
    columns: list[Ints] = [np.zeros(len(log), np.int64)]
    for place in log.roles["episode"]:
        ids, is_blank = cells.ranks(log.sheet, place), cells.blanks(log.sheet, place)
        if _FIRST.fullmatch(plain_name(log.sheet.headings[place])):
            ids = np.cumsum(cells.flags(log.sheet, place), dtype=np.int64)
        # An id may be written only on its episode's first row.
        elif not is_blank[0] and len(np.unique(ids[~is_blank])) == (~is_blank).sum():
            ids = ids[np.maximum.accumulate(np.arange(len(log)) * ~is_blank)]
        else:
            cells.refuse_any(log.sheet, place, is_blank[:, None], "every row needs its episode")
        columns.append(ids)
    return distinct(np.column_stack(columns))[1]


def _restarts(log: Log) -> bool:
    """Whether whole episodes are numbered from the start again, as for each run or each user."""
    blocks = log.episode[np.diff(log.episode, prepend=-1) != 0]
    names = (plain_name(log.sheet.headings[place]) for place in log.roles["episode"])
    is_counted = ((np.diff(blocks) == 1) | (blocks[1:] == 0)).all()
    return is_counted and 2 * len(blocks) <= len(log) and not any(map(STREAM.fullmatch, names))


def _ordered_by_time(
    log: Log, evidence: _Evidence, as_written: Ints, dates: str | None
) -> Ints | None:
    """None if the log has no time."""
    sheet, roles = log.sheet, log.roles
    is_chained = evidence.has_next and not evidence.jumps(as_written).any()
    is_chained &= len(log) > 2 * evidence.breaks(as_written) + 2
    try:
        times = find_times(log, dates)
    except RlsuiteError:
        are_unique = len(distinct(log.table(roles["episode"] + roles["step"]))[0]) == len(log)
        if not (is_chained and are_unique) or "step" in roles.stated or roles.next_times:
            raise
        return as_written  # the rows show their order, and none can be a repeat
    if times is None:
        return None
    rows = by_time(log, times, as_written, is_chained)
    # A time that breaks up rows which follow on is something else, such as a countdown.
    if evidence.has_next and evidence.favours(as_written, rows):
        return as_written[np.isin(as_written, rows)]
    is_worse = evidence.ends_early(rows) and not evidence.ends_early(as_written)
    if is_worse and not evidence.has_next and "step" not in roles.stated:
        cause = f"in the order of {listed(sheet, roles['step'])}, rows follow an episode's end"
        fix = f"add {flag(sheet, 'step', roles['step'])} if it is the time, and otherwise "
        fix += f"{flag(sheet, 'step')}, with --column state=… if it is part of the state"
        raise question(sheet, cause, fix)
    return rows


def _ordered_by_rows(log: Log, evidence: _Evidence, as_written: Ints) -> Ints:
    """As written, unless they clearly run backwards or in the order of their row numbers."""
    options = [as_written[::-1]]
    if not evidence.has_next:  # the only sign is then that each end is its episode's first row
        options = [rows for rows in options if not evidence.ends_early(rows)]
    elif evidence.jumps(as_written).any():
        numbers = (log.table([place])[:, 1] for place in log.roles.asides)
        options += [np.lexsort([each, log.episode]) for each in numbers]
    better = (rows for rows in options if evidence.favours(rows, as_written))
    return min(better, key=evidence.breaks, default=as_written)
