"""Step 3 of reading a log: which rows are steps, and how each episode ends."""

import numpy as np

from rlsuite.arrays import Bools, Ints, distinct
from rlsuite.offline.datasets.log import Column, Log
from rlsuite.offline.datasets.roles import COUNTER, flag, question
from rlsuite.spaces.terms import Naming
from rlsuite.terminal import counted

Parts = dict[str, np.ndarray]  # (rows, columns) for each role

ENDS = ("terminated", "truncated", "censored")
_TO_SEEM_TERMINAL = 3  # arrivals in a state that is never left
_TO_SEEM_REGULAR = 3  # episodes of one length
# Gymnasium's names. It resets in a dummy step after the last one, in the last one, or never.
AUTORESETS = ("next-step", "same-step", "disabled")
_ENOUGH = 3  # ends, for a pattern after them to be more than luck
_ODDS = 1e5  # against episodes starting at even intervals by luck, for that to show padding


def beginnings(parts: Parts) -> Bools:
    """Whether each row follows an episode's end, or starts elsewhere than the last one led."""
    jumps = (parts["next_obs"][:-1] != parts["obs"][1:]).any(axis=1)
    return np.concatenate([[True], jumps | ended(parts)[:-1]])


def ended(parts: Parts) -> Bools:
    return (parts["terminated"] | parts.get("truncated", False))[:, 0]


def taken(parts: Parts, rows: Ints | Bools) -> Parts:
    if rows.dtype == np.bool_ and rows.all():
        return dict(parts)
    return {role: values[rows] for role, values in parts.items()}


def _numbered_states(parts: Parts) -> list[Ints]:
    """Which of the distinct observations each row starts at, and which it leads to."""
    return np.split(distinct(np.concatenate([parts["obs"], parts["next_obs"]]))[1], 2)


def drop_padding(log: Log) -> bool:
    """True if there was any."""
    block = log.episode if log.has_ids else _even_blocks(log)
    is_first = np.diff(block, prepend=-1) != 0
    ends_before = np.cumsum(log.ended) - log.ended
    is_late = ends_before > ends_before[is_first][block]
    is_padding = is_late & (is_late.any() and _is_padding(log, is_late, is_first))
    if log.has_ids:
        is_padding = is_padding | _trailing_blanks(log, is_first)
    if is_padding.any():
        log.assumed.append(f"Left out {counted(is_padding.sum(), 'row')} of padding.")
        log.keep(~is_padding)
    return bool(is_padding.any())


def _trailing_blanks(log: Log, is_first: Bools) -> Bools:
    """The rows at the end of an id that have neither a state nor an action."""
    is_blank = np.all([column.blanks for column in log["obs"] + log["action"]], axis=0)
    rows = np.arange(len(log))
    return rows > np.maximum.reduceat(rows * ~is_blank, np.flatnonzero(is_first))[log.episode]


def _even_blocks(log: Log) -> Ints:
    """Without ids, padding shows as episodes that start at multiples of one length."""
    starts = np.flatnonzero(log.ended[:-1] & ~log.ended[1:]) + 1
    length = int(np.gcd.reduce([*starts, len(log)]))
    return np.arange(len(log)) // (length if len(starts) * np.log(length) > np.log(_ODDS) else 1)


def _is_padding(log: Log, is_late: Bools, is_first: Bools) -> bool:
    """Otherwise the rows after an end are further episodes, as under an environment's id."""
    is_idle = _pays_nothing(log)[is_late].all()
    state, reward = log.table(log.roles["obs"]), log.table([_reward(log).place])[is_late]
    moves = (state != np.roll(state, 1, axis=0)).any(axis=1) & is_late & np.roll(is_late, 1)
    if log.ended[is_late].all():  # either the flag stays on, or these episodes take one step
        if not log.has_ids:
            start, end = log.states(log.roles["obs"], log.roles["next_obs"])
            repeats = (state == np.roll(state, 1, axis=0))[is_late].all() and is_late.sum() > 2
            return bool(repeats or (is_idle and (start == end)[is_late].all()))
        if (log.ended[1:] & ~log.ended[:-1] & ~is_first[1:]).any():  # it comes on, and stays on
            return True
        if moves.any() and (~log.ended & ~is_first).any():
            cause = "some episodes are flagged as over on every row, and not just on their last"
            fix = f"add {flag(log.sheet, 'terminated')}, and say with --ends how episodes end"
            raise question(log.sheet, cause, fix)
        return bool(is_idle)
    is_filler = (reward == reward[0]).all() and not log.ended[is_late].any()
    return bool((is_idle or is_filler) and not moves.any())


