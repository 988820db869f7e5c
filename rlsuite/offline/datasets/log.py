"""A log while it is being read: its columns, their roles, and what is known so far of each row."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.io import names
from rlsuite.io.headings import plain_name
from rlsuite.io.numbers import is_truth, looks_like_number, parse_number, parse_truth
from rlsuite.io.sheet import Sheet, bad_cell
from rlsuite.terminal import command_line

Parts = dict[str, np.ndarray]  # (rows, columns) for obs, action, reward, next_obs and the rest

# As names of actions, "None" and "-" are common, so they are gaps but not blanks.
BLANK = re.compile(r"\s*(?:|NA|N/A|NaN|nan|NaT|<NA>|NULL|null)\s*")
_GAP = re.compile(r"(?i)\s*(?:|NA|N/A|NaN|<NA>|None|null|-|\?)\s*")
# A lone number in round brackets is no list: in accounts, it is negative.
_LIST = re.compile(r"\s*(?:\[|(?:[\w.]*(?:array|tensor)|c)\(|\(\s*[^\s,]*[\s,]+[^\s)]|\(.*,\s*\))")
_WRAPPING = re.compile(r"dtype=[\w.]+|[A-Za-z_][\w.]*\(|[\[\](),;]")
_ZERO = re.compile(r"\s*[+-]?0*[.,]?0+[.,]?(?:[eE][+-]?0+)?\s*")
_PLAIN = re.compile(r"[-+.0-9eE]*")
_TRUTHS = {"true": 1.0, "false": 0.0}


class Column:
    """Its cells are a list of texts or, from a frame or a binary file, an array of numbers."""

    def __init__(self, sheet: Sheet, place: int) -> None:
        self.sheet, self.place, self.heading = sheet, place, sheet.headings[place]
        self.name, self.parse = plain_name(self.heading), partial(sheet.parse, place)

    def __repr__(self) -> str:
        """As a message names it."""
        return repr(self.heading)

    def put(self, cells: Any) -> None:
        self.cells = self.sheet.columns[self.place] = cells
        self.is_text = isinstance(cells, list)
        for cached in "plain", "blanks", "codes":
            vars(self).pop(cached, None)

    def fill(self, rows: Ints, origin: "Column", origin_rows: Ints) -> None:
        """Copy some cells from another column, or from other rows of this one."""
        if not len(rows):
            return
        if self.is_text != origin.is_text:
            for column in self, origin:
                column.put(column.as_text())
        cells = self.cells.copy()
        for row, other in zip(rows.tolist(), origin_rows.tolist(), strict=True):
            cells[row] = origin.cells[other]
        self.put(cells)

    @property
    def texts(self) -> set[str]:
        """The distinct ones."""
        return set(self.cells) if self.is_text else set()

    def as_text(self) -> list[str]:
        return self.cells if self.is_text else [*map(text_of, self.cells)]

    @cached_property
    def plain(self) -> np.ndarray | None:
        """Its numbers, if they are as a program writes them, which is quick to read."""
        if not self.is_text:
            return self.cells.reshape(len(self.cells), -1)
        if _PLAIN.fullmatch("".join(self.cells)):
            with contextlib.suppress(ValueError):
                values = np.fromiter(map(float, self.cells), np.float64, len(self.cells))[:, None]
                return values if np.isfinite(values).all() else None
        return None

    @cached_property
    def codes(self) -> Floats:
        """(rows, n) numbers that are equal where the cells are, whatever those hold."""
        return _codes(self)[0]

    def _where(self, texts: Iterable[str]) -> Bools:
        if not (wanted := set(texts)):
            return np.zeros(len(self.cells), np.bool_)
        return np.fromiter(map(wanted.__contains__, self.cells), np.bool_, len(self.cells))

    @cached_property
    def blanks(self) -> Bools:
        """The cells that are empty, or hold a program's word for that."""
        if self.plain is not None:
            return np.isnan(self.plain).all(axis=1)
        return self._where(text for text in self.texts if len(text) < 9 and BLANK.fullmatch(text))

    def gaps(self, twin: "Column") -> Bools:
        """Blanks, and such cells as "-" or "none" unless that is a name in `twin`."""
        if self.plain is not None:
            return self.blanks
        marks = {text for text in self.texts if len(text) < 9 and _GAP.fullmatch(text)}
        return self._where(marks and marks - twin.texts) | self.blanks

    def blanks_or_zeros(self) -> Bools:
        if self.plain is not None:
            return self.blanks | ~self.plain.any(axis=1)
        return self.blanks | self._where(filter(_ZERO.fullmatch, self.texts))

    def holds_numbers(self) -> bool:
        """In at least half of its first cells."""
        some = self.cells[:1000]
        return not self.is_text or 2 * sum(map(looks_like_number, some)) >= len(some)

    def holds_flags(self) -> bool:
        texts = self.texts or {*map(text_of, np.unique(self.cells))}
        return self.codes.shape[1] == 1 and len(texts) > 1 and all(map(is_truth, texts))

    def flags(self) -> Bools:
        """A blank is false."""
        if self.is_text and not _LIST.match(self.cells[0]):
            parsed = self.parse(lambda text: not BLANK.fullmatch(text) and parse_truth(text))
            return np.array(parsed)[:, None]
        values = self.numbers(".") if self.is_text else np.nan_to_num(as_table(self.cells))
        self.refuse((values != 0) & (values != 1), "write true or false")
        return values == 1

    def numbers(self, point: str, width: int | None = None) -> Floats:
        """(rows, width), which is wider than 1 where the cells hold lists."""
        if not self.is_text:
            values = as_table(self.cells)
            self.refuse(~np.isfinite(values), "every row needs a finite number")
            if width and values.shape[1] != width:
                cause = f"{self.heading} has {values.shape[1]} numbers a row; give {width}"
                raise self.sheet.source.error(cause)
            return values
        if _LIST.match(self.cells[0]) or (width or 1) > 1:
            return as_table(self.parse(partial(_list, width=width or len(_items(self.cells[0])))))
        if point == "." and self.plain is not None:
            return self.plain
        return as_table(self.parse(partial(_number, point=point)))

    def refuse(self, is_bad: Bools, fix: str) -> None:
        for row in np.nonzero(is_bad)[0][:1]:
            cause = bad_cell(self.heading, str(self.cells[row]), fix)
            raise self.sheet.source.error(cause, self.sheet.lines[row])


