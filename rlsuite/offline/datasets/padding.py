"""Rows that are not steps: padding after an episode's end, and rows that hold only a state."""

import numpy as np

from rlsuite.arrays import Bools, Ints
from rlsuite.offline.datasets import cells
from rlsuite.offline.datasets.log import Log
from rlsuite.offline.datasets.roles import flag, question
from rlsuite.terminal import counted

_ODDS = 1e5  # against episodes starting at even intervals by luck, for that to show padding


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
    places = [*log.roles["obs"], *log.roles["action"]]
    is_blank = np.all([cells.blanks(log.sheet, place) for place in places], axis=0)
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
    state, reward = log.table(log.roles["obs"]), log.table(_reward(log))[is_late]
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


def _reward(log: Log) -> list[int]:
    return log.roles["reward"] or log.roles["cost"]


def _pays_nothing(log: Log) -> Bools:
    return cells.blanks(log.sheet, _reward(log)[0]) | cells.zeros(log.sheet, _reward(log)[0])


def closing_rows(log: Log) -> Bools:
    """The rows that hold only an episode's final state. Their blanks are filled, to be parsed."""
    sheet, roles = log.sheet, log.roles
    firsts, lasts = log.firsts, log.lasts
    of_action = [*roles["action"], *roles["propensity"]]
    closes = np.zeros(len(log), np.bool_)
    # A first row with no action or reward is the reset's, and each later row says what led to it.
    if "next_obs" not in roles and cells.blanks(sheet, _reward(log)[0])[firsts].all():
        has_action = not cells.blanks(sheet, of_action[0])[firsts].all()
        closes = lasts
        for place in _reward(log) + of_action * (not has_action):
            cells.fill(sheet, place, np.flatnonzero(~lasts), place, np.flatnonzero(~lasts) + 1)
        log.assumed.append("First rows have no reward, so each reward is for the step before it.")
    elif (is_blank := cells.blanks(sheet, of_action[0])).any():
        follows_end = np.append(False, log.ended[:-1] & (np.diff(log.episode) == 0))
        closes = is_blank & ((lasts & ~firsts) | follows_end)
        fix = "a row with no action is not a step, so put each reward beside the action it is for"
        cells.refuse_any(sheet, _reward(log)[0], (closes & ~_pays_nothing(log))[:, None], fix)
    if len(rows := np.flatnonzero(closes)):
        log.assumed.append(
            f"{counted(len(rows), 'last row')} held only a final state, and no step."
        )
    for place in [*of_action, *_reward(log), *roles["next_obs"]] * bool(len(rows)):
        cells.fill(sheet, place, rows, place, np.full(len(rows), closes.argmin()))
    return closes
