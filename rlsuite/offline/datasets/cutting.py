"""Step 3 of reading a log: which rows are steps, and how each episode ends."""

import numpy as np

from rlsuite.arrays import Bools
from rlsuite.io.headings import plain_name
from rlsuite.offline.datasets import episodes
from rlsuite.offline.datasets.autoreset import without_dummy_steps
from rlsuite.offline.datasets.episodes import Parts
from rlsuite.offline.datasets.log import Log
from rlsuite.offline.datasets.roles import COUNTER, question
from rlsuite.spaces.terms import Naming
from rlsuite.terminal import counted

ENDS = ("terminated", "truncated", "censored")
_TO_SEEM_TERMINAL = 3  # arrivals in a state that is never left
_TO_SEEM_REGULAR = 3  # episodes of one length


def cut(log: Log, parts: Parts, naming: Naming, ends: str | None, autoreset: str | None) -> Parts:
    """`parts` has a row for each of the log's, and "closes" marks those that are only a state."""
    _cut_at_missing_steps(log)
    parts = parts | {"terminated": log.terminated[:, None], "truncated": log.truncated[:, None]}
    parts |= {"episode": log.episode, "time": log.time, "line": np.array(log.sheet.lines)}
    if "next_obs" not in parts:
        parts["has_next"] = ~log.lasts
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
    begins = np.diff(parts["episode"]) != 0 if log.has_ids else episodes.beginnings(parts)[1:]
    is_last = np.append(begins, True) | ~parts["has_next"]
    stops = is_last & ~episodes.ends(parts)
    if ends == "censored" and "step" not in log.roles:
        raise question(log.sheet, "--ends censored needs the time", "add --column step=HEADING")
    is_latest = parts["time"] == parts["time"].max()
    if ends in ("terminated", "censored"):
        ended = stops & ~is_latest if ends == "censored" else stops
        parts["terminated"] = parts["terminated"] | ended[:, None]
    if "terminated" in log.roles:
        return
    if not ends and parts["terminated"].any():
        _assume(log, "an episode ends where its next observation is empty")
        return
    before, after = episodes.numbered_states(parts)
    is_left = np.isin(after, before)
    if (ended := ~is_left & (np.bincount(after)[after] >= _TO_SEEM_TERMINAL)).any():
        parts["terminated"] = parts["terminated"] | ended[:, None]
        first, *more = map(naming.text, np.unique(parts["next_obs"][ended], axis=0))
        others = f" and {len(more):,} more" * bool(more)
        _assume(log, f"an episode ends in a state that is never left: {first:.60}{others}")
        stops &= is_left
    if ends or not _has_episodes(log, parts, stops):
        if not parts["terminated"].any():
            _assume(log, "the task is taken never to end")
    elif _is_time_limit(parts, is_last, stops, np.isin(after, before[parts["has_next"]])):
        _assume(log, "episodes that stop at one length are taken to be cut by a time limit")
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


def _assume(log: Log, conclusion: str) -> None:
    log.assumed.append(f"There is no terminated column, so {conclusion}.")


def _has_episodes(log: Log, parts: Parts, stops: Bools) -> bool:
    """Without ids, rows that chain hardly more than any two would are separate samples."""
    if log.has_ids:
        return bool(stops[:-1].any())
    by_chance = (parts["next_obs"] != parts["obs"][::-1]).any(axis=1).mean()
    return bool(stops[:-1].sum() > 1 and stops.mean() < 0.5 * by_chance)


def _is_time_limit(parts: Parts, is_last: Bools, stops: Bools, is_left: Bools) -> bool:
    """They stop at one length, in states that others go on from, and with no final payment."""
    lengths = np.diff(np.flatnonzero(is_last), prepend=-1)[stops[is_last]]
    whole = lengths[:-1] if stops[-1] and lengths[-1] < lengths[0] else lengths
    is_regular = len(whole) >= _TO_SEEM_REGULAR and len(np.unique(whole)) == 1
    pays_at_end = parts["reward"][stops].any() and not parts["reward"][~is_last].any()
    return is_regular and bool(is_left[stops].mean() > 0.5) and not pays_at_end
