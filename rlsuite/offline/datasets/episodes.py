"""Step 3 of reading a log: which rows are steps, and how each episode ends."""

import numpy as np

from rlsuite.arrays import Bools, Ints, distinct
from rlsuite.offline.datasets.log import Log, Parts, flag
from rlsuite.offline.datasets.times import COUNTER
from rlsuite.spaces.terms import Naming
from rlsuite.terminal import counted

ENDS = ("terminated", "truncated", "censored")
_TO_SEEM_TERMINAL = 3  # arrivals in a state that is never left
_TO_SEEM_REGULAR = 3  # episodes of one length
# Gymnasium's names. It resets in a dummy step after the last one, in the last one, or never.
AUTORESETS = ("next-step", "same-step", "disabled")
_ENOUGH = 3  # ends, for a pattern after them to be more than luck
_ODDS = 1e5  # against episodes starting at even intervals by luck, for that to show padding


def jumps(parts: Parts) -> Bools:
    """Whether each row but the first starts elsewhere than the last one led."""
    return (parts["next_obs"][:-1] != parts["obs"][1:]).any(axis=1)


def _numbered_states(log: Log) -> list[Ints]:
    """Which of the distinct observations each row starts at, and which it leads to."""
    return np.split(distinct(np.concatenate([log.parts["obs"], log.parts["next_obs"]]))[1], 2)


def drop_padding(log: Log) -> bool:
    """True if it follows half of the ends or more, as a dummy step with its episode's id would."""
    block = log.episode if log.has_ids else _even_blocks(log)
    is_first = np.diff(block, prepend=-1) != 0
    ends_before = np.cumsum(log.ended) - log.ended
    is_late = ends_before > ends_before[is_first][block]
    is_padding = is_late & (is_late.any() and _is_padding(log, is_late, is_first))
    if log.has_ids:  # so are the rows at the end of an id that have neither a state nor an action
        is_blank = np.all([column.blanks for column in log["state"] + log["action"]], axis=0)
        rows = np.arange(len(log))
        is_padding |= rows > np.maximum.reduceat(rows * ~is_blank, rows[is_first])[block]
    is_padded = np.append(is_padding[1:], False)[log.ended & ~is_padding]
    if is_padding.any():
        log.assumed.append(f"Left out {counted(is_padding.sum(), 'row')} of padding.")
        log.keep(~is_padding)
    return bool(2 * is_padded.sum() >= len(is_padded))


def _even_blocks(log: Log) -> Ints:
    """Without ids, padding shows as episodes that start at multiples of one length."""
    starts = np.flatnonzero(log.ended[:-1] & ~log.ended[1:]) + 1
    length = int(np.gcd.reduce([*starts, len(log)]))
    return np.arange(len(log)) // (length if len(starts) * np.log(length) > np.log(_ODDS) else 1)


def _is_padding(log: Log, is_late: Bools, is_first: Bools) -> bool:
    """Otherwise the rows after an end are further episodes, as under an environment's id."""
    is_idle, reward = log.payoff[0].blanks_or_zeros()[is_late].all(), log.payoff[0].codes[is_late]
    state = log.table(log["state"])
    repeats = (state == np.roll(state, 1, axis=0)).all(axis=1)
    moves = (~repeats & is_late & np.roll(is_late, 1)).any()
    if not log.ended[is_late].all():
        is_filler = (reward == reward[0]).all() and not log.ended[is_late].any()
        return bool((is_idle or is_filler) and not moves)
    # Either the flag stays on, or these episodes take one step.
    if not log.has_ids:
        start, end = log.states(log["state"], log["next_state"])
        is_absorbed = is_idle and (start == end)[is_late].all()
        return bool(is_absorbed or (repeats[is_late].all() and is_late.sum() > 2))
    if (log.ended[1:] & ~log.ended[:-1] & ~is_first[1:]).any():  # it comes on, and stays on
        return True
    if moves and (~log.ended & ~is_first).any():
        cause = "some episodes are flagged as over on every row, and not just on their last"
        raise log.question(cause, f"add {flag('terminated')}, and say with --ends how episodes end")
    return bool(is_idle)


