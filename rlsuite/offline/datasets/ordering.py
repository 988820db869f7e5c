"""Step 2 of reading a log: each episode's rows together, from the earliest, and each only once."""

import contextlib
import re

import numpy as np

from rlsuite.arrays import Bools, Ints, distinct
from rlsuite.errors import RlsuiteError
from rlsuite.offline.datasets.log import Log
from rlsuite.offline.datasets.roles import COUNTER, STREAM, flag, listed, question
from rlsuite.offline.datasets.times import Times, holds_dates, may_be_time, read_times
from rlsuite.terminal import counted

_FIRST = re.compile(r"isfirst|episodestarts?")  # true where an episode begins
_MOST_STREAMS, _SAMPLE = 256, 5000
_COARSE = 0.1  # the share of rows that are tied, for a clock to be slower than the steps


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
    for column in log["episode"]:
        ids, is_blank = column.ranks(), column.blanks
        if _FIRST.fullmatch(column.name):
            ids = np.cumsum(column.flags(), dtype=np.int64)
        # An id may be written only on its episode's first row.
        elif not is_blank[0] and len(np.unique(ids[~is_blank])) == (~is_blank).sum():
            ids = ids[np.maximum.accumulate(np.arange(len(log)) * ~is_blank)]
        else:
            column.refuse(is_blank, "every row needs its episode")
        columns.append(ids)
    return distinct(np.column_stack(columns))[1]


def _restarts(log: Log) -> bool:
    """Whether whole episodes are numbered from the start again, as for each run or each user."""
    blocks = log.episode[np.diff(log.episode, prepend=-1) != 0]
    names = (column.name for column in log["episode"])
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
        times = _find_times(log, dates)
    except RlsuiteError:
        are_unique = len(distinct(log.table(roles["episode"] + roles["step"]))[0]) == len(log)
        if not (is_chained and are_unique) or "step" in roles.stated or roles.next_times:
            raise
        return as_written  # the rows show their order, and none can be a repeat
    if times is None:
        return None
    rows = _sorted(log, times, as_written, is_chained)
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
        numbers = (log.table([place])[:, 1] for place in log.roles.notes)
        options += [np.lexsort([each, log.episode]) for each in numbers]
    better = (rows for rows in options if evidence.favours(rows, as_written))
    return min(better, key=evidence.breaks, default=as_written)


def _find_times(log: Log, dates: str | None) -> Times | None:
    sheet, roles, by_episode = log.sheet, log.roles, np.argsort(log.episode, kind="stable")
    headed = [place for place in roles.times if not log.columns[place].blanks.all()]
    for place, twin in roles.next_times.items():
        now, later = log.states([place], [twin])
        if log.columns[place].holds_numbers() and (later <= now)[~log.ended, 1].any():
            cause = f"{sheet.headings[place]!r} does not always rise, so it may not be the time"
            state = flag(sheet, "state", sorted([*roles["obs"], place]))
            raise question(sheet, cause, f"list the state's columns, as in {state}")
    counters = [place for place in headed if COUNTER.fullmatch(log.columns[place].name)]
    headed.sort(key=lambda place: "date" not in log.columns[place].name)
    roles.give("step", counters[:1] or headed)
    times = read_times(log["step"], dates) if "step" in roles else None
    goes_on = np.diff(log.episode[by_episode]) == 0
    for place in [p for p in roles.unassigned + roles.notes if may_be_time(log.columns[p])]:
        with contextlib.suppress(RlsuiteError):
            found = read_times([log.columns[place]], dates)
            signs = np.sign(np.diff(found.values[by_episode]))[goes_on]
            signs *= -1 if holds_dates(log.columns[place]) and signs.sum() < 0 else 1
            if signs.size and signs.min() >= 0 and signs.mean() > 0.5:
                roles.unassigned = [other for other in roles.unassigned if other != place]
                if times is None and "step" not in roles.stated:
                    roles.give("step", [place])
                    times = found
    if times is not None:
        log.time = times.values
    return times


