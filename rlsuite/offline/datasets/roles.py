"""Step 1 of reading a log: each column's role.

The user or a heading gives most. The rows settle the rest, or else the user is asked.
"""

import re
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from rlsuite.arrays import distinct
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.io.headings import COLUMN_OF, columns_among, is_for_people, plain_name
from rlsuite.offline.datasets.log import Column, Log, flag, listed
from rlsuite.offline.datasets.times import COUNTER, may_be_time, read_times

_LONE = ("reward", "cost", "terminated", "truncated", "propensity")
_ROLES = ("state", "next_state", "next_mask", "action", *_LONE, "episode", "step")
STREAM = re.compile(r"env|(?:env|worker)(?:id|index|idx)")
_TIME = re.compile(rf"{COUNTER.pattern}|date|datetime|time|timestamp")
_NUMBERED = re.compile(r"(action|nextmask)s?(?:\d*|/.*)")
_BOOKKEEPING = re.compile(rf"next(?:actions?(?:\d*|/.*)|episode|{_TIME.pattern})|infos?/.*")
_FIRST_OF_TWO = re.compile(r"(s|state|obs)1")  # s1 and s2 may be two variables, or two states
_IS_NEXT = re.compile(r"(?i)^(?:next|new)|(?:next|new)$")
_IS_EARLIER = re.compile(r"(?i)(?:prev(?:ious)?|old|last)[\W_]*(?:s|state|obs|observation)")
_PART_OF_STATE = re.compile(r"(?i)(?:s|states?|obs|observations?)(?:\d+|[\W_].+)")
_NOT_OF_A_STATE = re.compile(
    r"episode|traj|trial|step|time|date|reward|return|action|epsilon|seed|info|prob|loss|qval|^prev"
)
_ID = re.compile(r"(?i:(?:\b|_)id)$|[a-z]I[dD]$")
_MAY_BE_A_VARIABLE = re.compile(r"(?i)row|index|level_?\d")
_HAS_NAME = re.compile(r"(?i)(?!unnamed)\W*\w")  # pandas calls a nameless column "Unnamed: 3"
_MOSTLY = 0.8
_MOST_TO_PAIR = 4  # columns, for each of which another may hold its next value

Stated = dict[str, list[str]]


def stated_columns(columns: object) -> Stated:
    """The headings for each role, from the argument `columns`."""
    if not isinstance(columns := columns or {}, Mapping):
        raise RlsuiteError('columns must be a dict, such as {"state": ["x", "y"], "step": "day"}')
    stated = {}
    for key, given in columns.items():
        if (role := str(key).replace("-", "_")) not in _ROLES:
            raise unknown("role of a column", str(key), _ROLES)
        several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        stated[role] = [str(each) for each in several if each is not None and each != ""]
        if role in _LONE and stated[role][1:]:
            raise RlsuiteError(f"{key} is given {len(stated[role])} columns; give it one")
    return stated


def missing(log: Log, stated: Stated) -> int:
    """How many of a state, an action and a reward a line lacks, to be a log's header."""
    found = (role for role in stated if any(_headed(log, text) for text in stated[role]))
    _read_headings(log, {role: stated[role] for role in found})
    has_state = log["state"] or log["episode"] or log.unassigned[1:]
    lacks = sum(not each for each in (has_state, log["action"], log.payoff))
    # A header that lacks a column is still a header, if it has another that logs have.
    return lacks and max(lacks - bool(log["terminated"]), 1)


def from_headings(log: Log, stated: Stated) -> None:
    sheet = log.sheet
    for heading in (each for wanted in stated.values() for each in wanted):
        if not _headed(log, heading):
            raise sheet.source.error(unknown("heading", heading, sheet.headings), sheet.header_line)
    _read_headings(log, stated)
    _refuse_doubles(log)
    for column in log.unassigned:
        if COLUMN_OF.get(_name(column)) == "probability" and "propensity" not in stated:
            cause = f"{column} may be the probability of the action or of the outcome"
            fix = "the second makes it a world, for `rlsuite solve --env FILE.csv`; for the first"
            raise log.question(cause, f"{fix}, add {flag('propensity', [column])}")
    if not (log["action"] and log.payoff):
        raise _ask_for_missing(log)
    before, after = len(log["state"]), len(log["next_state"])
    if before and after and before != after:
        cause = f"the state has {before} columns, and the next state {after}"
        raise log.question(cause, "list as many for each with --column")