def closing_rows(log: Log) -> Bools:
    """The rows that hold only an episode's final state. Their blanks are filled, to be parsed."""
    firsts, lasts, is_blank = log.firsts, log.lasts, log["action"][0].blanks
    reward, choice = log.payoff[0], log["action"] + log["propensity"]
    closes = np.zeros(len(log), np.bool_)
    # A first row with no action or reward is the reset's, and each later row says what led to it.
    if not log["next_state"] and reward.blanks[firsts].all():
        closes, rows = lasts, np.flatnonzero(~lasts)
        for column in [reward, *choice] if is_blank[firsts].all() else [reward]:
            column.fill(rows, column, rows + 1)
        log.assumed.append("First rows have no reward, so each reward is for the step before it.")
    elif is_blank.any():
        closes = is_blank & ((lasts & ~firsts) | np.append(False, log.ended[:-1] & log.same_id()))
        fix = "a row with no action is not a step, so put each reward beside the action it is for"
        reward.refuse(closes & ~reward.blanks_or_zeros(), fix)
    if len(rows := np.flatnonzero(closes)):
        count = counted(len(rows), "last row")
        log.assumed.append(f"{count} held only a final state, and no step.")
        for column in [*choice, reward, *log["next_state"]]:
            column.fill(rows, column, np.full(len(rows), closes.argmin()))
    return closes


def cut(log: Log, closes: Bools, naming: Naming, ends: str | None, autoreset: str | None) -> None:
    """Leaves only steps, each with its next observation and its flags."""
    if not log["next_state"]:
        _take_next_from_following_rows(log)
    log.terminated = log.terminated | np.roll(log.terminated & closes, -1)
    log.truncated = log.truncated | np.roll(log.truncated & closes, -1)
    log.keep(~closes)
    if autoreset != "disabled":
        _drop_dummy_steps(log, autoreset)
    _settle_ends(log, naming, ends)

    is_lost = ~log.has_next & ~log.terminated
    is_cut = (np.append(~log.same_id(), True) & log.has_ids) | np.roll(is_lost, -1)
    log.truncated = log.truncated | (is_cut & ~log.terminated)
    log.keep(~is_lost)
    if not log["next_state"]:
        log.assumed.append("There are no next observations, so each is that of the following row.")
    if is_lost.any():
        log.assumed.append(f"Left out {counted(is_lost.sum(), 'row')} with no next observation.")
    if n_jumps := (jumps(log.parts) & ~log.ended[:-1]).sum():
        cause = "A row that starts elsewhere than the last one led is taken to begin an episode"
        log.assumed.append(f"{cause}; there are {n_jumps:,}.")
    log.parts["terminated"] = log.terminated[:, None]
    if log.has_ids or log["truncated"] or not log["next_state"]:
        log.parts["truncated"] = log.truncated[:, None]


def _take_next_from_following_rows(log: Log) -> None:
    # The row after a gap in the step numbers does not show where the one before it led.
    if len(log["step"]) == 1 and COUNTER.fullmatch(log["step"][0].name):
        strides = np.diff(log.time, append=np.inf)
        if 4 * (is_gap := (strides > 1) & ~log.lasts).sum() < (strides == 1).sum():
            log.truncated = log.truncated | is_gap
    log.has_next, obs = ~log.lasts, log.parts["obs"]
    log.parts["next_obs"] = np.where(log.has_next[:, None], np.roll(obs, -1, axis=0), obs)


def _settle_ends(log: Log, naming: Naming, ends: str | None) -> None:
    """Decides whether the episodes that just stop have ended, or were cut short."""
    begins = ~log.same_id() if log.has_ids else jumps(log.parts) | log.ended[:-1]
    is_last = np.append(begins, True) | ~log.has_next
    stops, is_latest = is_last & ~log.ended, log.time == log.time.max()
    if ends == "censored" and not log["step"]:
        raise log.question("--ends censored needs the time", "add --column step=HEADING")
    if ends in ("terminated", "censored"):
        log.terminated = log.terminated | (stops & ~is_latest if ends == "censored" else stops)
    if log["terminated"]:
        return

    def assume(conclusion: str) -> None:
        log.assumed.append(f"There is no terminated column, so {conclusion}.")

    if not ends and log.terminated.any():
        return assume("an episode ends where its next observation is empty")
    before, after = _numbered_states(log)
    is_left = np.isin(after, before)
    if (is_over := ~is_left & (np.bincount(after)[after] >= _TO_SEEM_TERMINAL)).any():
        log.terminated, stops = log.terminated | is_over, stops & is_left
        first, *more = map(naming.text, np.unique(log.parts["next_obs"][is_over], axis=0))
        others = f" and {len(more):,} more" * bool(more)
        assume(f"an episode ends in a state that is never left: {first:.60}{others}")
    if ends or not _has_episodes(log, stops):
        if not log.terminated.any():
            assume("the task is taken never to end")
    elif _is_time_limit(log, is_last, stops, np.isin(after, before[log.has_next])):
        assume("episodes that stop at one length are taken to be cut by a time limit")
    else:
        cause = f"there is no terminated column, and {stops.sum():,} episodes just stop, as here"
        fix = "add --ends terminated if they are over, as when a customer leaves, "
        if 1 < (stops & is_latest).sum() < stops.sum():
            fix += "--ends censored if all are over but those that reach the log's last time, "
        fix += "or --ends truncated if only their record stops"
        raise log.question(cause, fix, "ends", stops.argmax())