def _reward(log: Log) -> Column:
    return (log["reward"] or log["cost"])[0]


def _pays_nothing(log: Log) -> Bools:
    return _reward(log).blanks | _reward(log).zeros()


def closing_rows(log: Log) -> Bools:
    """The rows that hold only an episode's final state. Their blanks are filled, to be parsed."""
    firsts, lasts, is_blank = log.firsts, log.lasts, log["action"][0].blanks
    closes = np.zeros(len(log), np.bool_)
    # A first row with no action or reward is the reset's, and each later row says what led to it.
    if "next_obs" not in log.roles and _reward(log).blanks[firsts].all():
        closes, rows = lasts, np.flatnonzero(~lasts)
        for column in [
            _reward(log),
            *(log["action"] + log["propensity"]) * int(is_blank[firsts].all()),
        ]:
            log.fill(column, rows, column, rows + 1)
        log.assumed.append("First rows have no reward, so each reward is for the step before it.")
    elif is_blank.any():
        follows_end = np.append(False, log.ended[:-1] & (np.diff(log.episode) == 0))
        closes = is_blank & ((lasts & ~firsts) | follows_end)
        fix = "a row with no action is not a step, so put each reward beside the action it is for"
        _reward(log).refuse(closes & ~_pays_nothing(log), fix)
    if len(rows := np.flatnonzero(closes)):
        count = counted(len(rows), "last row")
        log.assumed.append(f"{count} held only a final state, and no step.")
        for column in [*log["action"], *log["propensity"], _reward(log), *log["next_obs"]]:
            log.fill(column, rows, column, np.full(len(rows), closes.argmin()))
    return closes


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
    parts = taken(parts, ~closes)
    if autoreset != "disabled":
        parts = _without_dummy_steps(log, parts, autoreset)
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
    return taken(parts, ~is_lost)


def _cut_at_missing_steps(log: Log) -> None:
    """The row after a gap in the step numbers does not show where the one before it led."""
    if "next_obs" in log.roles or len(log["step"]) != 1:
        return
    strides = np.diff(log.time, append=np.inf)
    if COUNTER.fullmatch(log["step"][0].name):
        is_gap = (strides > 1) & ~log.lasts
        if 4 * is_gap.sum() < (strides == 1).sum():
            log.truncated = log.truncated | is_gap


def _settle_ends(log: Log, parts: Parts, naming: Naming, ends: str | None) -> None:
    """Decides whether the episodes that just stop have ended, or were cut short."""
    begins = np.diff(parts["episode"]) != 0 if log.has_ids else beginnings(parts)[1:]
    is_last = np.append(begins, True) | ~parts["has_next"]
    stops = is_last & ~ended(parts)
    if ends == "censored" and "step" not in log.roles:
        raise question(log.sheet, "--ends censored needs the time", "add --column step=HEADING")
    is_latest = parts["time"] == parts["time"].max()
    if ends in ("terminated", "censored"):
        is_over = stops & ~is_latest if ends == "censored" else stops
        parts["terminated"] = parts["terminated"] | is_over[:, None]
    if "terminated" in log.roles:
        return
    if not ends and parts["terminated"].any():
        _assume(log, "an episode ends where its next observation is empty")
        return
    before, after = _numbered_states(parts)
    is_left = np.isin(after, before)
    if (is_over := ~is_left & (np.bincount(after)[after] >= _TO_SEEM_TERMINAL)).any():
        parts["terminated"] = parts["terminated"] | is_over[:, None]
        first, *more = map(naming.text, np.unique(parts["next_obs"][is_over], axis=0))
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


