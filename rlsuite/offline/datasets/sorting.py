"""Sorts a log by its time column, and decides what rows that share a time are."""

import contextlib
import re

import numpy as np

from rlsuite.arrays import Bools, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.io.headings import plain_name
from rlsuite.offline.datasets import cells
from rlsuite.offline.datasets.log import Log
from rlsuite.offline.datasets.roles import COUNTER, flag, listed, question
from rlsuite.offline.datasets.times import Times, holds_dates, read_times

# These may be the time or part of the state, so they count only if the rows already follow them.
_UNIT_OF_TIME = re.compile(
    r"(?:year|quarter|month|week|day|hour|minute|second|period|round|turn|tick|frame|iteration"
    r"|iter|trial)s?(?:id|index|idx|no|num|number)?"
)
_COARSE = 0.1  # the share of rows that are tied, for a clock to be slower than the steps


def may_be_time(log: Log, place: int) -> bool:
    name = plain_name(log.sheet.headings[place])
    return holds_dates(log.sheet, place) or bool(_UNIT_OF_TIME.fullmatch(name))


def find_times(log: Log, dates: str | None) -> Times | None:
    sheet, roles, by_episode = log.sheet, log.roles, np.argsort(log.episode, kind="stable")
    headed = [place for place in roles.times if not cells.blanks(sheet, place).all()]
    for place, twin in roles.next_times.items():
        now, later = log.states([place], [twin])
        if cells.holds_numbers(sheet, place) and (later <= now)[~log.ended, 1].any():
            cause = f"{sheet.headings[place]!r} does not always rise, so it may not be the time"
            state = flag(sheet, "state", sorted([*roles["obs"], place]))
            raise question(sheet, cause, f"list the state's columns, as in {state}")
    counters = [place for place in headed if COUNTER.fullmatch(plain_name(sheet.headings[place]))]
    headed.sort(key=lambda place: "date" not in plain_name(sheet.headings[place]))
    roles.give("step", counters[:1] or headed)
    times = read_times(sheet, roles["step"], dates) if "step" in roles else None
    goes_on = np.diff(log.episode[by_episode]) == 0
    for place in [p for p in roles.strays + roles.asides if may_be_time(log, p)]:
        with contextlib.suppress(RlsuiteError):
            found = read_times(sheet, [place], dates)
            signs = np.sign(np.diff(found.values[by_episode]))[goes_on]
            signs *= -1 if holds_dates(sheet, place) and signs.sum() < 0 else 1
            if signs.size and signs.min() >= 0 and signs.mean() > 0.5:
                roles.strays = [other for other in roles.strays if other != place]
                if times is None and "step" not in roles.stated:
                    roles.give("step", [place])
                    times = found
    if times is not None:
        log.time = times.values
    return times


def by_time(log: Log, times: Times, as_written: Ints, is_chained: bool) -> Ints:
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
    content = log.table([*{*range(len(sheet.columns))}.difference(roles.asides, roles["step"])])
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