class Log:
    """`log[role]` is the columns that have one of the manual's roles, such as "state"."""

    def __init__(self, sheet: Sheet) -> None:
        """From the header alone. `load` takes the rows."""
        self.sheet = sheet
        self.columns = [Column(sheet, place) for place in range(len(sheet.headings))]
        self.roles: defaultdict[str, list[Column]] = defaultdict(list)
        self.stated: set[str] = set()  # the roles that the user gave columns, or said have none
        self.unassigned: list[Column] = []  # those with no role, so far
        self.notes: list[Column] = []  # notes and row numbers
        self.times: dict[Column, Column | None] = {}  # those headed as a time, with any next_ twin
        self.labels: dict[Column, Column] = {}  # the names that `collect` wrote beside numbers
        self.is_whole = False  # whether one column, such as "state", is all of the observation
        self.has_ids = False  # from an episode column, or a step number that starts again
        self.assumed: list[str] = []

    def load(self) -> None:
        if not len(self):
            self.sheet.load("step")
        for column in self.columns:
            column.put(self.sheet.columns[column.place])
        self.terminated, self.truncated, self.has_next = np.zeros((3, len(self)), np.bool_)
        self.episode: Ints = np.zeros(len(self), np.int64)  # one id may hold several episodes
        self.time: np.ndarray = np.zeros(len(self), np.int64)
        self.parts: Parts = {}  # these take the columns' place, once their values are read

    def __len__(self) -> int:
        return len(self.sheet.lines)

    def __getitem__(self, role: str) -> list[Column]:
        return self.roles[role]

    @property
    def payoff(self) -> list[Column]:
        return self["reward"] or self["cost"]

    def is_open(self, role: str) -> bool:
        return not self[role] and role not in self.stated

    def give(self, role: str, columns: list[Column]) -> None:
        if role not in self.stated:
            self.roles[role] = self[role] + columns
            self.unassigned = [each for each in self.unassigned if each not in columns]

    def keep(self, rows: Ints | Bools) -> None:
        """Only these rows, in this order."""
        rows = np.arange(len(self))[rows]
        if np.array_equal(rows, np.arange(len(self))):
            return
        self.terminated, self.truncated = self.terminated[rows], self.truncated[rows]
        self.episode, self.time = self.episode[rows], self.time[rows]
        self.has_next, self.sheet.lines = self.has_next[rows], self.sheet.lines[rows]
        self.parts = {role: values[rows] for role, values in self.parts.items()}
        for column in self.columns:
            cells = column.cells
            column.put([cells[i] for i in rows.tolist()] if column.is_text else cells[rows])

    @property
    def ended(self) -> Bools:
        return self.terminated | self.truncated

    def same_id(self, rows: Ints | slice = slice(None)) -> Bools:
        """Whether each row but the last has the episode id of the one after it."""
        return np.diff(self.episode[rows]) == 0

    @property
    def firsts(self) -> Bools:
        """Whether each row begins an id, or follows a flag for the end."""
        return np.append(True, ~self.same_id() | self.ended[:-1])

    @property
    def lasts(self) -> Bools:
        return np.roll(self.firsts, -1)

    def table(self, columns: list[Column]) -> Floats:
        return np.hstack([np.zeros((len(self), 1)), *(column.codes for column in columns)])

    def states(self, before: list[Column], after: list[Column]) -> tuple[Floats, Floats]:
        """Two tables that can be compared with each other. Without `after`, they are equal."""
        start, end = zip(np.zeros((2, len(self), 1)), *map(_codes, before, after), strict=True)
        return np.hstack(start), np.hstack(end)

    def chains(self, before: list[Column], after: list[Column]) -> Bools:
        """For each row that its episode goes on from, whether the next starts where it led."""
        start, end = self.states(before, after)
        return (end[:-1] == start[1:]).all(axis=1)[~self.firsts[1:]]

    def question(
        self, cause: str, fix: str, keyword: str = "columns", row: int | np.integer | None = None
    ) -> RlsuiteError:
        """The error for what the log does not settle. `fix` names the flag that does."""
        line = self.sheet.header_line if row is None else self.sheet.lines[row]
        text = f"{cause}; {fix} (in Python, Dataset.read's {keyword}=)"
        return self.sheet.source.error(text, line)


