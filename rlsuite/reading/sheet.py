"""A spreadsheet, saved as text or as .xlsx: its header, its rows and the lines beside them."""

import csv
import dataclasses
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from rlsuite.reading.numbers import looks_like_number
from rlsuite.reading.source import Source

# "#1" is a name, if a separator follows it somewhere.
_COMMENT = re.compile(r"""\s*"?#(?:[\s#]|\w+\s*=|[^,;\t]*+[,;\s]*$)""")
_MOST_TITLE_LINES = 1000
_ROWS_AT_ONCE = 200


class Aside(NamedTuple):
    """A title or a comment."""

    line: int
    cells: list[str]


@dataclasses.dataclass
class Sheet:
    """`rows` or `load` reads it, once. A column is given by its place in `headings`."""

    source: Source
    text: Iterable[str]
    header_line: int
    separator: str
    headings: list[str]
    asides: list[Aside] = dataclasses.field(default_factory=list)
    columns: list[list[str]] = dataclasses.field(default_factory=list)
    lines: list[int] = dataclasses.field(default_factory=list)  # each row's line in the file

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that hold anything, with their lines, and as wide as the header."""
        reader = csv.reader(
            self._table_lines(), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        number, width = 1, len(self.headings)
        try:
            for row in reader:
                if len(row) > width and "".join(row[width:]).strip():
                    raise self.source.error(
                        f"this row has {len(row)} cells and the header has {width}; give every "
                        f"column a heading, and put quotes around a cell that holds "
                        f"{self.separator!r}",
                        number,
                    )
                # Files that were joined end to end repeat their header.
                if "".join(row).strip() and row != self.headings:
                    yield number, row if len(row) == width else (row + [""] * width)[:width]
                number = reader.line_num + 1
        except csv.Error as error:
            cause = f"this row cannot be split into cells ({error}); check its quotes"
            raise self.source.error(cause, number) from None

    def _table_lines(self) -> Iterator[str]:
        for number, line in enumerate(self.text, 1):
            aside = number < self.header_line or ("#" in line and _COMMENT.match(line))
            if aside and number != self.header_line:
                self.asides.append(Aside(number, _cells_of(line, self.separator)))
            yield "\n" if aside or number == self.header_line else line

    def load(self, each: str) -> None:
        """Fill `columns` and `lines`. `each` says what a row stands for."""
        self.columns = [[] for _ in self.headings]
        rest = self.rows()
        while some := list(itertools.islice(rest, _ROWS_AT_ONCE)):
            numbers, rows = zip(*some, strict=True)
            self.lines += numbers
            for column, cells in zip(self.columns, zip(*rows, strict=True), strict=True):
                column += map(sys.intern, cells)
        if not self.lines:
            cause = f"there are no rows below the header; add one for each {each}"
            raise self.source.error(cause, self.header_line)

    def parse(self, place: int, parse: Callable[[str], Any], name: str = "") -> list[Any]:
        """A column's values. `parse` raises a ValueError that says what to write instead."""
        cells, parsed = self.columns[place], {}
        for text in dict.fromkeys(cells):
            try:
                parsed[text] = parse(text)
            except ValueError as error:
                cause = bad_cell(name or self.headings[place], text, error)
                raise self.source.error(cause, self.lines[cells.index(text)]) from None
        return [*map(parsed.__getitem__, cells)]

    def name_unread(self, places: Iterable[int], advice: str) -> None:
        """Warn of those of these columns that hold anything."""
        unread = [
            repr(self.headings[place][:40]) if self.headings[place] else f"number {place + 1}"
            for place in places
            if any(map(str.strip, self.columns[place]))
        ]
        if unread:
            listed = ", ".join(unread[:10]) + ", …" * (len(unread) > 10)
            which = f"the columns {listed} are" if unread[1:] else f"the column {listed} is"
            cause = f"{which} not read; {advice}, or head a column of notes 'notes'"
            self.source.warn(cause, self.header_line)


def bad_cell(name: str, text: str, fix: object) -> str:
    return f"{name} is {f'{text.strip()!r:.60}' if text.strip() else 'empty'}; {fix}"


def find_sheet(source: Source, missing: Callable[[list[str]], int], example: str) -> Sheet:
    """The header is the first line, under any separator, with the fewest headings `missing`."""
    if source.name.lower().endswith(".xlsx"):
        from rlsuite.reading.workbook import sheets_of

        pages: dict[str, Iterable[str]] = dict(sheets_of(source))
    else:
        pages = {"": source.stream()}
    found = []
    for title, text in pages.items():
        page = source._replace(name=f"{source.name}, sheet {title!r}") if title else source
        rest = iter(text)
        head = list(itertools.islice(rest, _MOST_TITLE_LINES))
        lacks, line, separator = _best_header(head, missing)
        if lacks < missing([]) - 1:
            headings = _cells_of(head[line - 1], separator)
            sheet = Sheet(page, itertools.chain(head, rest), line, separator, headings)
            found.append((lacks, title, sheet))
    if not found:
        raise source.error(f"there is no header; begin with a line such as {example}", 1)
    _, title, sheet = min(found, key=lambda candidate: candidate[0])
    if others := ", ".join(repr(other) for other in pages if other != title):
        source.warn(f"only the sheet {title!r} is read, and not {others}; keep all on one sheet")
    return sheet


def _best_header(lines: list[str], missing: Callable[[list[str]], int]) -> tuple[int, int, str]:
    candidates = []
    for number, line in enumerate(lines, 1):
        for separator in ",;\t":
            lacks = missing([c for c in _cells_of(line, separator) if not looks_like_number(c)])
            # A header behind a "#", as NumPy writes one, counts if there is no other.
            if not lacks and not _COMMENT.match(line):
                return lacks, number, separator
            candidates.append((lacks, number, separator))
    return min(candidates, key=lambda candidate: candidate[0])


def _cells_of(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # one enormous cell, which is neither a heading nor a setting
        return []
    return [cell.strip() for cell in cells]