def _ask_for_missing(log: Log) -> RlsuiteError:
    keys = [key for key in ("state", "action") if not log[key]] + ["reward"] * (not log.payoff)
    keys += ["next_state"] * _lacks_next_state(log)
    cause = f"there is no {' or '.join(filter(None, [', '.join(keys[:-1]), keys[-1]]))} column"
    if log.unassigned:
        cause += f", and no role for {listed(log.unassigned)}"
    flags = " ".join(f"--column {key}=HEADING{',…' * key.endswith('state')}" for key in keys)
    return log.question(cause, f"add {flags}")


def _lacks_next_state(log: Log) -> bool:
    return log.is_open("next_state") and any(_IS_NEXT.search(c.heading) for c in log.unassigned)


def _headed(log: Log, text: str) -> list[Column]:
    """By a heading as written, a struct's name, a heading's letters alone, or a number."""
    return (
        [each for each in log.columns if each.heading == text]
        or [each for each in log.columns if each.heading.startswith(f"{text}/")]
        or [each for each in log.columns if _letters(each.heading) == _letters(text) != ""]
        or [each for each in log.columns if not each.heading and str(each.place + 1) == text]
    )


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _name(column: Column) -> str:
    """ "Next obs[0]" and "obs_0_next" are both "nextobs0". A struct's "sp/x" is "nextstate/x"."""
    parent, _, field = (heading := column.heading).partition("/")
    role = field and columns_among([plain_name(parent)], in_log=True).get(plain_name(parent))
    if role in ("state", "next_state", "action") or (field and parent in ("info", "infos")):
        return f"{plain_name(role or parent)}/{field}"
    heading = re.sub(r"(?i)^sp(?=\d+$|[\W_]+\w)", "next_s", re.sub(r"\[(\d+)\]", r"\1", heading))
    heading = re.sub(r"(?i)(?:(?<=^s)|(?<=^state)|(?<=^obs))_$|\(t ?\+ ?1\)$", "'", heading)
    return re.sub(r"^(.+)(?:next|')$", r"next\1", plain_name(heading))


def _names(columns: list[Column]) -> dict[Column, str]:
    """In the order written, except that columns such as obs_0, obs_1, … go by their numbers."""
    names = [*map(_name, columns)]
    for stem in {name.removesuffix("before") for name in names if name.endswith("before")}:
        twins = {f"{stem}before": stem or "state", f"{stem}after": f"next{stem or 'state'}"}
        names = [twins.get(name, name) for name in names] if twins.keys() <= {*names} else names
    stems = [name if "/" in name else name.rstrip("0123456789") for name in names]
    first = {stem: i for i, stem in reversed(list(enumerate(stems)))}
    order = sorted(range(len(names)), key=lambda i: (first[stems[i]], len(names[i]), names[i]))
    return {columns[i]: names[i] for i in order}


