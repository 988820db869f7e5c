"""Splits a .pomdp file into statements, such as `T: listen : left : * 0.5`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rlsuite.io.source import Source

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
