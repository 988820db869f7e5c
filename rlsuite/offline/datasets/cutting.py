"""Step 3 of reading a log: which rows are steps, and how each episode ends."""

import numpy as np

from rlsuite.agents.encoding.terms import Naming
from rlsuite.arrays import Bools
from rlsuite.offline.datasets import episodes
from rlsuite.offline.datasets.autoreset import without_dummy_steps
from rlsuite.offline.datasets.episodes import Parts
from rlsuite.offline.datasets.log import Log
from rlsuite.offline.datasets.roles import COUNTER, question
from rlsuite.reading.headings import plain_name
from rlsuite.terminal import counted

ENDS = ("terminated", "truncated", "censored")
_TO_SEEM_TERMINAL = 3  # arrivals in a state that is never left
_TO_SEEM_REGULAR = 3  # episodes of one length


def cut(log: Log, parts: Parts, naming: Naming, ends: str | None, autoreset: str | None) -> Parts:
    """`parts` has a row for each of the log's, and "closes" marks those that are only a state."""
    _cut_at_missing_steps(log)
    parts = parts | {"terminated": log.terminated[:, None], "truncated": log.truncated[:, None]}
    parts |= {"episode": log.episode, "time": log.time, "line": np.array(log.sheet.lines)}
    parts["has_next"] = np.ones(len(log), np.bool_) if "next_obs" in parts else ~log.lasts
    if "next_obs" not in parts:
        following = np.roll(parts["obs"], -1, axis=0)
        parts["next_obs"] = np.where(parts["has_next"][:, None], following, parts["obs"])
    closes = parts.pop("closes")
    for role in "terminated", "truncated":
        parts[role] = parts[role] | np.roll(parts[role] & closes[:, None], -1, axis=0)
    parts = episodes.taken(parts, ~closes)
    if autoreset != "disabled":
        parts = without_dummy_steps(log, parts, autoreset)
    _settle_ends(log, parts, naming, ends)

    is_last = np.append(np.diff(parts.pop("episode")) != 0, True)
    is_lost = ~parts.pop("has_next") & ~parts["terminated"][:, 0]
    is_cut = (is_last & log.has_ids) | np.roll(is_lost, -1)
    parts["truncated"] = parts["truncated"] | (is_cut[:, None] & ~parts["terminated"])
    if "next_obs" not in log.roles:
        log.assumed.append("There are no next observations, so each is that of the following row.")
    if is_lost.any():
        log.assumed.append(f"Left out {counted(is_lost.sum(), 'row')} with no next observation.")
    if not (log.has_ids or "truncated" in log.roles or "next_obs" not in log.roles):
        del parts["truncated"]
    del parts["time"]
    return episodes.taken(parts, ~is_lost)


def _cut_at_missing_steps(log: Log) -> None:
    """The row after a gap in the step numbers does not show where the one before it led."""
    places = log.roles["step"]
    if "next_obs" in log.roles or len(places) != 1:
        return
    strides = np.diff(log.time, append=np.inf)
    if COUNTER.fullmatch(plain_name(log.sheet.headings[places[0]])):
        is_gap = (strides > 1) & ~log.lasts
        if 4 * is_gap.sum() < (strides == 1).sum():
            log.truncated = log.truncated | is_gap


def _settle_ends(log: Log, parts: Parts, naming: Naming, ends: str | None) -> None:
    """Decides whether the episodes that just stop have ended, or were cut short."""
    jumps = np.append(episodes.beginnings(parts)[1:], True)
    is_last = np.append(np.diff(parts["episode"]) != 0, True) if log.has_ids else jumps
    stops = is_last & ~episodes.ends(parts)
    is_latest = parts["time"] == parts["time"].max()
    if ends == "censored" and "step" not in log.roles:
        raise question(log.sheet, "--ends censored needs the time", "add --column step=HEADING")
    if ends in ("terminated", "censored"):
        ended = stops & ~is_latest if ends == "censored" else stops
        parts["terminated"] = parts["terminated"] | ended[:, None]
    if ends or "terminated" in log.roles:
        return
    if parts["terminated"].any():
        then = "an episode ends where its next observation is empty"
    elif (ended := _never_left(parts)).any():
        parts["terminated"] = ended[:, None]
        first, *more = map(naming.text, np.unique(parts["next_obs"][ended], axis=0))
        then = f"an episode ends in a state that is never left: {first:.60}"
        then += f" and {len(more):,} more" * bool(more)
    elif not _has_episodes(log, parts, stops):
        then = "the task is taken never to end"
    elif _is_time_limit(parts, is_last):
        then = "the episodes, which are all of one length, are taken to be cut by a time limit"
    else:
        fix = "add --ends terminated if they are over, as when a customer leaves, "
        if 1 < (stops & is_latest).sum() < stops.sum():
            fix += "--ends censored if all are over but those that reach the log's last time, "
        raise question(
            log.sheet,
            f"there is no terminated column, and {stops.sum():,} episodes just stop, as here",
            f"{fix}or --ends truncated if only their record stops",
            "ends",
            parts["line"][stops.argmax()],
        )
    log.assumed.append(f"There is no terminated column, so {then}.")


def _never_left(parts: Parts) -> Bools:
    """Whether each row leads to a state that is often entered, and never acted in."""
    before, after = episodes.numbered_states(parts)
    return ~np.isin(after, before) & (np.bincount(after)[after] >= _TO_SEEM_TERMINAL)


def _has_episodes(log: Log, parts: Parts, stops: Bools) -> bool:
    """Without ids, rows that chain hardly more than any two would are separate samples."""
    if log.has_ids:
        return bool(stops[:-1].any())
    by_chance = (parts["next_obs"] != parts["obs"][::-1]).any(axis=1).mean()
    return bool(stops[:-1].sum() > 1 and stops.mean() < 0.5 * by_chance)


def _is_time_limit(parts: Parts, is_last: Bools) -> bool:
    """The episodes are as long as one another, and stop in states that others go on from."""
    lengths = np.diff(np.flatnonzero(is_last), prepend=-1)
    whole = lengths[:-1] if lengths[-1] < lengths[0] else lengths
    before, after = episodes.numbered_states(parts)
    goes_on = np.isin(after[is_last], before[parts["has_next"]]).mean() > 0.5
    return len(whole) >= _TO_SEEM_REGULAR and len(np.unique(whole)) == 1 and bool(goes_on)
