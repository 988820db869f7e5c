"""Works out from a dataset's header what each column holds."""

import dataclasses
import re

from rlsuite.reading.headings import COLUMN_OF, columns_among, is_for_people, plain_name
from rlsuite.reading.sheet import Sheet

EXAMPLE = "state,action,reward,next_state,terminated"
_REQUIRED = ("action", "reward")
_SINGLE = (*_REQUIRED, "terminated", "truncated", "propensity", "cost", "episode", "step")
_NUMBERED = re.compile(r"(action|nextmask)s?\d*")
_BOOKKEEPING = re.compile(r"episode|step|t|time|timestep|timestamp|date|nextactions?")


@dataclasses.dataclass
class Header:
    """Columns are given by their places in the sheet."""

    roles: dict[str, list[int]]  # obs, next_obs, action, reward and the optional ones
    strays: list[int]  # those with no role, other than notes and bookkeeping
    labels: dict[int, int]  # for a column of numbers that `collect` wrote, the column of names
    is_whole: bool = False  # whether one column, such as "state", is all of the observation


def missing(headings: list[str]) -> int:
    roles = _interpreted(headings).roles.keys()
    found = [roles & {"obs", "episode"}, roles & {"action"}, roles & {"reward", "cost"}]
    # A header that lacks a column is still a header, if it has another that logs have.
    return 0 if all(found) else max(3 - sum(map(bool, found)) - ("terminated" in roles), 1)


def read_header(sheet: Sheet) -> Header:
    header = _interpreted(sheet.headings)
    _check(sheet, header)
    return header


def _name(heading: str) -> str:
    """ "Next obs[0]" and "obs_0_next" are both "nextobs0"."""
    name = plain_name(re.sub(r"\[(\d+)\]", r"\1", heading))
    return re.sub(r"^(.+)(?:next|')$", r"next\1", re.sub(r"^sp(?=\d+$)", "nexts", name))


def _roles(names: list[str]) -> dict[str, str]:
    shared = columns_among(names, in_log=True)
    return {name: role for name, role in shared.items() if role in _SINGLE} | {"format": "format"}


def _interpreted(headings: list[str]) -> Header:
    header, names = Header({}, [], {}), [*map(_name, headings)]
    place_of = {name: place for place, name in enumerate(names)}
    if "format" in place_of:
        labelled = (name for name in names if f"{name}name" in place_of)
        header.labels = {place_of[name]: place_of[f"{name}name"] for name in labelled}
        names = ["notes" if p in header.labels.values() else n for p, n in enumerate(names)]
    paired = {name for name in names if f"next{name}" in names} - {"", "actions", *_REQUIRED}
    role_of = _roles([name for name in names if name not in paired])
    for place in _in_order(names):
        name = names[place]
        if name in paired:
            header.roles.setdefault("obs", []).append(place)
            header.roles.setdefault("next_obs", []).append(place_of[f"next{name}"])
        elif role := role_of.get(name) or ((match := _NUMBERED.fullmatch(name)) and match[1]):
            header.roles.setdefault(role, []).append(place)
        elif name.removeprefix("next") not in paired and not _is_aside(name, place):
            header.strays.append(place)
    _find_state(header, names)
    return header


def _find_state(header: Header, names: list[str]) -> None:
    """Such as "s" and "sp", which are no twins by their spelling."""
    places = header.roles.get("obs", header.strays)
    column_of = columns_among([names[p] for p in places], in_log=True)
    before, after = (
        [p for p in places if column_of.get(names[p]) == role] for role in ("state", "next_state")
    )
    if "obs" not in header.roles and len(before) == 1 and len(after) <= 1:
        header.roles |= {"obs": before} | ({"next_obs": after} if after else {})
        header.strays = [p for p in header.strays if p not in before + after]
    header.is_whole = header.roles.get("obs") == before and "next_obs" in header.roles


def _is_aside(name: str, place: int) -> bool:
    return bool(_BOOKKEEPING.fullmatch(name)) or is_for_people(name, place)


def _in_order(names: list[str]) -> list[int]:
    """As written, except that columns such as obs_0, obs_1, … go by their numbers."""
    stems = [name.rstrip("0123456789") for name in names]
    first = {stem: place for place, stem in reversed(list(enumerate(stems)))}
    keys = [(first[stem], len(name), name) for stem, name in zip(stems, names, strict=True)]
    return sorted(range(len(names)), key=keys.__getitem__)


def _check(sheet: Sheet, header: Header) -> None:
    source, headings, roles = sheet.source, sheet.headings, header.roles
    role_at = {p: role for role in ("reward", "terminated") for p in roles.get(role, ())}
    role_at |= {p: "action" for p in roles.get("action", ()) if not headings[p][-1].isdigit()}
    seen: dict[str, int] = {}
    for place, name in enumerate(map(_name, headings)):
        name = role_at.get(place, name) if "[" not in headings[place] else name
        if seen.setdefault(name, place) != place and name and not _is_aside(name, place):
            both = f"{headings[seen[name]]!r} and {headings[place]!r}"
            raise source.error(f"{both} head the same column; rename one", sheet.header_line)
    for role in _REQUIRED:
        if role not in roles and (role != "reward" or "cost" not in roles):
            cause = f"there is no {role} column; the header must be like {EXAMPLE}"
            raise source.error(cause, sheet.header_line)
    if "obs" not in roles and not header.strays:
        cause = f"there are no observation columns; the header must be like {EXAMPLE}"
        raise source.error(cause, sheet.header_line)
    for place in header.strays:
        if COLUMN_OF.get(_name(headings[place])) == "probability":
            raise source.error(
                f"{headings[place]!r} may be the chance of the action or of the outcome; head it "
                "'propensity' for the first, and for the second use the table as a world (--env)",
                sheet.header_line,
            )


def unpaired(sheet: Sheet, place: int) -> Exception:
    heading = sheet.headings[place]
    bare = re.sub(r"(?i)^next[\W_]*", "", heading)
    twin = f"next_{heading}" if bare == heading else bare
    cause = f"there is no {twin!r} column to go with {heading!r}; add it, or delete {heading!r}"
    return sheet.source.error(cause, sheet.header_line)
