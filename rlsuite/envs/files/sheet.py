"""A spreadsheet's text: finds the header and the separator, and gathers columns and settings."""

import csv
import dataclasses
import difflib
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from rlsuite.errors import unknown
from rlsuite.reading.source import Source

REQUIRED = ("state", "action", "next_state", "probability", "reward")
# Other spellings, as `plain_name` leaves them.
_HEADINGS = {
    "state": "s states from fromstate currentstate source statename",
    "action": "a actions act actionname",
    "next_state": "s' s2 sprime snext nexts next nextstates statenext to tostate newstate "
    "successor destination",
    "probability": "p pr prob proba probabilities chance transitionprobability transitionprob",
    "reward": "r rewards payoff",
    "terminated": "terminal terminates done end ends isterminal isdone",
    "reward_std": "std sd stdev stddev rewardsd rewardstdev rewardstddev",
}
COLUMN_OF = {
    spelling: column
    for column, spellings in _HEADINGS.items()
    for spelling in [column.replace("_", ""), *spellings.split()]
}
_KEYS = ("gamma", "max_episode_steps", "start", "start_probability", "actions")
_KEY_OF = {key: key for key in _KEYS} | {"discount": "gamma", "starts": "start"}
_SETTING = re.compile(r"(#*)\s*(\w+)\s*(?:([=:])(.*))?", re.DOTALL)
# "#1" is a name, if a separator follows it somewhere.
_COMMENT = re.compile(r"""\s*"?#(?:[\s#]|\w+\s*=|[^,;\t]*+[,;\s]*$)""")
MOST_TITLE_LINES = 1000


class Setting(NamedTuple):
    values: list[str]
    line: int


@dataclasses.dataclass
class Sheet:
    source: Source
    separator: str
    columns: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    lines: list[int] = dataclasses.field(default_factory=list)  # each row's line in the file
    settings: dict[str, Setting] = dataclasses.field(default_factory=dict)


def read_sheet(source: Source) -> Sheet:
    lines = source.lines()
    header_line, separator = _find_header(source, lines)
    headings = cells_of(lines[header_line - 1], separator)
    place_of = _places(source, headings, header_line)
    sheet = Sheet(source, separator, {column: [] for column in place_of})
    for number, row in rows_of(sheet, lines, header_line):
        if any(cell.strip() for cell in row[len(headings) :]):
            raise source.error(
                f"this row has {len(row)} cells and the header has {len(headings)}; "
                f"put quotes around a cell that holds {separator!r}",
                number,
            )
        row += [""] * (len(headings) - len(row))
        for column, place in place_of.items():
            sheet.columns[column].append(sys.intern(row[place]))
        sheet.lines.append(number)
    if not sheet.lines:
        raise source.error(
            "there are no rows below the header; add one for each outcome", header_line
        )
    return sheet


def cells_of(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # one enormous cell, which is neither a heading nor a setting
        return []
    return [cell.strip() for cell in cells]


def plain_name(heading: str) -> str:
    """ "Next State (name)" is "nextstate"."""
    heading = re.sub(r"\(.*|\[.*", "", heading[:100].casefold())
    return re.sub(r"[^\w']|_", "", re.sub("[’′]", "'", heading))


def _find_header(source: Source, lines: list[str]) -> tuple[int, str]:
    """The first line, and the separator, that show the most of the required headings."""
    most, best = 1, None
    for number, line in enumerate(lines[:MOST_TITLE_LINES], 1):
        for separator in ",;\t":
            columns = {COLUMN_OF.get(plain_name(cell)) for cell in cells_of(line, separator)[:100]}
            count = len(columns.intersection(REQUIRED))
            if count == len(REQUIRED) and not _COMMENT.match(line):
                return number, separator
            # A header behind a "#", as NumPy writes one, counts if there is no other.
            if count > most:
                most, best = count, (number, separator)
    if best is None:
        raise source.error(f"there is no header; begin with the line {','.join(REQUIRED)}", 1)
    return best


def _places(source: Source, headings: list[str], line: int) -> dict[str, int]:
    place_of: dict[str, int] = {}
    for place, heading in enumerate(headings):
        if column := COLUMN_OF.get(plain_name(heading)):
            if column in place_of:
                both = f"{headings[place_of[column]]!r} and {heading!r}"
                raise source.error(f"{both} both head the {column} column; rename one", line)
            place_of[column] = place
    others = {plain_name(h): h for h in headings if plain_name(h) not in COLUMN_OF}
    for column in _HEADINGS:
        if column in place_of:
            continue
        if near := difflib.get_close_matches(plain_name(column), others, n=1, cutoff=0.8):
            cause = f"unknown heading {others[near[0]]!r}; did you mean {column!r}?"
            raise source.error(cause, line)
        if column in REQUIRED:
            cause = f"there is no {column} column; the header needs {', '.join(REQUIRED)}"
            raise source.error(cause, line)
    return place_of


def rows_of(sheet: Sheet, lines: list[str], header_line: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, with their lines. Titles and comments may hold settings."""

    def table_lines() -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            aside = number < header_line or ("#" in line and _COMMENT.match(line))
            if aside and number != header_line:
                _take_setting(sheet, cells_of(line, sheet.separator), number)
            yield "\n" if aside or number == header_line else line

    reader = csv.reader(
        table_lines(), delimiter=sheet.separator, skipinitialspace=True, strict=True
    )
    number = 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        cause = f"this row cannot be split into cells ({error}); check its quotes"
        raise sheet.source.error(cause, number) from None


def _take_setting(sheet: Sheet, cells: list[str], line: int) -> None:
    if not cells or not (match := _SETTING.fullmatch(cells[0])):
        return
    hash_mark, typed, sign, first = match.groups(default="")
    key = _KEY_OF.get(typed.lower())
    values = [value for value in [first.strip(), *cells[1:]] if value]
    if key is None:
        if hash_mark and sign == "=":
            advice = f"choose from {', '.join(_KEYS)}, or reword a comment to have no '='"
            raise sheet.source.error(unknown("key", typed, _KEYS, advice), line)
    elif sign == "=" or (key == "gamma" and values):
        if key in sheet.settings or not values:
            raise sheet.source.error(f"{key} must be set once, and to something", line)
        sheet.settings[key] = Setting(values, line)
    elif sign and values:
        sheet.source.warn(f"this is read as a comment; to set {key}, write '# {key} = …'", line)