def _read_headings(log: Log, stated: Stated) -> None:
    log.stated = set(stated)
    for role, wanted in stated.items():
        log.roles[role] = [column for text in wanted for column in _headed(log, text)]
    names = _names(log.columns)
    named = {name: column for column, name in names.items()}
    twin = {c: named[f"next{name}"] for c, name in names.items() if f"next{name}" in named}
    if is_collected := {"format", "terminated", "truncated"} <= named.keys():
        log.labels = {named[n]: named[f"{n}name"] for n in named if f"{n}name" in named}
    if all(column in twin for column in log["state"]):
        log.give("next_state", [twin[column] for column in log["state"]])
    taken = set(log.labels.values()).union(*log.roles.values())
    paired = {names[c] for c, later in twin.items() if later not in taken} - {"", "reward"}
    paired = {name for name in paired if not _BOOKKEEPING.fullmatch(f"next{name}")}
    paired = set() if {"state", "next_state"} & log.stated else paired
    role_of = columns_among(named.keys() - paired, in_log=True)
    role_of |= {"format": "format"} if is_collected else {}
    role_of |= {"notdone": "terminated"} if "terminated" not in role_of.values() else {}
    for column, name in (each for each in names.items() if each[0] not in taken):
        if name in paired:
            log.give("state", [column])
            log.give("next_state", [twin[column]])
        elif STREAM.fullmatch(name):
            log.give("episode", [column])
        elif role_of.get(name) in ("action", "episode", "format", *_LONE):
            log.give(role_of[name], [column])
        elif match := _NUMBERED.fullmatch(name):
            log.give("action" if match[1] == "action" else "next_mask", [column])
        elif _TIME.fullmatch(name):
            log.times[column] = None if "state" in stated else twin.get(column)
        elif is_for_people(name, column.place):
            log.notes.append(column)
        elif name.removeprefix("next") not in paired and not _BOOKKEEPING.fullmatch(name):
            log.unassigned.append(column)
    _find_state(log, {column: names[column] for column in log["state"] + log.unassigned})


def _find_state(log: Log, names: dict[Column, str]) -> None:
    """Such as "s" and "sp", which are no twins by their spelling."""
    role_of = columns_among(names.values(), in_log=True)
    before, after = (
        [each for each in names if role_of.get(names[each]) == role]
        for role in ("state", "next_state")
    )
    if not log["state"] and _s1_s2(names.values()):
        return
    if not log["state"] and len(before) == 1:
        log.give("state", before)
    if not log["next_state"] and len(log["state"]) <= 1 == len(after) and after != log["state"]:
        log.give("next_state", after)
    log.is_whole = log["state"] == before and bool(log["next_state"])


def _s1_s2(names: Collection[str]) -> list[str]:
    """The stems of such pairs."""
    stems = (match[1] for name in names if (match := _FIRST_OF_TWO.fullmatch(name)))
    return [stem for stem in stems if f"{stem}2" in names]


def _refuse_doubles(log: Log) -> None:
    role_of = {column: role for role in _LONE for column in log[role]}
    if any(not re.search(r"\d\]?$|/", column.heading) for column in log["action"]):
        role_of |= dict.fromkeys(log["action"], "action")
    guessed = {column for role in log.roles.keys() - log.stated for column in log[role]}
    guessed.update([] if "state" in log.stated else log.unassigned)
    seen: dict[str, Column] = {}
    for column in filter(guessed.__contains__, log.columns):
        name = role_of.get(column, _name(column))
        if seen.setdefault(name, column) is not column and name:
            cause = f"{seen[name]} and {column} head the same column"
            raise log.question(cause, "rename one, or choose with --column")


def check_headings(log: Log) -> None:
    """A grid's "row" is no row number, and a "trial" of one row is no episode."""
    for column in log.notes * (not log["state"]):
        is_named = _MAY_BE_A_VARIABLE.fullmatch(column.heading)
        if is_named and 2 * len(distinct(column.codes)[0]) <= len(log):
            log.notes.remove(column)
            log.unassigned = sorted([*log.unassigned, column], key=lambda each: each.place)
    for column in log["episode"] * ("episode" not in log.stated):
        if column.name == "trial" and np.diff(column.codes[:, 0]).astype(bool).mean() > _MOSTLY:
            log.unassigned.append(column)
            log["episode"].remove(column)


