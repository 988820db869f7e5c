"""Finds slips in a table's names. A mistyped next state has no rows, so it ends the episode."""

import difflib
import itertools
import re
import unicodedata

from rlsuite.envs.reachability import reachable
from rlsuite.io import names
from rlsuite.io.sheet import Sheet
from rlsuite.models.mdp import MDP

_AN_END = re.compile(
    r"(?i)(?:end|done|terminal|goal|exit|stop|finish(?:ed)?|final|win|won|los[est]|loss|dead)\b"
)
# What tells "room 1" from "room 2" and "roomA" from "roomB" is no slip.
_LABEL = re.compile(r"-?\d+|(?<![^\W\d_])[^\W\d_](?![^\W\d_])|(?<=[a-z])[A-Z]$")
_MOST_COMPARED = 200_000
_OR_MARK = "or mark the row terminated if the episode does end there"


def check_names(sheet: Sheet, rows: dict[str, list], after_as_typed: list[str]) -> None:
    state, action, after = rows["state"], rows["action"], rows["next_state"]
    with_rows = dict.fromkeys(state)
    for cell in dict.fromkeys(after_as_typed):
        if cell.lstrip().startswith(("# ", "##")) and names.as_read(cell) not in with_rows:
            raise sheet.source.error(
                f"a row that begins with {cell.strip()!r:.40} is a comment; rename that state",
                sheet.lines[after_as_typed.index(cell)],
            )
    every = with_rows | dict.fromkeys(after)
    for name, other in names.lookalikes(every, _caseless):
        if name not in with_rows and other in with_rows:
            raise sheet.source.error(
                f"next_state {name!r} has no rows, but {other!r} has; spell them alike, "
                "or give a terminal state a name of its own",
                sheet.lines[after.index(name)],
            )
    for kind, cells, distinct in (
        ("states", state + after, every),
        ("actions", action, dict.fromkeys(action)),
    ):
        pairs = names.lookalikes(distinct, _caseless) or names.lookalikes(distinct, names.value_of)
        for name, other in pairs[:1]:
            line = sheet.lines[cells.index(name) % len(state)]
            sheet.source.warn(f"{name!r} and {other!r} are read as different {kind}", line)


def check_ends(sheet: Sheet, rows: dict[str, list], mdp: MDP, states: dict[str, int]) -> None:
    after, with_rows = rows["next_state"], dict.fromkeys(rows["state"])
    if len(with_rows) == len(states):
        return
    reached = reachable([mdp])
    marked = rows.get("terminated", [False] * len(after))
    ends: dict[str, int] = {}  # with the first line that does not say that it ends
    for name, line, meant in zip(after, sheet.lines, marked, strict=True):
        if name not in with_rows and not meant and not _AN_END.match(name):
            ends.setdefault(name, line)
    lost = [name for name in states if not reached[states[name]]]
    if slip := _mistyped(list(ends), list(with_rows)):
        cause = f"next_state {slip[0]!r} has no rows, so it ends the episode"
        sheet.source.warn(f"{cause}; write {slip[1]!r} if you meant it, {_OR_MARK}", ends[slip[0]])
    elif stranded := [name for name in lost if name not in with_rows]:
        cause = f"the terminal state {stranded[0]!r} cannot be reached from a start"
        sheet.source.warn(cause, sheet.lines[after.index(stranded[0])])
    elif lost and ends:
        entered = {to for name, to in zip(rows["state"], after, strict=True) if name != to}
        orphan = next((name for name in lost if name not in entered), lost[0])
        (name,) = difflib.get_close_matches(orphan, list(ends)[:1000], n=1, cutoff=0)
        sheet.source.warn(
            f"next_state {name!r} has no rows, so it ends the episode, and {orphan!r} cannot be "
            f"reached from a start; correct the name, {_OR_MARK}",
            ends[name],
        )


def _mistyped(ends: list[str], states: list[str]) -> tuple[str, str] | None:
    """An end that is one slip from just one state. Near several, it is one of a family."""
    if not ends:
        return None
    alike: dict[tuple[str, ...], list[str]] = {}
    for state in states:
        alike.setdefault(_labels(state), []).append(state)
    budget = _MOST_COMPARED
    for end in ends:
        candidates = alike.get(_labels(end), [])
        if (budget := budget - len(candidates)) < 0:
            break
        if len(near := [s for s in candidates if _one_slip_apart(_bare(end), _bare(s))]) == 1:
            return end, near[0]
    return None


def _labels(name: str) -> tuple[str, ...]:
    return tuple(label.lower().lstrip("0") for label in _LABEL.findall(name))


def _caseless(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".") or name


def _bare(name: str) -> str:
    """Without case, accents, spaces, quotes or leading zeros."""
    dropped = r"[\s_'\"‘’“”\u0300-\u036f\u200b]|(?<=\w)-(?=\w)|(?<![\d.])0+(?=\d)"
    return re.sub(dropped, "", unicodedata.normalize("NFKD", name).casefold())


def _one_slip_apart(one: str, other: str) -> bool:
    """The same, or but for a letter that is added, dropped, changed or swapped with the next."""
    if max(len(one), len(other)) < 3:
        return one == other
    for _ in "start", "end":
        shared = sum(itertools.takewhile(bool, map(str.__eq__, one, other)))
        one, other = one[shared:][::-1], other[shared:][::-1]
    return max(len(one), len(other)) <= 1 or (len(one) == 2 and one == other[::-1])
