"""Step 1 of reading a log: each column's role, as far as its heading or the user gives it."""

import dataclasses
import re
from collections.abc import Iterable, Mapping

from rlsuite.errors import RlsuiteError, unknown
from rlsuite.io.headings import COLUMN_OF, columns_among, is_for_people, places_of, plain_name
from rlsuite.io.sheet import Sheet
from rlsuite.terminal import command_line

EXAMPLE = "state,action,reward,next_state,terminated"
_LONE = ("reward", "cost", "terminated", "truncated", "propensity")
# The manual's name for each role, and the name of its part of a dataset.
ROLE_OF = {"state": "obs", "next_state": "next_obs", "next_mask": "nextmask"}
ROLE_OF |= {role: role for role in ("action", *_LONE, "episode", "step")}
COUNTER = re.compile(r"t|(?:time)?step(?:id|index|idx|no|num|number)?")
_TIME = re.compile(rf"{COUNTER.pattern}|date|datetime|time|timestamp")
STREAM = re.compile(r"env|(?:env|worker)(?:id|index|idx)")
_NUMBERED = re.compile(r"(action|nextmask)s?(?:\d*|/.*)")
_BOOKKEEPING = re.compile(rf"next(?:actions?(?:\d*|/.*)|episode|{_TIME.pattern})|infos?/.*")
# s1 and s2 may be two variables, or the state before and after.
FIRST_OF_TWO = re.compile(r"(s|state|obs)1")
IS_NEXT = re.compile(r"(?i)^(?:next|new)|(?:next|new)$")

Stated = dict[str, list[str]]


@dataclasses.dataclass
class ColumnRoles:
    """Columns are given by their places in the sheet."""

    places: dict[str, list[int]]  # obs, next_obs, action, reward and the optional ones
    stated: set[str]  # the roles that the user gave columns for, or said that there is none
    unassigned: list[int] = dataclasses.field(default_factory=list)  # those with no role, so far
    times: list[int] = dataclasses.field(default_factory=list)  # those headed as a time
    next_times: dict[int, int] = dataclasses.field(default_factory=dict)  # and their next_ twins
    notes: list[int] = dataclasses.field(default_factory=list)  # notes and row numbers
    # For a column of numbers that `collect` wrote, the column of names.
    labels: dict[int, int] = dataclasses.field(default_factory=dict)
    is_whole: bool = False  # whether one column, such as "state", is all of the observation

    def __contains__(self, role: str) -> bool:
        return role in self.places

    def __getitem__(self, role: str) -> list[int]:
        return self.places.get(role, [])

    def give(self, role: str, places: list[int]) -> None:
        if places and role not in self.stated:
            self.places[role] = [*self[role], *places]
            self.unassigned = [place for place in self.unassigned if place not in places]


def stated_columns(columns: object) -> Stated:
    """The headings for each role, from the argument `columns`."""
    if not isinstance(columns := columns or {}, Mapping):
        raise RlsuiteError('columns must be a dict, such as {"state": ["x", "y"], "step": "day"}')
    stated = {}
    for key, given in columns.items():
        if (role := ROLE_OF.get(str(key).replace("-", "_"))) is None:
            raise unknown("role of a column", str(key), ROLE_OF)
        is_several = isinstance(given, Iterable) and not isinstance(given, str)
        listed = given if is_several else [given]
        stated[role] = [str(each) for each in listed if each is not None and each != ""]
        if role in _LONE and stated[role][1:]:
            raise RlsuiteError(f"{key} is given {len(stated[role])} columns; give it one")
    return stated


def missing(headings: list[str], stated: Stated) -> int:
    """How many of a state, an action and a reward a line lacks, to be a log's header."""
    found = {role: _places_of(headings, wanted) for role, wanted in stated.items()}
    roles = _interpreted(headings, {role: places for role, places in found.items() if places})
    has_state = "obs" in roles or "episode" in roles or len(roles.unassigned) > 1
    lacks = 3 - has_state - ("action" in roles) - ("reward" in roles or "cost" in roles)
    # A header that lacks a column is still a header, if it has another that logs have.
    return lacks and max(lacks - ("terminated" in roles), 1)


