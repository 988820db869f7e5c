"""A log while it is being read: its columns, their roles, and where its episodes end."""

import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints, distinct
from rlsuite.io import names
from rlsuite.io.headings import plain_name
from rlsuite.io.numbers import is_truth, looks_like_number, parse_number, parse_truth
from rlsuite.io.sheet import Sheet, bad_cell
from rlsuite.offline.datasets.roles import ColumnRoles

# A lone number in round brackets is no list: in accounts, it is negative.
_LIST = re.compile(r"\s*(?:\[|(?:[\w.]*(?:array|tensor)|c)\(|\(\s*[^\s,]*[\s,]+[^\s)]|\(.*,\s*\))")
_WRAPPING = re.compile(r"dtype=[\w.]+|[A-Za-z_][\w.]*\(|[\[\](),;]")
_GAP = re.compile(r"(?i)\s*(?:|NA|N/A|NaN|<NA>|None|null|-|\?)\s*")
# As names of actions, "None" and "-" are common.
_BLANK = re.compile(r"\s*(?:|NA|N/A|NaN|nan|NaT|<NA>|NULL|null)\s*")
_ZERO = re.compile(r"\s*[+-]?0*[.,]?0+[.,]?(?:[eE][+-]?0+)?\s*")
_PLAIN = re.compile(r"[-+.0-9eE]*")
_TRUTHS = {"true": 1.0, "false": 0.0}


class Column:
    """Its cells are text or, from a frame or a binary file, an array of numbers."""

    def __init__(self, sheet: Sheet, place: int) -> None:
        self.sheet, self.cells, self.heading = sheet, sheet.columns[place], sheet.headings[place]
        self.place, self.name = place, plain_name(self.heading)
        self.is_text, self.parse = isinstance(self.cells, list), partial(sheet.parse, place)

    @property
    def texts(self) -> set[str]:
        """The distinct ones."""
        return set(self.cells) if self.is_text else set()

    def as_text(self) -> list[str]:
        return self.cells if self.is_text else [*map(text_of, self.cells)]

    @property
    def plain(self) -> Floats | None:
        """Its numbers, if they are as a program writes them, which is quick to read."""
        return self._plain_text if self.is_text else _as_table(self.cells)

    @cached_property
    def _plain_text(self) -> Floats | None:
        if _PLAIN.fullmatch("".join(self.cells)):
            with contextlib.suppress(ValueError):
                values = np.fromiter(map(float, self.cells), np.float64, len(self.cells))[:, None]
                return values if np.isfinite(values).all() else None
        return None

    def _where(self, texts: Iterable[str]) -> Bools:
        if not (wanted := set(texts)):
            return np.zeros(len(self.cells), np.bool_)
        return np.fromiter(map(wanted.__contains__, self.cells), np.bool_, len(self.cells))

    @cached_property
    def blanks(self) -> Bools:
        """The cells that are empty, or hold a program's word for that."""
        if (plain := self.plain) is not None:
            return np.isnan(plain).all(axis=1)
        return self._where(text for text in self.texts if len(text) < 9 and _BLANK.fullmatch(text))

    def gaps(self, twin: "Column") -> Bools:
        """Blanks, and such cells as "-" or "none" unless that is a name in `twin`."""
        if not self.is_text or self.plain is not None:
            return self.blanks
        marks = {text for text in self.texts if len(text) < 9 and _GAP.fullmatch(text)}
        return self._where(marks and marks - twin.texts) | self.blanks

    def zeros(self) -> Bools:
        if not self.is_text:
            return ~_as_table(self.cells).any(axis=1)
        return self._where(filter(_ZERO.fullmatch, self.texts))

    def holds_numbers(self) -> bool:
        """In at least half of its first cells."""
        some = self.cells[:1000]
        return not self.is_text or 2 * sum(map(looks_like_number, some)) >= len(some)

    def holds_flags(self) -> bool:
        texts = self.texts or {*map(text_of, np.unique(self.cells))}
        return len(texts) > 1 and all(map(is_truth, texts))

    def ranks(self) -> Ints:
        """Of ids, in which 9 comes before 10."""
        if not self.is_text:
            return distinct(np.reshape(self.cells, (len(self.cells), -1)))[1]
        ids = self.parse(lambda text: text.strip() and names.value_of(names.parse(text)))
        rank_of = {name: i for i, name in enumerate(sorted(set(ids), key=lambda x: (len(x), x)))}
        return np.array([*map(rank_of.get, ids)])

    def flags(self) -> Bools:
        """A blank is false."""
        if self.is_text and not _LIST.match(self.cells[0]):
            parsed = self.parse(lambda text: not _BLANK.fullmatch(text) and parse_truth(text))
            return np.array(parsed)[:, None]
        values = self.numbers(".") if self.is_text else np.nan_to_num(_as_table(self.cells))
        self.refuse((values != 0) & (values != 1), "write true or false")
        return values == 1

    def numbers(self, point: str, width: int | None = None) -> Floats:
        """(rows, width), which is wider than 1 where the cells hold lists."""
        if not self.is_text:
            values = _as_table(self.cells)
            self.refuse(~np.isfinite(values), "every row needs a finite number")
            if width and values.shape[1] != width:
                cause = f"{self.heading} has {values.shape[1]} numbers a row; give {width}"
                raise self.sheet.source.error(cause)
            return values
        if _LIST.match(self.cells[0]) or (width or 1) > 1:
            return _as_table(self.parse(partial(_list, width=width or len(_items(self.cells[0])))))
        if point == "." and self.plain is not None:
            return self.plain
        return _as_table(self.parse(partial(_number, point=point)))

    def refuse(self, is_bad: Bools, fix: str) -> None:
        if is_bad.any():
            row = np.nonzero(is_bad)[0][0]
            cause = bad_cell(self.heading, str(self.cells[row]), fix)
            raise self.sheet.source.error(cause, self.sheet.lines[row])


