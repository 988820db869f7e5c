"""The statements of a .pomdp file, and what it declares before its tables: names and a start."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.io.numbers import looks_like_number, parse_number
from rlsuite.io.source import Source
from rlsuite.models import validation

LIMITS = {"state": 100_000, "action": 1_000, "observation": 100_000}
MAX_SUCCESSORS = 2_000_000  # of a belief; a search cannot pause while it goes through them
SIGNS = ("+", "-", "−")
STARTS = ("start", "start include", "start exclude")
KEYWORDS = ("discount", "values", "states", "actions", "observations", *STARTS)
_WORD = re.compile(r"[^\s:]+|:")


class Statement(NamedTuple):
    """Line ends count as spaces, so each word keeps its own line."""

    keyword: str
    line: int
    words: list[str]
    lines: list[int]


def statements(source: Source) -> Iterator[Statement]:
    """A keyword is a word before a colon, unless it follows one, as an action named R may."""
    current = Statement("", 1, [], [])
    for number, line in enumerate(source.stream(), 1):
        words = _WORD.findall(line.partition("#")[0])
        taken = 0
        for i in (i for i, word in enumerate(words) if word == ":") if ":" in words else ():
            if i == 0 or ":" in words[max(i - 2, 0) : i] or _continues(current, i, number):
                continue
            keyword, first = words[i - 1], i - 1
            if i > 1 and words[i - 2].lower() == "start":
                keyword, first = f"start {keyword}", i - 2
            _extend(current, words[taken:first], number)
            yield from _checked(source, current)
            current, taken = Statement(keyword, number, [], []), i + 1
        _extend(current, words[taken:], number)
    yield from _checked(source, current)


def _continues(current: Statement, colon: int, line: int) -> bool:
    """Whether the line's first word goes on with a T, O or R that broke off at a colon."""
    is_open = len(current.keyword) == 1 and current.words[-1:] in ([], [":"])
    return colon == 1 and is_open and current.line < line


def _extend(statement: Statement, words: list[str], line: int) -> None:
    statement.words.extend(words)
    statement.lines.extend([line] * len(words))


def _checked(source: Source, statement: Statement) -> Iterator[Statement]:
    if statement.keyword:
        yield statement
    elif statement.words:
        cause = f"{statement.words[0]!r:.40} is in no statement; start a comment with #"
        raise source.error(f"{cause}, and put a colon after a keyword", statement.lines[0])


def _number(source: Source, word: str, line: int) -> float:
    try:
        if math.isfinite(value := float(word)):
            return value
    except ValueError:
        pass
    try:
        return parse_number(word)
    except ValueError as error:
        fix = error if looks_like_number(word) else "write one, or start a comment with #"
        raise source.error(f"{word!r:.40} stands where a number should; {fix}", line) from None


def numbers(source: Source, given: Statement) -> tuple[list[float], list[int]]:
    """Its words as numbers, and the line of each. A sign may stand apart from its number."""
    values, lines, words = [], [], zip(given.words, given.lines, strict=True)
    for word, line in words:
        digits = next(words, ("",))[0] if word in SIGNS else ""
        values.append(_number(source, word + digits, line))
        lines.append(line)
    return values, lines


def discount(source: Source, given: list[Statement]) -> float:
    """As elsewhere in the format, a later line overrides an earlier."""
    found = []
    for statement in given:
        values, _ = numbers(source, statement)
        if len(values) != 1 or not 0 <= values[0] <= 1:
            raise source.error("the discount must be one number, from 0 to 1", statement.line)
        found += values
    if not found:
        source.warn("it has no discount: line, so the discount is 0.99 unless you give gamma")
    elif len(set(found)) > 1:
        source.warn(f"the discount {found[-1]:g} overrides an earlier one", given[-1].line)
    return found[-1] if found else 0.99


def _is_index(word: str) -> bool:
    return word.isascii() and word.isdigit() and len(word) < 100


