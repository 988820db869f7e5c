"""Step 2 of reading a log: each episode's rows together, from the earliest, and each only once."""

import contextlib
import re

import numpy as np

from rlsuite.arrays import Bools, Ints, distinct
from rlsuite.errors import RlsuiteError
from rlsuite.offline.datasets import cells
from rlsuite.offline.datasets.log import Log
from rlsuite.offline.datasets.roles import COUNTER, flag, listed, question
from rlsuite.offline.datasets.times import Times, holds_dates, read_times
from rlsuite.reading.headings import plain_name
from rlsuite.terminal import counted

# These may be the time or part of the state, so they count only if the rows already follow them.
UNIT_OF_TIME = re.compile(
    r"(?:year|quarter|month|week|day|hour|minute|second|period|round|turn|tick|frame|iteration"
    r"|iter)s?(?:id|index|idx|no|num|number)?"
)


def put_in_order(log: Log, dates: str | None) -> None:
    log.episode, log.has_ids = _episode_ids(log), "episode" in log.roles
    by_episode = np.argsort(log.episode, kind="stable")
    states = log.states(log.roles["obs"], log.roles["next_obs"])

    def breaks(rows: Ints) -> int:
        """The rows that neither end an episode nor lead to the row after them."""
        leads_on = (states[1][rows[:-1]] == states[0][rows[1:]]).all(axis=1)
        leads_on &= np.diff(log.episode[rows]) == 0
        return int((~np.append(leads_on, False) & ~log.ended[rows]).sum())

    as_written = min(np.arange(len(log)), by_episode, key=breaks)
    if times := _find_times(log, by_episode, dates):
        rows = _by_time(log, times, as_written)
        # A time that breaks up rows which follow on is something else, such as a countdown.
        if "next_obs" in log.roles and 2 * breaks(as_written) + 2 < breaks(rows):
            rows = as_written[np.isin(as_written, rows)]
    else:
        backwards = np.lexsort([-np.arange(len(log)), log.episode])
        # With no next observations, the only sign is that each end is its episode's first row.
        ends_early = log.ended[backwards[:-1]] & (np.diff(log.episode[backwards]) == 0)
        is_possible = "next_obs" in log.roles or not ends_early.any()
        is_better = 2 * breaks(backwards) + 2 < breaks(as_written)
        rows = backwards if is_possible and is_better else as_written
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
        # An id may be written only on its episode's first row.
        if not is_blank[0] and len(np.unique(ids[~is_blank])) == (~is_blank).sum():
            ids = ids[np.maximum.accumulate(np.arange(len(log)) * ~is_blank)]
        else:
            cells.refuse_any(log.sheet, place, is_blank[:, None], "every row needs its episode")
        columns.append(ids)
    return distinct(np.column_stack(columns))[1]


def _find_times(log: Log, by_episode: Ints, dates: str | None) -> Times | None:
    sheet, roles = log.sheet, log.roles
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
    for place in [*roles.strays, *roles.asides]:
        is_dated = holds_dates(sheet, place)
        if not (is_dated or UNIT_OF_TIME.fullmatch(plain_name(sheet.headings[place]))):
            continue
        with contextlib.suppress(RlsuiteError):
            found = read_times(sheet, [place], dates)
            signs = np.sign(np.diff(found.values[by_episode]))[goes_on]
            signs *= -1 if is_dated and signs.sum() < 0 else 1
            if signs.size and signs.min() >= 0 and signs.mean() > 0.5:
                roles.times.append(place)
                roles.strays = [other for other in roles.strays if other != place]
                if times is None and "step" not in roles.stated:
                    roles.give("step", [place])
                    times = found
    if times is not None:
        log.time = times.values
    return times


def _by_time(log: Log, times: Times, as_written: Ints) -> Ints:
    """The rows to keep, in order."""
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