class Log:
    def __init__(self, sheet: Sheet, roles: ColumnRoles) -> None:
        self.sheet, self.roles, rows = sheet, roles, len(sheet.lines)
        self.columns = [Column(sheet, place) for place in range(len(sheet.columns))]
        self.terminated, self.truncated = np.zeros(rows, np.bool_), np.zeros(rows, np.bool_)
        self.episode: Ints = np.zeros(rows, np.int64)  # one id may still hold several episodes
        self.time: np.ndarray = np.zeros(rows, np.int64)  # it rises with time, if the log has any
        self.has_ids = False  # from an episode column, or a step number that starts again
        self.assumed: list[str] = []

    def __len__(self) -> int:
        return len(self.episode)

    def __getitem__(self, role: str) -> list[Column]:
        return [self.columns[place] for place in self.roles[role]]

    def keep(self, rows: Ints | Bools) -> None:
        """Only these rows, in this order."""
        rows = np.arange(len(self))[rows]
        if np.array_equal(rows, np.arange(len(self))):
            return
        self.terminated, self.truncated = self.terminated[rows], self.truncated[rows]
        self.episode, self.time = self.episode[rows], self.time[rows]
        places = rows.tolist()
        self.sheet.lines = [self.sheet.lines[row] for row in places]
        for column in self.columns:
            cells = column.cells
            self._put(
                column, [cells[i] for i in places] if column.is_text else np.take(cells, rows, 0)
            )

    def fill(self, column: Column, rows: Ints, origin: Column, origin_rows: Ints) -> None:
        """Copy cells of `origin` into `column`."""
        if not len(rows):
            return
        cells, filled = origin.cells, column.cells.copy()
        if column.is_text != origin.is_text:
            cells, filled = origin.as_text(), column.as_text().copy()
            self._put(origin, cells)
        for row, other in zip(rows.tolist(), origin_rows.tolist(), strict=True):
            filled[row] = cells[other]
        self._put(column, filled)

    def _put(self, column: Column, cells: Any) -> None:
        self.sheet.columns[column.place] = cells
        self.columns[column.place] = Column(self.sheet, column.place)

    @property
    def ended(self) -> Bools:
        return self.terminated | self.truncated

    @property
    def firsts(self) -> Bools:
        """Whether each row begins an id, or follows a flag for the end."""
        return np.append(True, (np.diff(self.episode) != 0) | self.ended[:-1])

    @property
    def lasts(self) -> Bools:
        return np.roll(self.firsts, -1)

    def table(self, places: list[int]) -> Floats:
        """(rows, n) numbers that are equal where the cells are, whatever those hold."""
        tables = [_comparable(self.columns[place])[0] for place in places]
        return np.hstack([np.zeros((len(self), 1)), *tables])

    def states(self, before: list[int], after: list[int]) -> tuple[Floats, Floats]:
        """Two tables that can be compared with each other. Without `after`, they are equal."""
        pairs = [
            _comparable(self.columns[a], self.columns[b])
            for a, b in zip(before, after, strict=False)
        ]
        start, end = zip(np.zeros((2, len(self), 1)), *pairs, strict=True)
        return np.hstack(start), np.hstack(end)

    def chains(self, before: list[int], after: list[int]) -> Bools:
        """For each row that its episode goes on from, whether the next starts where it led."""
        start, end = self.states(before, after)
        return (end[:-1] == start[1:]).all(axis=1)[~self.firsts[1:]]