def flag(role: str, columns: Iterable[Column] = ()) -> str:
    """As it can be typed. A column with no heading goes by its number."""
    headings = (" ".join(each.heading.split()) or str(each.place + 1) for each in columns)
    return command_line("--column", f"{role}={','.join(h.replace(',', ' ') for h in headings)}")


def listed(columns: list[Column]) -> str:
    shown = ", ".join(repr(column.heading[:40]) for column in columns[:20])
    return shown + f" and {len(columns) - 20:,} more" * (len(columns) > 20)


def text_of(item: object) -> str:
    item = item.tolist() if isinstance(item, np.ndarray) else item
    if item is None or (isinstance(item, float | np.floating) and np.isnan(item)):
        return ""
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def _codes(*columns: Column) -> list[Floats]:
    """For each column, numbers that are equal where cells are. Nothing is refused."""
    tables = [each.plain for each in columns if each.plain is not None]
    if len(tables) == len(columns) and len({each.shape for each in tables}) == 1:
        return [np.nan_to_num(each.astype(np.float64), copy=False, nan=-1e300) for each in tables]
    cells = [column.as_text() for column in columns]
    texts = dict.fromkeys(text for each in cells for text in each)
    codes: dict[str, int] = {}
    # Spellings are unified only where that is quick.
    key = (lambda text: names.value_of(names.as_read(text))) if len(texts) < 10_000 else str
    code_of = {text: codes.setdefault(key(text), len(codes)) for text in texts}
    return [as_table([*map(code_of.get, each)]) for each in cells]


def exact(*columns: Column) -> list[int] | None:
    """Whole numbers with all their digits, of which a float keeps only 15."""
    with contextlib.suppress(ValueError):
        found = [int(cell) for column in columns for cell in np.ravel(column.cells)]
        return found if len(found) == sum(len(column.cells) for column in columns) else None
    return None


def is_numeric(text: str) -> bool:
    items = _items(text) if _LIST.match(text) else [text]
    return all(looks_like_number(x) or x.strip().lower() in (*_TRUTHS, "...") for x in items)


def _number(text: str, point: str) -> float:
    truth = _TRUTHS.get(text.strip().lower())
    return parse_number(text, point) if truth is None else truth


def _items(text: str) -> list[str]:
    return _WRAPPING.sub(" ", text).split()


def _list(text: str, width: int) -> list[float]:
    """Such as [0, 1], (0, 1), [0. 1.] or array([0., 1.], dtype=float32)."""
    items = _items(text)
    if "..." in items:
        raise ValueError("it was shortened when it was printed; save each list whole, by tolist()")
    if len(items) != width or not items:
        raise ValueError(f"every list in this column needs {width or 'some'} numbers")
    return [_number(item, ".") for item in items]


def as_table(values: Sequence) -> Floats:
    return np.array(values, np.float64).reshape(len(values), -1)