def settle_state(log: Log) -> None:
    if _lacks_next_state(log):
        raise _ask_for_missing(log)
    if log.is_open("next_state") and not log["state"]:
        _settle_s1_s2(log)
    elif log.is_open("next_state") and "state" not in log.stated:
        for column in (each for each in log.unassigned if _IS_EARLIER.fullmatch(each.heading)):
            so = f"{flag('state', [column])} {flag('next_state', log['state'])}"
            fix = f"add {so} if so, and {flag('state', log['state'])} if not"
            raise log.question(f"the action may be taken in {column}", fix)
    if not log["state"]:
        _make_state_of_the_rest(log)
    # Before padding is dropped, which may take one copy of a repeated row and leave the other.
    for column in log.unassigned:
        if not may_be_time(column) and _may_be_step(log, column, is_chained=True):
            raise _ask(log, "step", column)


def _settle_s1_s2(log: Log) -> None:
    """They are the state and the next state only if the rows chain."""
    named = {column.name: column for column in log.unassigned}
    for stem in (stem for stem in _s1_s2(named) if not {f"{stem}0", f"{stem}3"} & named.keys()):
        before, after = [named[f"{stem}1"]], [named[f"{stem}2"]]
        chains, moves = log.chains(before, after), ~log.chains(before, before)
        are_adjacent = after[0].place == before[0].place + 1
        if _leads_to(log, before, after):
            log.give("state", before)
            log.give("next_state", after)
            log.is_whole = True
        elif not (are_adjacent and log["episode"]) or 2 * chains[moves].sum() > moves.sum():
            cause = f"{stem}1 and {stem}2 may be two variables, or the state and the next state"
            apart = f"{flag('state', before)} {flag('next_state', after)}"
            raise log.question(cause, f"add {flag('state', before + after)}, or {apart}")


def _make_state_of_the_rest(log: Log) -> None:
    rest = log.unassigned
    are_parts = [bool(_PART_OF_STATE.fullmatch(column.heading)) for column in rest]
    is_guess = log["episode"] and not any(are_parts)
    if not rest or not (all(are_parts) or is_guess) or log["next_state"] or "state" in log.stated:
        raise _ask_for_missing(log)
    others = rest if len(rest) <= _MOST_TO_PAIR else []
    for column in rest:
        is_next = any(_leads_to(log, [other], [column]) for other in others if other != column)
        if role := "the next state" if is_next else is_guess and _other_role(log, column):
            fix = f"add {flag('state', rest)}, without any that are not part of it"
            raise log.question(f"{column} may be part of the state, or {role}", fix)
    log.give("state", rest)
    log.assumed.append("Every column with no other meaning is part of the observation.")


def _other_role(log: Log, column: Column) -> str | None:
    if may_be_time(column):
        return "the time"
    if len(log.unassigned) == 1:
        return None
    if _NOT_OF_A_STATE.search(column.name) or _ID.search(column.heading):
        return "only a record"
    rises = (np.diff(column.codes[:, 0]) > 0)[~log.firsts[1:]]
    if (column.holds_numbers() and rises.size and rises.all()) or _may_be_step(log, column):
        return "the time"
    if len(distinct(column.codes)[0]) == log.firsts.sum() > 1 and _is_constant(log, column):
        return "the episode"
    if log.is_open("terminated") and column.holds_flags():
        comes_on = np.diff(column.flags()[:, 0].astype(int), prepend=0) == 1
        if np.bincount(log.episode[comes_on]).max() == 1:
            return "the end of an episode"
    return None