def text_of(item: object) -> str:
    item = item.tolist() if isinstance(item, np.ndarray) else item
    if item is None or (isinstance(item, float | np.floating) and np.isnan(item)):
        return ""
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def _comparable(*columns: Column) -> list[Floats]:
    """For each column, numbers that are equal where cells are. Nothing is refused."""
    plain = (column.plain for column in columns)
    tables = [np.nan_to_num(each, nan=-1e300) for each in plain if each is not None]
    if len(tables) == len(columns) and len({each.shape for each in tables}) == 1:
        return tables
    cells = [column.as_text() for column in columns]
    texts = dict.fromkeys(text for each in cells for text in each)
    codes: dict[str, int] = {}
    # Spellings are unified only where that is quick.
    key = (lambda text: names.value_of(names.as_read(text))) if len(texts) < 10_000 else str
    code_of = {text: codes.setdefault(key(text), len(codes)) for text in texts}
    return [_as_table([*map(code_of.get, each)]) for each in cells]


def numbers_or_names(columns: list[Column], point: str) -> tuple[list[Floats], list[str] | None]:
    """Of one column, or of an observation's and its twin, which share their names."""
    if not _are_names(columns, point):
        first = columns[0].numbers(point)
        return [first, *(twin.numbers(point, first.shape[1]) for twin in columns[1:])], None
    cells = [column.parse(_name) for column in columns]
    same = names.unified(cells, point)
    in_order = (name for each in cells for name in dict.fromkeys(each))
    number_of = names.numbered(same.get(name, name) for name in in_order)
    for name, other in names.lookalikes(number_of, _folded)[:1]:
        cause = f"{name!r} and {other!r} are read as two names; spell them alike if not"
        columns[0].sheet.source.warn(cause)
    number_of_any = number_of | {name: number_of[usual] for name, usual in same.items()}
    return [_as_table([*map(number_of_any.get, each)]) for each in cells], [*number_of]


def exact(*columns: Column) -> list[int] | None:
    """Whole numbers with all their digits, of which a float keeps only 15."""
    with contextlib.suppress(ValueError):
        found = [int(cell) for column in columns for cell in np.ravel(column.cells)]
        return found if len(found) == sum(len(column.cells) for column in columns) else None
    return None


def _are_names(columns: list[Column], point: str) -> bool:
    """A lone word among numbers is a slip. One that recurs is a name, and then they all are."""
    if not all(column.is_text for column in columns):
        return False
    if point == "." and all(column.plain is not None for column in columns):
        return False
    counts = sum((Counter(column.cells) for column in columns), Counter())
    words = {text: n for text, n in counts.items() if not _is_numeric(text)}
    if any(map(_BLANK.fullmatch, words)):
        return 2 * len(words) > len(counts)  # an error either way; this chooses its wording
    has_units = 2 * sum(bool(re.fullmatch(r"\W*\d+[.,]\d+\s*\D*", w)) for w in words) > len(counts)
    return bool(words) and not has_units and (len(words) == len(counts) or min(words.values()) > 1)


def _is_numeric(text: str) -> bool:
    items = _items(text) if _LIST.match(text) else [text]
    return all(looks_like_number(x) or x.strip().lower() in (*_TRUTHS, "...") for x in items)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _name(cell: str) -> str:
    if cell.strip() and _BLANK.fullmatch(cell):
        raise ValueError("that marks a missing value; fill it in, or delete the row")
    return names.parse(cell)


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


def _as_table(values: Sequence) -> Floats:
    return np.array(values, np.float64).reshape(len(values), -1)
