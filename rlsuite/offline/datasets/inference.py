"""The roles that the headings leave open. The rows settle each, or the user is asked."""

import re

import numpy as np

from rlsuite.arrays import distinct
from rlsuite.errors import RlsuiteError
from rlsuite.offline.datasets.log import Log
from rlsuite.offline.datasets.roles import FIRST_OF_TWO, IS_NEXT, ask_for_missing, flag, question
from rlsuite.offline.datasets.times import may_be_time, read_times

_MOSTLY = 0.8
_MOST_TO_PAIR = 4  # columns, for each of which another may hold its next value
_PART_OF_STATE = re.compile(r"(?i)(?:s|states?|obs|observations?)(?:\d+|[\W_].+)")
_ID = re.compile(r"(?i:(?:\b|_)id)$|[a-z]I[dD]$")
_NOT_OF_A_STATE = re.compile(
    r"episode|traj|trial|step|time|date|reward|return|action|epsilon|seed|info|prob|loss|qval|^prev"
)
_MAY_BE_A_VARIABLE = re.compile(r"(?i)row|index|level_?\d")
_IS_EARLIER = re.compile(r"(?i)(?:prev(?:ious)?|old|last)[\W_]*(?:s|state|obs|observation)")
_HAS_NAME = re.compile(r"(?i)(?!unnamed)\W*\w")  # pandas calls a nameless column "Unnamed: 3"


def check_headings(log: Log) -> None:
    """A grid's "row" is no row number, and a "trial" of one row is no episode."""
    sheet, roles = log.sheet, log.roles
    for place in [*roles.notes] * ("obs" not in roles):
        is_named = _MAY_BE_A_VARIABLE.fullmatch(sheet.headings[place])
        if is_named and 2 * len(distinct(log.table([place]))[0]) <= len(log):
            roles.notes.remove(place)
            roles.unassigned = sorted([*roles.unassigned, place])
    for place in roles["episode"] * ("episode" not in roles.stated):
        is_trial = log.columns[place].name == "trial"
        if is_trial and np.diff(log.table([place])[:, 1]).astype(bool).mean() > _MOSTLY:
            roles.unassigned.append(place)
            roles.places["episode"].remove(place)
    roles.places = {role: places for role, places in roles.places.items() if places}


def settle_state(log: Log) -> None:
    """Where no column is headed as the state, it is made of those that are left."""
    sheet, roles = log.sheet, log.roles
    has_next = "next_obs" in roles or "next_obs" in roles.stated
    if not has_next and any(IS_NEXT.search(sheet.headings[place]) for place in roles.unassigned):
        raise ask_for_missing(sheet, roles)
    if "obs" not in roles and not has_next:
        _settle_s1_s2(log)
    for place in roles.unassigned * (not has_next and "obs" in roles and "obs" not in roles.stated):
        if _IS_EARLIER.fullmatch(sheet.headings[place]):
            raise question(
                sheet,
                f"the action may be taken in {sheet.headings[place]!r}",
                f"add {flag(sheet, 'state', [place])} {flag(sheet, 'next_state', roles['obs'])} "
                f"if so, and {flag(sheet, 'state', roles['obs'])} if not",
            )
    if "obs" in roles:
        return
    left = roles.unassigned
    are_parts = [bool(_PART_OF_STATE.fullmatch(sheet.headings[place])) for place in left]
    is_rest = "episode" in roles and not any(are_parts)
    if not left or not (all(are_parts) or is_rest) or "next_obs" in roles or "obs" in roles.stated:
        raise ask_for_missing(sheet, roles)
    others = left if len(left) <= _MOST_TO_PAIR else []
    for place in left:
        is_next = any(_leads_to(log, [other], [place]) for other in others if other != place)
        if role := "the next state" if is_next else is_rest and _other_role(log, place):
            raise question(
                sheet,
                f"{sheet.headings[place]!r} may be part of the state, or {role}",
                f"add {flag(sheet, 'state', left)}, without any that are not part of it",
            )
    roles.give("obs", left)
    log.assumed.append("Every column with no other meaning is part of the observation.")