def settle_unassigned(log: Log) -> None:
    """A column with no role is left unread, unless it may have one that would change the steps."""
    state, after = log["state"], log["next_state"]
    # Row numbers have had their say where there are next observations.
    columns = log.unassigned + [each for each in log.notes if not after or _ID.search(each.heading)]
    is_chained = bool(columns and after and log.chains(state, after).all())
    ids = [column for column in columns if _may_be_episode(log, column, is_chained)]
    if ids and _blocks_of(likeliest := max(ids, key=_blocks_of)) > 2:
        raise _ask(log, "episode", likeliest)
    for column in columns:
        if column in log.unassigned and log.is_open("terminated") and column.holds_flags():
            raise _ask(log, "terminated", column)
        if log.is_open("next_state") and not state[1:] and _leads_to(log, state, [column]):
            raise _ask(log, "next_state", column)
        if column in ids:
            raise _ask(log, "episode", column)
        if _may_be_step(log, column, is_chained):
            raise _ask(log, "step", column)
        if column in log.notes or log.is_whole or "state" in log.stated:
            continue
        # A column of numbers, even with gaps, may be half of an observation.
        if _HAS_NAME.match(column.heading) and column.holds_numbers():
            bare = re.sub(r"(?i)^next[\W_]*", "", column.heading)
            twin = f"next_{bare}" if bare == column.heading else bare
            cause = f"there is no {twin!r} column to go with {column}"
            cause = cause if after else f"{column} may be part of the state"
            raise log.question(cause, f"list the state's columns, as in {flag('state', state)}")
    if "state" not in log.stated:
        unread = [column.place for column in log.unassigned]
        log.sheet.name_unread(unread, "give a column its role with --column")


def _ask(log: Log, role: str, column: Column) -> RlsuiteError:
    cause = f"there is no {role} column, and {column} may be it"
    cause = f"{column} may be part of the {role}" if log[role] else cause
    so = "it is true where an episode ends" if role == "terminated" else "so"
    fix = f"add {flag(role, [*log[role], column])} if {so}, and {flag(role, log[role])} if not"
    return log.question(cause, fix)


def _may_be_episode(log: Log, column: Column, is_chained: bool) -> bool:
    """Its values are names or whole numbers that recur, and it would cut the rows elsewhere."""
    is_wanted = _ID.search(column.heading) or (not log["episode"] and column in log.unassigned)
    if "episode" in log.stated or not is_wanted or (column.codes % 1).any():
        return False
    sizes = np.bincount(which := distinct(column.codes)[1])
    if not 1 < len(sizes) < len(log):
        return False
    if not _is_constant(log, column):
        return _blocks_of(column) > 0 or not (is_chained or may_be_time(column))
    # Padded episodes have one length, but for a repeated row here and there.
    are_even = np.bincount(sizes).max() > len(sizes) / 2
    is_padded = are_even and (log.ended[:-1] & (np.diff(which) == 0)).any()
    nearly_agrees = _MOSTLY < len(sizes) / log.firsts.sum() < 1
    return bool(is_padded or nearly_agrees) and not log["episode"]


def _blocks_of(column: Column) -> int:
    """How many values it has, if the rows of each are together, and otherwise 0."""
    firsts, which = distinct(column.codes)
    return len(firsts) * int(np.count_nonzero(np.diff(which)) + 1 == len(firsts))


def _may_be_step(log: Log, column: Column, is_chained: bool = False) -> bool:
    """It could number each episode's rows, and would then reorder them or show some as repeats."""
    if not log.is_open("step"):
        return False
    if may_be_time(column):
        return bool(np.diff(column.codes[:, 0])[log.same_id()].any())
    try:
        values = read_times([column]).values
    except RlsuiteError:
        return False
    falls = (np.diff(values) < 0)[log.same_id()]
    if (values % 1).any():
        return bool(falls.size > 1 and falls.all() and not is_chained)
    if (n_keys := len(distinct(np.column_stack([log.episode, values]))[0])) < _MOSTLY * len(log):
        return False
    rows = log.table([column, *(each for columns in log.roles.values() for each in columns)])
    if (n_rows := len(distinct(rows)[0])) < len(log):
        return n_rows > _MOSTLY * len(log)
    return bool(n_keys == len(log) and falls.any() and not is_chained)


def _leads_to(log: Log, before: list[Column], after: list[Column]) -> bool:
    """Whether the rows chain. Those in which nothing changes would, whatever the columns are."""
    return bool(log.chains(before, after).all() and (~log.chains(before, before)).sum() > 1)


def _is_constant(log: Log, column: Column) -> bool:
    """Within each episode."""
    return bool(log.chains([column], [column]).all())