def _without_dummy_steps(log: Log, parts: Parts, mode: str | None) -> Parts:
    ends = ended(parts)
    follows = np.append(False, ends[:-1])
    is_under_same_id = follows & (np.diff(parts["episode"], prepend=-1) == 0)
    follows = is_under_same_id if is_under_same_id.any() else follows
    if not follows.any():
        return parts
    chains = (parts["obs"] == np.roll(parts["next_obs"], 1, axis=0)).all(axis=1)
    suspects = follows & (parts["reward"][:, 0] == 0) & ~ends
    if "next_obs" in log.roles and suspects.any():
        before, after = _numbered_states(parts)
        is_final = np.isin(before, after[parts["terminated"][:, 0]])
        suspects &= chains | (is_final & ~np.isin(before, before[~follows]))
    # Under a new id, an end may also be followed by another environment's first step.
    may_be_mixed = "next_obs" in log.roles and not is_under_same_id.any()
    is_usual = suspects.sum() > (follows.sum() / 2 if may_be_mixed else follows.sum() - 1)
    if mode == "next-step" or (not mode and is_usual and _are_dummies(log, parts, suspects)):
        dummies = counted(suspects.sum(), "dummy step")
        log.assumed.append(f"Left out {dummies}, which a vector environment takes to reset.")
        return taken(parts, ~suspects)
    if not mode and "next_obs" in log.roles and follows.sum() >= _ENOUGH and chains[follows].all():
        is_one_start = (parts["obs"][follows] == parts["obs"][0]).all()
        if is_one_start or parts["terminated"].any():
            mode = "same-step"
        elif follows.sum() > 2 * _ENOUGH:
            raise question(
                log.sheet,
                "each truncated step, as here, leads to the first observation of the next episode",
                "add --autoreset same-step if a reset gave that, or --autoreset disabled if the "
                "task went on",
                "autoreset",
                parts["line"][ends.argmax()],
            )
    if mode == "same-step":  # the next observation of a last step is the next episode's first
        parts["has_next"] = parts["has_next"] & ~ends
    return parts


def _are_dummies(log: Log, parts: Parts, suspects: Bools) -> bool:
    """A dummy step leads to a start, and a true first step leaves one, as the first row does."""
    before = _numbered_states(parts)[0]
    is_foreign = ~np.isin(before[suspects], before[~suspects])  # no true step starts there
    others_pay = bool(parts["reward"][~suspects].all())
    are_enough = suspects.sum() >= _ENOUGH

    def distance_to_start(role: str) -> float:
        gaps, spread = abs(parts[role][suspects] - parts["obs"][0]), parts["obs"].std(axis=0)
        are_whole = not (parts["obs"] % 1).any()
        return float((gaps > 0 if are_whole else gaps / (spread + 1e-300)).mean())

    origin, target = distance_to_start("obs"), distance_to_start("next_obs")
    if "next_obs" in log.roles:
        is_sure = others_pay or (2 * target < origin and is_foreign.mean() > 0.5)
        is_possible = 2 * origin > target and (are_enough or is_foreign.all())
    else:
        is_sure = others_pay and are_enough
        finals = before[suspects & np.roll(parts["terminated"][:, 0], 1)]
        are_terminal = len(np.unique(finals)) < len(finals) and before[0] not in finals
        starts = (np.diff(parts["episode"], prepend=-1) != 0) & ~suspects
        is_eventful = (parts["reward"][:, 0] != 0) | ended(parts)
        is_odd = 2 * target < origin or are_terminal or is_eventful[starts].any()
        is_possible = others_pay or (are_enough and is_odd)
    if is_possible and not is_sure:
        raise question(
            log.sheet,
            "the row after an episode's end, as here, may be a vector environment's dummy step",
            "add --autoreset next-step if so, and otherwise --autoreset same-step if an end's next "
            "observation is the new episode's first, or --autoreset disabled",
            "autoreset",
            parts["line"][suspects.argmax()],
        )
    return bool(is_sure)
