"""Works out from a dataset's header what each column holds."""

import dataclasses
import re

from rlsuite.reading.headings import columns_among, is_for_people, plain_name
from rlsuite.reading.sheet import Sheet

EXAMPLE = "obs_0,obs_1,action,reward,next_obs_0,next_obs_1,terminated"
_REQUIRED = ("action", "reward", "terminated")
_NUMBERED = re.compile(r"(action|nextmask)\d+")
_BOOKKEEPING = re.compile(r"episode|step|t|time|timestep|nextaction")


@dataclasses.dataclass
class Header:
    """Columns are given by their places in the sheet."""

    roles: dict[str, list[int]]  # obs, next_obs, action, reward, terminated and the optional ones
    strays: list[int]  # those with no role, other than notes and bookkeeping


def missing(headings: list[str]) -> int:
    return len({"obs", *_REQUIRED} - _interpreted(headings).roles.keys())


def read_header(sheet: Sheet) -> Header:
    header = _interpreted(sheet.headings)
    _check(sheet, header)
    return header


def _name(heading: str) -> str:
    """ "Next obs[0]" and "obs_0_next" are both "nextobs0"."""
    name = plain_name(re.sub(r"\[(\d+)\]", r"\1", heading))
    return re.sub(r"^(.+)(?:next|')$", r"next\1", name)


def _roles(names: list[str]) -> dict[str, str]:
    shared = {name: role for name, role in columns_among(names).items() if role in _REQUIRED}
    return shared | {name: name for name in ("truncated", "format")}


def _interpreted(headings: list[str]) -> Header:
    header, names = Header({}, []), [*map(_name, headings)]
    role_of = _roles(names)
    place_of = {name: place for place, name in enumerate(names)}
    paired = {name for name in names if f"next{name}" in place_of} - {"", *_REQUIRED}
    for place in _in_order(names):
        name = names[place]
        if name in paired:
            header.roles.setdefault("obs", []).append(place)
            header.roles.setdefault("next_obs", []).append(place_of[f"next{name}"])
        elif role := role_of.get(name) or ((match := _NUMBERED.fullmatch(name)) and match[1]):
            header.roles.setdefault(role, []).append(place)
        elif name.removeprefix("next") not in paired and not _is_aside(name, place):
            header.strays.append(place)
    return header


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
    role_of = _roles([*map(_name, headings)])
    seen: dict[str, int] = {}
    for place, name in enumerate(map(_name, headings)):
        name = name if place in roles.get("obs", ()) else role_of.get(name, name)
        if seen.setdefault(name, place) != place and name and not _is_aside(name, place):
            both = f"{headings[seen[name]]!r} and {headings[place]!r}"
            raise source.error(f"{both} head the same column; rename one", sheet.header_line)
    for role in _REQUIRED:
        if role not in roles:
            cause = f"there is no {role} column; the header must be like {EXAMPLE}"
            raise source.error(cause, sheet.header_line)
    if "obs" not in roles and not header.strays:
        cause = f"there are no observation columns; the header must be like {EXAMPLE}"
        raise source.error(cause, sheet.header_line)


def unpaired(sheet: Sheet, place: int) -> Exception:
    heading = sheet.headings[place]
    bare = re.sub(r"(?i)^next[\W_]*", "", heading)
    twin = f"next_{heading}" if bare == heading else bare
    cause = f"there is no {twin!r} column to go with {heading!r}; add it, or delete {heading!r}"
    return sheet.source.error(cause, sheet.header_line)
