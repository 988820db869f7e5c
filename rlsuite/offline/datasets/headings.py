"""Works out from a dataset's header what each column holds."""

import dataclasses
import re

from rlsuite.envs.files.sheet import COLUMN_OF, MOST_TITLE_LINES, cells_of, plain_name
from rlsuite.reading.source import Source

EXAMPLE = "obs_0,obs_1,action,reward,next_obs_0,next_obs_1,terminated"
_REQUIRED = ("action", "reward", "terminated")
_ROLES = {name: name for name in ("truncated", "format")} | {
    spelling: role for spelling, role in COLUMN_OF.items() if role in _REQUIRED
}
_NUMBERED = re.compile(r"(action|nextmask)\d+")
_BOOKKEEPING = re.compile(r"|episode|step|t|time|timestep|id|index|row|unnamed\d*|nextaction")


@dataclasses.dataclass
class Header:
    """Columns are given by their places in `headings`."""

    line: int
    separator: str
    headings: list[str]
    roles: dict[str, list[int]]  # obs, next_obs, action, reward, terminated and the optional ones
    strays: list[int]  # those with no role


def read_header(source: Source, lines: list[str]) -> Header:
    """The first line, and the separator, that show the most of the required headings."""
    best, most = None, 1
    for number, line in enumerate(lines[:MOST_TITLE_LINES], 1):
        for separator in ",;\t":
            header = _interpreted(number, separator, cells_of(line, separator))
            if (count := len(header.roles.keys() & {"obs", *_REQUIRED})) > most:
                best, most = header, count
        if most > len(_REQUIRED):
            break
    if best is None:
        raise source.error(f"there is no header; begin with a line such as {EXAMPLE}", 1)
    _check(source, best)
    return best


def _name(heading: str) -> str:
    """ "Next obs[0]" and "obs_0_next" are both "nextobs0"."""
    name = plain_name(re.sub(r"\[(\d+)\]", r"\1", heading))
    return re.sub(r"^(.+)(?:next|')$", r"next\1", name)


def _interpreted(line: int, separator: str, headings: list[str]) -> Header:
    header = Header(line, separator, headings, {}, [])
    names = [*map(_name, headings)]
    place_of = {name: place for place, name in enumerate(names)}
    paired = {name for name in names if f"next{name}" in place_of} - {"", *_REQUIRED}
    for place in _in_order(names):
        name = names[place]
        if name in paired:
            header.roles.setdefault("obs", []).append(place)
            header.roles.setdefault("next_obs", []).append(place_of[f"next{name}"])
        elif role := _ROLES.get(name) or ((match := _NUMBERED.fullmatch(name)) and match[1]):
            header.roles.setdefault(role, []).append(place)
        elif name.removeprefix("next") not in paired and not _BOOKKEEPING.fullmatch(name):
            header.strays.append(place)
    return header


def _in_order(names: list[str]) -> list[int]:
    """As written, except that columns such as obs_0, obs_1, … go by their numbers."""
    stems = [name.rstrip("0123456789") for name in names]
    first = {stem: place for place, stem in reversed(list(enumerate(stems)))}
    keys = [(first[stem], len(name), name) for stem, name in zip(stems, names, strict=True)]
    return sorted(range(len(names)), key=keys.__getitem__)


def _check(source: Source, header: Header) -> None:
    headings, roles = header.headings, header.roles
    seen: dict[str, int] = {}
    for place, name in enumerate(map(_name, headings)):
        name = name if place in roles.get("obs", ()) else _ROLES.get(name, name)
        if seen.setdefault(name, place) != place and not _BOOKKEEPING.fullmatch(name):
            both = f"{headings[seen[name]]!r} and {headings[place]!r}"
            raise source.error(f"{both} head the same column; rename one", header.line)
    for role in _REQUIRED:
        if role not in roles:
            cause = f"there is no {role} column; the header must be like {EXAMPLE}"
            raise source.error(cause, header.line)
    if "obs" not in roles and not header.strays:
        cause = f"there are no observation columns; the header must be like {EXAMPLE}"
        raise source.error(cause, header.line)


def unpaired(source: Source, header: Header, place: int) -> Exception:
    heading = header.headings[place]
    bare = re.sub(r"(?i)^next[\W_]*", "", heading)
    twin = f"next_{heading}" if bare == heading else bare
    cause = f"there is no {twin!r} column to go with {heading!r}; add it, or delete {heading!r}"
    return source.error(cause, header.line)