def _settle_s1_s2(log: Log) -> None:
    """They are the state and the next state only if the rows chain."""
    sheet, roles = log.sheet, log.roles
    place_of = {log.columns[place].name: place for place in roles.unassigned}
    for stem in (match[1] for name in place_of if (match := FIRST_OF_TWO.fullmatch(name))):
        if f"{stem}2" not in place_of or {f"{stem}0", f"{stem}3"} & place_of.keys():
            continue
        before, after = [place_of[f"{stem}1"]], [place_of[f"{stem}2"]]
        chains, moves = log.chains(before, after), ~log.chains(before, before)
        are_adjacent = after[0] == before[0] + 1
        if _leads_to(log, before, after):
            roles.give("obs", before)
            roles.give("next_obs", after)
            roles.is_whole = True
        elif not (are_adjacent and "episode" in roles) or 2 * chains[moves].sum() > moves.sum():
            raise question(
                sheet,
                f"{stem}1 and {stem}2 may be two variables, or the state and the next state",
                f"add {flag(sheet, 'state', before + after)}, or {flag(sheet, 'state', before)} "
                f"{flag(sheet, 'next_state', after)}",
            )


def _other_role(log: Log, place: int) -> str | None:
    column = log.columns[place]
    if may_be_time(column):
        return "the time"
    if len(log.roles.unassigned) == 1:
        return None
    if _NOT_OF_A_STATE.search(column.name) or _ID.search(column.heading):
        return "only a record"
    values, firsts = log.table([place]), log.firsts
    rises = (np.diff(values[:, 1]) > 0)[~firsts[1:]]
    if (column.holds_numbers() and rises.size and rises.all()) or _may_be_step(log, place):
        return "the time"
    if len(distinct(values)[0]) == firsts.sum() > 1 and not _changes_within(log, place):
        return "the episode"
    if _may_be_terminated(log, place):
        comes_on = np.diff(column.flags()[:, 0].astype(int), prepend=0) == 1
        if np.bincount(log.episode[comes_on]).max() == 1:
            return "the end of an episode"
    return None


def check_repeats(log: Log) -> None:
    """Before padding is dropped, which may take one copy of a repeated row and leave the other."""
    for place in log.roles.unassigned:
        if not may_be_time(log.columns[place]) and _may_be_step(log, place, is_chained=True):
            raise _ask(log, "step", place)


def settle_unassigned(log: Log) -> None:
    """A column with no role is left unread, unless it may have one that would change the steps."""
    sheet, roles = log.sheet, log.roles
    # Row numbers have had their say where there are next observations.
    places = roles.unassigned + [
        p for p in roles.notes if "next_obs" not in roles or _ID.search(sheet.headings[p])
    ]
    if not places:
        return
    is_chained = "next_obs" in roles and all(log.chains(roles["obs"], roles["next_obs"]))
    ids = [place for place in places if _may_be_episode(log, place, is_chained)]
    blocks = {place: _blocks_of(log, place) for place in ids}
    if max(blocks.values(), default=0) > 2:
        raise _ask(log, "episode", max(blocks, key=blocks.__getitem__))
    for place in places:
        heading = sheet.headings[place]
        if place in roles.unassigned and _may_be_terminated(log, place):
            raise _ask(log, "terminated", place)
        may_be_next = _is_open(log, "next_obs") and not roles["obs"][1:]
        if may_be_next and _leads_to(log, roles["obs"], [place]):
            raise _ask(log, "next_state", place)
        if place in ids:
            raise _ask(log, "episode", place)
        if _may_be_step(log, place, is_chained):
            raise _ask(log, "step", place)
        if place in roles.notes or roles.is_whole or "obs" in roles.stated:
            continue
        # A column of numbers, even with gaps, may be half of an observation.
        if _HAS_NAME.match(heading) and log.columns[place].holds_numbers():
            bare = re.sub(r"(?i)^next[\W_]*", "", heading)
            twin = f"next_{heading}" if bare == heading else bare
            cause = f"there is no {twin!r} column to go with {heading!r}"
            if "next_obs" not in roles:
                cause = f"{heading!r} may be part of the state"
            fix = f"list the state's columns, as in {flag(sheet, 'state', roles['obs'])}"
            raise question(sheet, cause, fix)
    if "obs" not in roles.stated:
        sheet.name_unread(roles.unassigned, "give a column its role with --column")