def _has_episodes(log: Log, stops: Bools) -> bool:
    """Without ids, rows that chain hardly more than any two would are separate samples."""
    if log.has_ids:
        return bool(stops[:-1].any())
    by_chance = (log.parts["next_obs"] != log.parts["obs"][::-1]).any(axis=1).mean()
    return bool(stops[:-1].sum() > 1 and stops.mean() < 0.5 * by_chance)


def _is_time_limit(log: Log, is_last: Bools, stops: Bools, is_left: Bools) -> bool:
    """They stop at one length, in states that others go on from, and with no final payment."""
    lengths = np.diff(np.flatnonzero(is_last), prepend=-1)[stops[is_last]]
    whole = lengths[:-1] if stops[-1] and lengths[-1] < lengths[0] else lengths
    is_regular = len(whole) >= _TO_SEEM_REGULAR and len(np.unique(whole)) == 1
    pays_at_end = log.parts["reward"][stops].any() and not log.parts["reward"][~is_last].any()
    return is_regular and bool(is_left[stops].mean() > 0.5) and not pays_at_end


def _drop_dummy_steps(log: Log, mode: str | None) -> None:
    obs, has_next = log.parts["obs"], bool(log["next_state"])
    is_under_same_id = np.append(False, log.ended[:-1] & log.same_id())
    follows = is_under_same_id if is_under_same_id.any() else np.append(False, log.ended[:-1])
    if not follows.any():
        return
    chains = np.append(False, ~jumps(log.parts))
    suspects = follows & (log.parts["reward"][:, 0] == 0) & ~log.ended
    if has_next and suspects.any():
        before, after = _numbered_states(log)
        is_final = np.isin(before, after[log.terminated])
        suspects &= chains | (is_final & ~np.isin(before, before[~follows]))
    # Under a new id, an end may also be followed by another environment's first step.
    may_be_mixed = has_next and not is_under_same_id.any()
    is_usual = suspects.sum() > (follows.sum() / 2 if may_be_mixed else follows.sum() - 1)
    if mode == "next-step" or (not mode and is_usual and _are_dummies(log, suspects)):
        dummies = counted(suspects.sum(), "dummy step")
        log.assumed.append(f"Left out {dummies}, which a vector environment takes to reset.")
        return log.keep(~suspects)
    if not mode and has_next and follows.sum() >= _ENOUGH and chains[follows].all():
        if (obs[follows] == obs[0]).all() or log.terminated.any():
            mode = "same-step"
        elif follows.sum() > 2 * _ENOUGH:
            raise log.question(
                "each truncated step, as here, leads to the first observation of the next episode",
                "add --autoreset same-step if a reset gave that, or --autoreset disabled if the "
                "task went on",
                "autoreset",
                log.ended.argmax(),
            )
    if mode == "same-step":  # the next observation of a last step is the next episode's first
        log.has_next = log.has_next & ~log.ended


def _are_dummies(log: Log, suspects: Bools) -> bool:
    """A dummy step leads to a start, and a true first step leaves one, as the first row does."""
    obs, pays, before = log.parts["obs"], log.parts["reward"][:, 0] != 0, _numbered_states(log)[0]
    is_foreign = ~np.isin(before[suspects], before[~suspects])  # no true step starts there
    others_pay, are_enough = pays[~suspects].all(), suspects.sum() >= _ENOUGH

    def distance_to_start(role: str) -> float:
        gaps = abs(log.parts[role][suspects] - obs[0])
        return (gaps / (obs.std(axis=0) + 1e-300) if (obs % 1).any() else gaps > 0).mean()

    origin, target = distance_to_start("obs"), distance_to_start("next_obs")
    if log["next_state"]:
        is_sure = (others_pay and are_enough) or (2 * target < origin and is_foreign.mean() > 0.5)
        is_possible = others_pay or (2 * origin > target and (are_enough or is_foreign.all()))
    else:
        is_sure = others_pay and are_enough
        finals = before[suspects & np.roll(log.terminated, 1)]
        are_terminal = len(np.unique(finals)) < len(finals) and before[0] not in finals
        starts = np.append(True, ~log.same_id()) & ~suspects
        is_odd = 2 * target < origin or are_terminal or (pays | log.ended)[starts].any()
        is_possible = others_pay or (are_enough and is_odd)
    if is_possible and not is_sure:
        cause = "the row after an episode's end, as here, may be a vector environment's dummy step"
        fix = "add --autoreset next-step if so, and otherwise --autoreset same-step if an end's "
        fix += "next observation is the new episode's first, or --autoreset disabled"
        raise log.question(cause, fix, "autoreset", suspects.argmax())
    return bool(is_sure)