def find_roles(sheet: Sheet, stated: Stated) -> ColumnRoles:
    headings, places = sheet.headings, {}
    for role, wanted in stated.items():
        for heading in (each for each in wanted if not _places_of(headings, [each])):
            raise sheet.source.error(unknown("heading", heading, headings), sheet.header_line)
        places[role] = _places_of(headings, wanted)
    roles = _interpreted(headings, places)
    _refuse_doubles(sheet, roles)
    for place in roles.unassigned:
        if COLUMN_OF.get(_name(headings[place])) == "probability" and "propensity" not in stated:
            raise question(
                sheet,
                f"{headings[place]!r} may be the probability of the action or of the outcome",
                f"for the first add {flag(sheet, 'propensity', [place])}, and for the second use "
                "the table as a world, with --env",
            )
    if "action" not in roles or not ("reward" in roles or "cost" in roles):
        raise ask_for_missing(sheet, roles)
    if "next_obs" in roles and "obs" in roles and len(roles["obs"]) != len(roles["next_obs"]):
        counts = f"{len(roles['obs'])} columns, and the next state {len(roles['next_obs'])}"
        raise question(sheet, f"the state has {counts}", "list as many for each with --column")
    return roles


def question(
    sheet: Sheet, cause: str, fix: str, keyword: str = "columns", line: int | None = None
) -> RlsuiteError:
    """The error for what the log does not settle. `fix` names the flag that does."""
    text = f"{cause}; {fix} (in Python, Dataset.read's {keyword}=)"
    return sheet.source.error(text, line if line is not None else sheet.header_line)


def flag(sheet: Sheet, key: str, places: Iterable[int] = ()) -> str:
    """As it can be typed. A column with no heading goes by its number."""
    headings = (" ".join(sheet.headings[place].split()) or str(place + 1) for place in places)
    return command_line("--column", f"{key}={','.join(h.replace(',', ' ') for h in headings)}")


def listed(sheet: Sheet, places: list[int]) -> str:
    shown = ", ".join(repr(sheet.headings[place][:40]) for place in places[:20])
    return shown + f" and {len(places) - 20:,} more" * (len(places) > 20)


def ask_for_missing(sheet: Sheet, roles: ColumnRoles) -> RlsuiteError:
    keys = [key for key in ("state", "action") if ROLE_OF[key] not in roles]
    keys += ["reward"] * ("reward" not in roles and "cost" not in roles)
    if "next_obs" not in roles and any(IS_NEXT.search(sheet.headings[p]) for p in roles.unassigned):
        keys += ["next_state"] * ("next_obs" not in roles.stated)
    cause = f"there is no {' or '.join(filter(None, [', '.join(keys[:-1]), keys[-1]]))} column"
    if roles.unassigned:
        cause += f", and no role for {listed(sheet, roles.unassigned)}"
    flags = " ".join(f"--column {key}=HEADING{',…' * key.endswith('state')}" for key in keys)
    return question(sheet, cause, f"add {flags}")


def _places_of(headings: list[str], wanted: list[str]) -> list[int]:
    """A heading as it is written or nearly so, the fields of a struct, or a column's number."""
    places = []
    for text in wanted:
        fields = [p for p, heading in enumerate(headings) if heading.startswith(f"{text}/")]
        found = fields if fields and text not in headings else places_of(text, headings)
        if not found and text.isdecimal() and "" in headings[int(text) - 1 : int(text)]:
            found = [int(text) - 1]
        places += found
    return places


def _name(heading: str) -> str:
    """ "Next obs[0]" and "obs_0_next" are both "nextobs0". A struct's "sp/x" is "nextstate/x"."""
    parent, _, field = heading.partition("/")
    column = field and columns_among([plain_name(parent)], in_log=True).get(plain_name(parent))
    if column in ("state", "next_state", "action") or (field and parent in ("info", "infos")):
        return f"{plain_name(column or parent)}/{field}"
    heading = re.sub(r"(?i)^sp(?=\d+$|[\W_]+\w)", "next_s", re.sub(r"\[(\d+)\]", r"\1", heading))
    heading = re.sub(r"(?i)(?:(?<=^s)|(?<=^state)|(?<=^obs))_$|\(t ?\+ ?1\)$", "'", heading)
    return re.sub(r"^(.+)(?:next|')$", r"next\1", plain_name(heading))


