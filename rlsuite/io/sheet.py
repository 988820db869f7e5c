"""A spreadsheet, saved as text or as .xlsx: its header, its rows and its comments."""

import contextlib
import csv
import dataclasses
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from rlsuite.arrays import Ints
from rlsuite.io.names import formula_fault
from rlsuite.io.numbers import looks_like_number
from rlsuite.io.source import Source
from rlsuite.io.workbook import sheets_of
from rlsuite.terminal import counted

# "#1" is a name, if a separator follows it somewhere.
_COMMENT = re.compile(r"""\s*"?#(?:[\s#]|\w+\s*=|[^,;\t]*+[,;\s]*$)""")
_OPENS_LIST = re.compile(r"[\w.]*[(\[]")
_MOST_TITLE_LINES = 1000
_MOST_LINES_OF_HEADER = 100
_ROWS_AT_ONCE = 200

_Value = TypeVar("_Value")
_Missing = Callable[[list[str]], int]  # how many of the headings that are needed a line lacks


@dataclasses.dataclass
class Sheet:
    """`rows` or `load` reads it, once. A column is given by its place in `headings`."""

    source: Source
    headings: list[str]
    header_line: int = -1
    separator: str = ","
    text: Iterable[str] = ()
    comments: dict[int, list[str]] = dataclasses.field(default_factory=dict)  # and titles, by line
    columns: list[list[str]] = dataclasses.field(default_factory=list)
    lines: Ints = dataclasses.field(default_factory=lambda: np.arange(0))  # each row's, in the file

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that hold anything, with their lines, and as wide as the header."""
        number, width, has_lists = 1, len(self.headings), False

        def table_lines() -> Iterator[str]:
            for at, line in enumerate(self.text, 1):
                # A line in the middle of a quoted cell is no comment, whatever it starts with.
                starts_row = at == number != self.header_line
                if at < self.header_line or (starts_row and "#" in line and _COMMENT.match(line)):
                    self.comments[at] = _cells_of([line], self.separator)
                    line = "\n"
                yield line

        reader = csv.reader(
            table_lines(), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        try:
            for row in reader:
                if has_lists or len(row) > width:
                    joined = _with_lists_joined(row, self.separator)
                    row, has_lists = joined, has_lists or joined != row
                if len(row) > width and "".join(row[width:]).strip():
                    raise self.source.error(
                        f"this row has {counted(len(row), 'cell')} "
                        f"and the header has {width}; give every "
                        f"column a heading, and put quotes around a cell that holds "
                        f"{self.separator!r}",
                        number,
                    )
                # Files that were joined end to end repeat their header.
                if number != self.header_line and "".join(row).strip() and row != self.headings:
                    yield number, row if len(row) == width else (row + [""] * width)[:width]
                number = reader.line_num + 1
        except csv.Error as error:
            cause = f"this row cannot be split into cells ({error}); check its quotes"
            raise self.source.error(cause, number) from None

    def load(self, each: str) -> None:
        """Fill `columns` and `lines`. `each` says what a row stands for."""
        self.columns = [[] for _ in self.headings]
        rest, lines = self.rows(), list[int]()
        while some := list(itertools.islice(rest, _ROWS_AT_ONCE)):
            numbers, rows = zip(*some, strict=True)
            lines += numbers
            for column, cells in zip(self.columns, zip(*rows, strict=True), strict=True):
                column += map(sys.intern, cells)
        if not lines:
            cause = f"there are no rows below the header; add one for each {each}"
            raise self.source.error(cause, self.header_line)
        self.lines = np.array(lines)

    def parse(self, place: int, parse: Callable[[str], _Value], name: str = "") -> list[_Value]:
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
            if any(str(cell).strip() for cell in self.columns[place])
        ]
        if unread:
            listed = ", ".join(unread[:10]) + ", …" * (len(unread) > 10)
            which = f"the columns {listed} are" if unread[1:] else f"the column {listed} is"
            cause = f"{which} not read; {advice}, or head a column of notes 'notes'"
            self.source.warn(cause, self.header_line)


def _with_lists_joined(row: list[str], separator: str) -> list[str]:
    """Mends an unquoted (0,1), which its comma splits in two."""
    cells, depth = list[str](), 0
    for cell in row:
        if depth > 0:
            cells[-1] += separator + cell
        else:
            cells.append(cell)
        if depth > 0 or _OPENS_LIST.match(cell):
            depth = sum(map(cells[-1].count, "([")) - sum(map(cells[-1].count, ")]"))
    return row if depth > 0 else cells


def bad_cell(name: str, text: str, fix: object) -> str:
    fix = formula_fault(text) or fix
    return f"{name} is {f'{text.strip()!r:.60}' if text.strip() else 'empty'}; {fix}"


def find_sheet(source: Source, missing: _Missing, example: str) -> Sheet:
    """The header is the first line, under any separator, with the fewest headings `missing`.

    If no line has two that are known, it is the longest that holds only words.
    """
    is_workbook = source.name.lower().endswith(".xlsx")
    pages = sheets_of(source) if is_workbook else {"": source.stream()}
    found = {}
    for title, text in pages.items():
        page = source._replace(name=f"{source.name}, sheet {title!r}") if title else source
        if sheet := _with_best_header(page, iter(text), missing):
            found[title] = sheet
    if not found:
        raise source.error(f"there is no header; begin with a line such as {example}", 1)
    title = min(found, key=lambda title: missing(found[title].headings))
    if others := ", ".join(repr(other) for other in pages if other != title):
        source.warn(f"only the sheet {title!r} is read, and not {others}; keep all on one sheet")
    return found[title]


def _with_best_header(source: Source, text: Iterator[str], missing: _Missing) -> Sheet | None:
    head, known, unknown = list(itertools.islice(text, _MOST_TITLE_LINES)), [], []
    for (number, line), separator in itertools.product(enumerate(head, 1), ",;\t"):
        cells = _cells_of(head[number - 1 : number + _MOST_LINES_OF_HEADER], separator)
        words = [cell for cell in cells if not looks_like_number(cell)]
        if sum(map(bool, words)) < 2:
            continue
        sheet = Sheet(source, cells, number, separator, itertools.chain(head, text))
        # A header behind a "#", as NumPy writes one, counts if there is no other.
        if not (lacks := missing(cells)) and not _COMMENT.match(line):
            return sheet
        if lacks < missing([]) - 1:
            known.append(sheet)
        elif words == cells and not _COMMENT.match(line):
            unknown.append(sheet)
    longest = max(unknown, key=lambda sheet: len(sheet.headings), default=None)
    return min(known, key=lambda sheet: missing(sheet.headings), default=longest)


def _cells_of(lines: list[str], separator: str) -> list[str]:
    """Those of the first row, which a quoted line break carries on to the next line."""
    for text, strict in (lines, True), (lines[:1], False):
        # One enormous cell is neither a heading nor a setting, and a title may open a quote.
        with contextlib.suppress(csv.Error):
            reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)
            return [cell.strip() for cell in next(reader)]
    return []
