"""Step 2 of reading a log: each episode's rows together, from the earliest, and each only once."""

import contextlib
import re

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints, distinct
from rlsuite.errors import RlsuiteError
from rlsuite.io import names
from rlsuite.offline.datasets.log import Column, Log, flag, listed
from rlsuite.offline.datasets.roles import STREAM
from rlsuite.offline.datasets.times import COUNTER, Times, holds_dates, may_be_time, read_times
from rlsuite.terminal import counted

_FIRST = re.compile(r"isfirst|episodestarts?")  # true where an episode begins
_MOST_STREAMS, _SAMPLE = 256, 5000
_COARSE = 0.1  # the share of rows that are tied, for a clock to be slower than the steps


def put_in_order(log: Log, dates: str | None) -> None:
    ids = [_ids(column) for column in log["episode"]]
    log.episode, log.has_ids = distinct(np.column_stack([log.episode, *ids]))[1], bool(ids)
    orders = _Orders(log)
    rows = orders.by_time(dates)
    rows = orders.by_rows() if rows is None else rows
    if (np.diff(rows) < 0).any():
        log.assumed.append("Each episode's rows were put together and in order.")
    if repeats := len(log) - len(rows):
        log.assumed.append(f"Left out {counted(repeats, 'row')} that repeated another exactly.")
    log.keep(rows)
    log.episode = np.cumsum(np.append(False, ~log.same_id()))


def _ids(column: Column) -> Ints:
    """Numbers that rise as an episode column's ids do, so that 9 comes before 10."""
    if _FIRST.fullmatch(column.name):
        return np.cumsum(column.flags(), dtype=np.int64)
    if column.is_text:
        texts = column.parse(lambda text: text.strip() and names.value_of(names.parse(text)))
        rank_of = {text: i for i, text in enumerate(sorted(set(texts), key=lambda x: (len(x), x)))}
        ids: Ints = np.array([*map(rank_of.get, texts)])
    else:
        ids = distinct(column.cells.reshape(len(column.cells), -1))[1]
    # An id may be written only on its episode's first row.
    is_blank = column.blanks
    if is_blank[0] or len(np.unique(ids[~is_blank])) < (~is_blank).sum():
        column.refuse(is_blank, "every row needs its episode")
    return ids[np.maximum.accumulate(np.arange(len(ids)) * ~is_blank)]