def _sorted(log: Log, times: Times, as_written: Ints, is_chained: bool) -> Ints:
    """The rows to keep, in order. `is_chained` says that `as_written` they all follow on."""
    sheet, roles = log.sheet, log.roles
    # Episodes that are already in one piece each keep their order.
    is_new = np.diff(log.episode, prepend=-1) != 0
    is_later = np.diff(log.time, prepend=0) >= 0
    rows = np.lexsort([log.time, log.episode])
    if is_new.sum() == log.episode.max() + 1 and (is_new | is_later).all():
        rows = np.arange(len(log))
    elif times.may_wrap() and not np.array_equal(rows, np.argsort(log.episode, kind="stable")):
        cause = f"{listed(sheet, roles['step'])} may run past midnight or New Year"
        fix = f"give it whole dates, or if the rows are in order add {flag(sheet, 'step')}"
        raise question(sheet, cause, fix)
    is_tied = _is_tied(log, rows)
    if not is_tied.any():
        return rows
    content = log.table([*{*range(len(sheet.columns))}.difference(roles.notes, roles["step"])])
    differs = is_tied & (content[rows] != content[np.roll(rows, 1)]).any(axis=1)
    never_falls = (np.diff(log.time[as_written]) >= 0)[np.diff(log.episode[as_written]) == 0].all()
    if is_chained and never_falls and differs.sum() > max(_COARSE * len(log), 2):
        return as_written
    # With no ids, a log whose episodes are all alike is mostly repeats.
    if times.is_counter and (differs.any() or (not log.has_ids and is_tied.mean() > 0.5)):
        for each in as_written, as_written[::-1]:
            if (found := _with_restarts(log, each, content, differs.any())) is not None:
                return found
    for at in np.flatnonzero(differs)[:1]:
        other = sheet.source.at(sheet.lines[rows[at - 1]]).removeprefix(f"{sheet.source.name}, ")
        raise question(
            sheet,
            f"this row differs from {other}, but has the same {listed(sheet, roles['step'])}",
            "delete one, name the columns that tell them apart with --column episode=HEADING,… or "
            f"--column step=HEADING,…, or if the rows are in order add {flag(sheet, 'step')}",
            line=sheet.lines[rows[at]],
        )
    return rows[~is_tied]


def _is_tied(log: Log, rows: Ints) -> Bools:
    """Whether each has the episode and the time of the one before."""
    return np.append(False, (np.diff(log.episode[rows]) == 0) & (np.diff(log.time[rows]) == 0))


def _with_restarts(log: Log, rows: Ints, content: np.ndarray, differ: bool) -> Ints | None:
    """The rows, if the step number starts again for each episode, as when logs were joined."""
    step = np.unique(log.time, return_inverse=True)[1]
    is_repeat = _is_tied(log, rows) & (content[rows] == content[np.roll(rows, 1)]).all(axis=1)
    # Two episodes of one step may well be alike.
    may_be_episode = (step == 0) & (log.ended | (not log.ended.any())) & (not log.has_ids)
    rows = rows[~is_repeat | may_be_episode[rows]]
    step, ended = step[rows], log.ended[rows]
    is_first = np.append(True, (np.diff(log.episode[rows]) != 0) | (np.diff(step) <= 0))
    is_restart = is_first.copy()
    is_restart[np.unique(log.episode[rows], return_index=True)[1]] = False
    is_flagged = np.roll(ended, 1)[is_restart].all() and not log.has_ids
    has_gaps = (np.diff(step) != 1)[~is_first[1:]].any()
    if (step[is_restart] != 0).any() or (has_gaps and not is_flagged):
        return None
    # A lone row may as well be a second version of another, and so may a lone restart.
    is_lone = is_first & np.roll(is_first, -1)
    n_clear = (is_restart & ~is_lone & ~np.roll(is_lone, 1)).sum()
    if not (is_flagged or n_clear > 1 or (differ and n_clear == is_restart.sum())):
        return None
    log.episode[rows], log.has_ids = np.cumsum(is_first), True
    return rows