def _ask(log: Log, key: str, place: int) -> Exception:
    sheet, known = log.sheet, log.roles[key]
    cause = f"{sheet.headings[place]!r} may be part of the {key}"
    if not known:
        cause = f"there is no {key} column, and {sheet.headings[place]!r} may be it"
    so = "it is true where an episode ends" if key == "terminated" else "so"
    fix = f"add {flag(sheet, key, [*known, place])} if {so}, and {flag(sheet, key, known)} if not"
    return question(sheet, cause, fix)


def _is_open(log: Log, role: str) -> bool:
    return role not in log.roles and role not in log.roles.stated


def _may_be_terminated(log: Log, place: int) -> bool:
    if not _is_open(log, "terminated") or log.table([place]).shape[1] > 2:
        return False
    return log.columns[place].holds_flags()


def _may_be_episode(log: Log, place: int, is_chained: bool) -> bool:
    """Its values are names or whole numbers that recur, and it would cut the rows elsewhere."""
    roles, values = log.roles, log.table([place])
    is_id = bool(_ID.search(log.sheet.headings[place]))
    is_wanted = is_id or ("episode" not in roles and place in roles.unassigned)
    if "episode" in roles.stated or not is_wanted or (values % 1).any():
        return False
    sizes = np.bincount(which := distinct(values)[1])
    if not 1 < len(sizes) < len(log):
        return False
    if _changes_within(log, place):
        return _blocks_of(log, place) > 0 or not (is_chained or may_be_time(log.columns[place]))
    # Padded episodes have one length, but for a repeated row here and there.
    are_even = np.bincount(sizes).max() > len(sizes) / 2
    is_padded = are_even and (log.ended[:-1] & (np.diff(which) == 0)).any()
    nearly_agrees = _MOSTLY < len(sizes) / log.firsts.sum() < 1
    return bool(is_padded or nearly_agrees) and "episode" not in roles


def _blocks_of(log: Log, place: int) -> int:
    """How many values it has, if the rows of each are together, and otherwise 0."""
    firsts, which = distinct(log.table([place]))
    return len(firsts) * int(np.count_nonzero(np.diff(which)) + 1 == len(firsts))


def _may_be_step(log: Log, place: int, is_chained: bool = False) -> bool:
    """It could number each episode's rows, and would then reorder them or show some as repeats."""
    if not _is_open(log, "step"):
        return False
    if may_be_time(log.columns[place]):
        return bool(np.diff(log.table([place])[:, 1])[np.diff(log.episode) == 0].any())
    try:
        values = read_times([log.columns[place]], None).values
    except RlsuiteError:
        return False
    falls = (np.diff(values) < 0)[np.diff(log.episode) == 0]
    if (values % 1).any():
        return falls.size > 1 and falls.all() and not is_chained
    keys = np.column_stack([log.episode, values])
    if (n_keys := len(distinct(keys)[0])) < _MOSTLY * len(log):
        return False
    rows = log.table([place, *(p for places in log.roles.places.values() for p in places)])
    if (n_rows := len(distinct(rows)[0])) < len(log):
        return n_rows > _MOSTLY * len(log)
    return n_keys == len(log) and falls.any() and not is_chained


def _leads_to(log: Log, before: list[int], after: list[int]) -> bool:
    """Whether the rows chain. Those in which nothing changes would, whatever the columns are."""
    return bool(log.chains(before, after).all() and (~log.chains(before, before)).sum() > 1)


def _changes_within(log: Log, place: int) -> bool:
    return not log.chains([place], [place]).all()