class _Orders:
    """Weighs orders of the rows by whether they follow on, and by where their episodes end."""

    def __init__(self, log: Log) -> None:
        self.log, self.has_next = log, bool(log["next_state"])
        self.start, self.end = log.states(log["state"], log["next_state"])
        if self.has_next and not log.has_ids and (n := self._streams()) > 1:
            log.episode, log.has_ids = np.arange(len(log)) % n, True
            log.assumed.append(f"The rows are those of {n} environments in turn.")
        self.written, self.by_id = np.arange(len(log)), np.argsort(log.episode, kind="stable")
        if not _ids_restart(log):
            self.written = min(self.written, self.by_id, key=self._breaks)

    def _streams(self) -> int:
        """How many environments take turns, as a vector environment's are written."""
        start, end, goes_on = self.start[:_SAMPLE], self.end[:_SAMPLE], ~self.log.ended[:_SAMPLE]
        for n in range(1, min(_MOST_STREAMS, len(start) // 10) + 1):
            if goes_on[:-n].mean() > 0.2 and (end[:-n] == start[n:])[goes_on[:-n]].all():
                return n
        return 1

    def _jumps(self, rows: Ints) -> int:
        """The rows that go on to one which starts elsewhere than they led."""
        is_elsewhere = (self.end[rows[:-1]] != self.start[rows[1:]]).any(axis=1)
        return int((is_elsewhere & self.log.same_id(rows) & ~self.log.ended[rows[:-1]]).sum())

    def _breaks(self, rows: Ints) -> int:
        """The rows that neither end an episode nor lead to the row after them."""
        stops = np.append(~self.log.same_id(rows), True) & ~self.log.ended[rows]
        return int(stops.sum()) + self._jumps(rows)

    def _ends_early(self, rows: Ints) -> bool:
        return bool((self.log.ended[rows[:-1]] & self.log.same_id(rows)).any())

    def _favours(self, rows: Ints, other: Ints) -> bool:
        ours, theirs = self._breaks(rows), self._breaks(other)
        return 2 * ours + 2 < theirs or (self.has_next and ours == 0 and theirs > 1)

    def by_rows(self) -> Ints:
        """As written, unless they clearly run backwards or in the order of their row numbers."""
        options = [self.written[::-1]]
        if not self.has_next:  # the only sign is then that each end is its episode's first row
            options = [rows for rows in options if not self._ends_early(rows)]
        elif self._jumps(self.written):
            options += [np.lexsort([c.codes[:, 0], self.log.episode]) for c in self.log.notes]
        better = (rows for rows in options if self._favours(rows, self.written))
        return min(better, key=self._breaks, default=self.written)

    def by_time(self, dates: str | None) -> Ints | None:
        """The rows to keep, in order, or None if the log has no time."""
        log, written = self.log, self.written
        is_chained = self.has_next and not self._jumps(written)
        is_chained = is_chained and len(log) > 2 * self._breaks(written) + 2
        try:
            times = self._find_times(dates)
        except RlsuiteError:
            are_unique = len(distinct(log.table(log["episode"] + log["step"]))[0]) == len(log)
            if not (is_chained and are_unique) or "step" in log.stated or any(log.times.values()):
                raise
            return written  # the rows show their order, and none can be a repeat
        if times is None:
            return None
        rows = self._without_ties(self._sorted(times), times, is_chained)
        # A time that breaks up rows which follow on is something else, such as a countdown.
        if self.has_next and self._favours(written, rows):
            return written[np.isin(written, rows)]
        is_worse = self._ends_early(rows) and not self._ends_early(written)
        if is_worse and not self.has_next and "step" not in log.stated:
            cause = f"in the order of {listed(log['step'])}, rows follow an episode's end"
            fix = f"add {flag('step', log['step'])} if it is the time, and otherwise {flag('step')}"
            raise log.question(cause, f"{fix}, with --column state=… if it is part of the state")
        return rows

    def _find_times(self, dates: str | None) -> Times | None:
        log = self.log
        for column, twin in log.times.items():
            now, later = log.states([column], [twin] if twin else [])
            if twin and column.holds_numbers() and (later <= now)[~log.ended, 1].any():
                cause = f"{column} does not always rise, so it may not be the time"
                state = flag("state", sorted([*log["state"], column], key=lambda c: c.place))
                raise log.question(cause, f"list the state's columns, as in {state}")
        headed = [column for column in log.times if not column.blanks.all()]
        counters = [column for column in headed if COUNTER.fullmatch(column.name)]
        log.give("step", counters[:1] or sorted(headed, key=lambda c: "date" not in c.name))
        times = read_times(log["step"], dates) if log["step"] else None
        for column in filter(may_be_time, log.unassigned + log.notes):
            with contextlib.suppress(RlsuiteError):
                found = read_times([column], dates)
                signs = np.sign(np.diff(found.values[self.by_id]))[log.same_id(self.by_id)]
                signs *= -1 if holds_dates(column) and signs.sum() < 0 else 1
                if signs.size and signs.min() >= 0 and signs.mean() > 0.5:
                    log.unassigned = [other for other in log.unassigned if other != column]
                    if log.is_open("step"):
                        log.give("step", [column])
                        times = found
        return times

    def _sorted(self, times: Times) -> Ints:
        log = self.log
        log.time = times.values
        # Episodes that are already in one piece each keep their order.
        same_id = log.same_id()
        if (~same_id).sum() == log.episode.max() and (np.diff(log.time) >= 0)[same_id].all():
            return np.arange(len(log))
        rows = np.lexsort([log.time, log.episode])
        if times.may_wrap and not np.array_equal(rows, self.by_id):
            fix = f"give it whole dates, or if the rows are in order add {flag('step')}"
            raise log.question(f"{listed(log['step'])} may run past midnight or New Year", fix)
        return rows

    def _without_ties(self, rows: Ints, times: Times, is_chained: bool) -> Ints:
        """`is_chained` says that as they are written, the rows all follow on."""
        log, written = self.log, self.written
        if not (is_tied := _is_tied(log, rows)).any():
            return rows
        content = log.table([each for each in log.columns if each not in log.notes + log["step"]])
        differs = is_tied & (content[rows] != content[np.roll(rows, 1)]).any(axis=1)
        never_falls = (np.diff(log.time[written]) >= 0)[log.same_id(written)].all()
        if is_chained and never_falls and differs.sum() > max(_COARSE * len(log), 2):
            return written
        # With no ids, a log whose episodes are all alike is mostly repeats.
        if times.is_counter and (differs.any() or (not log.has_ids and is_tied.mean() > 0.5)):
            for each in written, written[::-1]:
                if (found := _with_restarts(log, each, content, differs.any())) is not None:
                    return found
        for at in np.flatnonzero(differs)[:1]:
            other = f"{log.sheet.source.unit} {log.sheet.lines[rows[at - 1]]}"
            cause = f"this row differs from {other}, but has the same {listed(log['step'])}"
            fix = "delete one, name the columns that tell them apart with --column episode="
            fix += "HEADING,… or --column step=HEADING,…, or if the rows are in order add"
            raise log.question(cause, f"{fix} {flag('step')}", row=rows[at])
        return rows[~is_tied]


def _ids_restart(log: Log) -> bool:
    """Whether whole episodes are numbered from the start again, as for each run or each user."""
    blocks = log.episode[np.append(True, ~log.same_id())]
    is_counted = ((np.diff(blocks) == 1) | (blocks[1:] == 0)).all()
    are_streams = any(STREAM.fullmatch(column.name) for column in log["episode"])
    return is_counted and 2 * len(blocks) <= len(log) and not are_streams


def _is_tied(log: Log, rows: Ints) -> Bools:
    """Whether each has the episode and the time of the one before."""
    return np.append(False, log.same_id(rows) & (np.diff(log.time[rows]) == 0))


def _with_restarts(log: Log, rows: Ints, content: Floats, differ: bool) -> Ints | None:
    """The rows, if the step number starts again for each episode, as when logs were joined."""
    step = np.unique(log.time, return_inverse=True)[1]
    is_repeat = _is_tied(log, rows) & (content[rows] == content[np.roll(rows, 1)]).all(axis=1)
    # Two episodes of one step may well be alike.
    may_be_episode = (step == 0) & (log.ended | (not log.ended.any())) & (not log.has_ids)
    rows = rows[~is_repeat | may_be_episode[rows]]
    step, ended = step[rows], log.ended[rows]
    is_first = np.append(True, ~log.same_id(rows) | (np.diff(step) <= 0))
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