def _interpreted(headings: list[str], stated: dict[str, list[int]]) -> ColumnRoles:
    roles = ColumnRoles({role: places for role, places in stated.items() if places}, set(stated))
    names = [*map(_name, headings)]
    for stem in {name.removesuffix("before") for name in names if name.endswith("before")}:
        twins = {f"{stem}before": stem or "state", f"{stem}after": f"next{stem or 'state'}"}
        names = [twins.get(name, name) for name in names] if twins.keys() <= {*names} else names
    place_of = {name: place for place, name in enumerate(names)}
    is_collected = {"format", "terminated", "truncated"} <= place_of.keys()
    if is_collected:
        labelled = (name for name in names if f"{name}name" in place_of)
        roles.labels = {place_of[name]: place_of[f"{name}name"] for name in labelled}
    if all(f"next{names[place]}" in place_of for place in roles["obs"]):
        roles.give("next_obs", [place_of[f"next{names[place]}"] for place in roles["obs"]])
    taken = {*roles.labels.values(), *(p for places in roles.places.values() for p in places)}
    paired = {
        name
        for name in names
        if place_of.get(f"next{name}") not in (None, *taken)
        and not _BOOKKEEPING.fullmatch(f"next{name}")
    } - {"", "reward"}
    paired = set() if {"obs", "next_obs"} & roles.stated else paired
    role_of = columns_among(set(names) - paired, in_log=True)
    role_of |= {"format": "format"} if is_collected else {}
    role_of |= {"notdone": "terminated"} if "terminated" not in role_of.values() else {}
    for place in (place for place in _in_order(names) if place not in taken):
        name = names[place]
        role = role_of.get(name) or ((match := _NUMBERED.fullmatch(name)) and match[1])
        role = "episode" if STREAM.fullmatch(name) else role
        if name in paired:
            roles.give("obs", [place])
            roles.give("next_obs", [place_of[f"next{name}"]])
        elif role in ("action", "nextmask", "episode", "format", *_LONE):
            roles.give(role, [place])
        elif _TIME.fullmatch(name):
            roles.times.append(place)
            if f"next{name}" in place_of and "obs" not in stated:
                roles.next_times[place] = place_of[f"next{name}"]
        elif is_for_people(name, place):
            roles.notes.append(place)
        elif name.removeprefix("next") not in paired and not _BOOKKEEPING.fullmatch(name):
            roles.unassigned.append(place)
    _find_state(roles, names)
    return roles


def _find_state(roles: ColumnRoles, names: list[str]) -> None:
    """Such as "s" and "sp", which are no twins by their spelling."""
    places = [*roles["obs"], *roles.unassigned]
    column_of = columns_among([names[p] for p in places], in_log=True)
    before, after = (
        [p for p in places if column_of.get(names[p]) == role] for role in ("state", "next_state")
    )
    stems = {match[1] for place in places if (match := FIRST_OF_TWO.fullmatch(names[place]))}
    if "obs" not in roles and any(f"{stem}2" in names for stem in stems):
        return
    if "obs" not in roles and len(before) == 1:
        roles.give("obs", before)
    if "next_obs" not in roles and len(roles["obs"]) <= 1 == len(after) and after != roles["obs"]:
        roles.give("next_obs", after)
    roles.is_whole = roles["obs"] == before and "next_obs" in roles


def _in_order(names: list[str]) -> list[int]:
    """As written, except that columns such as obs_0, obs_1, … go by their numbers."""
    stems = [name if "/" in name else name.rstrip("0123456789") for name in names]
    first = {stem: place for place, stem in reversed(list(enumerate(stems)))}
    keys = [(first[stem], len(name), name) for stem, name in zip(stems, names, strict=True)]
    return sorted(range(len(names)), key=keys.__getitem__)


def _refuse_doubles(sheet: Sheet, roles: ColumnRoles) -> None:
    headings = sheet.headings
    role_at = {p: role for role in _LONE for p in roles[role]}
    if any(not re.search(r"\d\]?$|/", headings[place]) for place in roles["action"]):
        role_at |= dict.fromkeys(roles["action"], "action")
    guessed = {
        p for role, places in roles.places.items() if role not in roles.stated for p in places
    }
    seen: dict[str, int] = {}
    for place in sorted(guessed.union([] if "obs" in roles.stated else roles.unassigned)):
        name = role_at.get(place, _name(headings[place]))
        if seen.setdefault(name, place) != place and name:
            both = f"{headings[seen[name]]!r} and {headings[place]!r}"
            raise question(
                sheet, f"{both} head the same column", "rename one, or choose with --column"
            )