class Axis:
    """The states, the actions or the observations. They are declared by a count or by names."""

    def __init__(self, source: Source, kind: str, declared: Statement) -> None:
        self._source, self.kind, words = source, kind, declared.words
        is_count = len(words) == 1 and looks_like_number(words[0])
        if not words or (is_count and not (_is_index(words[0]) and int(words[0]))):
            raise source.error(f"{kind}s needs a count above 0, or their names", declared.line)
        self.names: list[str] | None = None if is_count else words
        self.size = int(words[0]) if is_count else len(words)
        if self.size > LIMITS[kind]:
            cause = f"it has {self.size:,} {kind}s, and the limit is {LIMITS[kind]:,}"
            raise source.error(f"{cause}; make the world smaller", declared.line)
        self._numbers = {name: i for i, name in enumerate(self.names or ())}
        for name, count in Counter(self.names or ()).items():
            if count > 1 or name in ("*", ":"):
                cause = f"{count} {kind}s are named {name!r}" if count > 1 else f"{name} is no name"
                raise source.error(f"{cause}; give each its own", declared.lines[words.index(name)])

    def index(self, word: str, line: int) -> int:
        if word in self._numbers:
            return self._numbers[word]
        if _is_index(word) and int(word) < self.size:
            return int(word)
        advice = f"give a name from {self.kind}s:, or " * bool(self.names)
        advice += f"give a number from 0 to {self.size - 1}"
        raise self._source.error(unknown(self.kind, word[:40], self.names or (), advice), line)

    def name(self, i: int) -> str:
        return self.names[i] if self.names else str(i)


class Preamble:
    def __init__(self, source: Source, declared: dict[str, Statement], line: int | None) -> None:
        """`line` is where the tables begin."""
        self._source = source
        for keyword in "states", "actions", "observations":
            if keyword not in declared:
                cause = f"{keyword}: is missing; declare it before any T:, O: or R:"
                raise source.error(cause, line)
        self.states, self.actions, self.observations = (
            Axis(source, kind, declared[f"{kind}s"]) for kind in LIMITS
        )
        if (pairs := self.actions.size * self.observations.size) > MAX_SUCCESSORS:
            cause = f"it has {pairs:,} pairs of an action and an observation"
            raise source.error(f"{cause}, and the limit is {MAX_SUCCESSORS:,}; use fewer")
        values = declared.get("values", Statement("values", 0, ["reward"], []))
        meaning = " ".join(values.words).lower()
        if meaning not in ("reward", "rewards", "cost", "costs"):
            raise source.error(f"values is {meaning!r:.40}; write reward or cost", values.line)
        self.sign = -1.0 if meaning.startswith("cost") else 1.0
        self.start = self.start_from(declared.get("start"))

    def start_from(self, given: Statement | None) -> Floats:
        n = self.states.size
        if given is None or [word.lower() for word in given.words] == ["uniform"]:
            return np.full(n, 1 / n)
        words = list(zip(given.words, given.lines, strict=True))
        is_plain, has_names = given.keyword.lower() == "start", set(self.states.names or ())
        is_numbers = all(map(looks_like_number, given.words)) and not has_names >= {*given.words}
        is_one_state = len(words) == 1 and _is_index(given.words[0]) and int(given.words[0]) < n
        if is_plain and is_numbers and not is_one_state:
            if len(words) != n:
                raise self._source.error(
                    f"start has {len(words):,} probabilities for {n:,} states; give one for each, "
                    "or list states after start include:",
                    given.line,
                )
            probabilities, _ = numbers(self._source, given)
            try:
                return validation.check_start(probabilities, n)
            except RlsuiteError as error:
                raise self._source.error(error, given.line) from None
        listed = np.isin(np.arange(n), [self.states.index(*word) for word in words])
        chosen = ~listed if given.keyword.lower() == "start exclude" else listed
        if not chosen.any():
            raise self._source.error("this leaves no state to start in; allow one", given.line)
        return chosen / chosen.sum()
