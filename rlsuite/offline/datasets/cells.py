"""A dataset's cells as numbers, whether they hold numbers, lists of them, flags or names."""

import contextlib
import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints, distinct
from rlsuite.io import names
from rlsuite.io.numbers import looks_like_number, parse_number, parse_truth
from rlsuite.io.sheet import Sheet, bad_cell

# A lone number in round brackets is no list: in accounts, it is negative.
_LIST = re.compile(r"\s*(?:\[|(?:[\w.]*(?:array|tensor)|c)\(|\(\s*[^\s,]*[\s,]+[^\s)]|\(.*,\s*\))")
_WRAPPING = re.compile(r"dtype=[\w.]+|[A-Za-z_][\w.]*\(|[\[\](),;]")
_GAP = re.compile(r"(?i)\s*(?:|NA|N/A|NaN|<NA>|None|null|-|\?)\s*")
# As names of actions, "None" and "-" are common.
_BLANK = re.compile(r"\s*(?:|NA|N/A|NaN|nan|NaT|<NA>|NULL|null)\s*")
_ZERO = re.compile(r"\s*[+-]?0*[.,]?0+[.,]?(?:[eE][+-]?0+)?\s*")
_PLAIN = re.compile(r"[-+.0-9eE]*")
_TRUTHS = {"true": 1.0, "false": 0.0}


class Parsed(NamedTuple):
    """One column, or an observation's and its twin."""

    values: list[Floats]  # (rows, width) for each
    names: list[str] | None = None


def is_text(sheet: Sheet, place: int) -> bool:
    """Otherwise the column is an array of numbers, from a frame or a binary file."""
    return isinstance(sheet.columns[place], list)


def text_of(item: Any) -> str:
    item = item.tolist() if isinstance(item, np.ndarray) else item
    if item is None or (isinstance(item, float | np.floating) and np.isnan(item)):
        return ""
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def _where(sheet: Sheet, place: int, texts: Iterable[str]) -> Bools:
    cells, wanted = sheet.columns[place], set(texts)
    found = map(wanted.__contains__, cells) if wanted else [False] * len(cells)
    return np.fromiter(found, np.bool_, len(cells))


def blanks(sheet: Sheet, place: int) -> Bools:
    """The cells that are empty, or hold a program's word for that."""
    cells = sheet.columns[place]
    if not is_text(sheet, place):
        return np.isnan(_as_table(cells)).all(axis=1)
    return _where(sheet, place, (t for t in set(cells) if len(t) < 9 and _BLANK.fullmatch(t)))


def gaps(sheet: Sheet, place: int, twin: int) -> Bools:
    """Blanks, and such cells as "-" or "none" unless that is a name in the column `twin`."""
    if not is_text(sheet, place):
        return blanks(sheet, place)
    marks = {text for text in set(sheet.columns[place]) if len(text) < 9 and _GAP.fullmatch(text)}
    if marks and is_text(sheet, twin):
        marks -= set(sheet.columns[twin])
    return _where(sheet, place, marks) | blanks(sheet, place)


def zeros(sheet: Sheet, place: int) -> Bools:
    if not is_text(sheet, place):
        return ~_as_table(sheet.columns[place]).any(axis=1)
    return _where(sheet, place, filter(_ZERO.fullmatch, set(sheet.columns[place])))


def holds_numbers(sheet: Sheet, place: int) -> bool:
    """In at least half of its first cells."""
    some = sheet.columns[place][:1000]
    return not is_text(sheet, place) or 2 * sum(map(looks_like_number, some)) >= len(some)


def fill(sheet: Sheet, place: int, rows: Ints, origin: int, origin_rows: Ints) -> None:
    """Copy cells of the column `origin` into the column `place`."""
    if not len(rows):
        return
    if is_text(sheet, place) != is_text(sheet, origin):
        for each in place, origin:
            sheet.columns[each] = [*map(text_of, sheet.columns[each])]
    cells, filled = sheet.columns[origin], sheet.columns[place].copy()
    for row, other in zip(rows.tolist(), origin_rows.tolist(), strict=True):
        filled[row] = cells[other]
    sheet.columns[place] = filled


def comparable(sheet: Sheet, places: list[int]) -> list[Floats]:
    """For each column, numbers that are equal where cells are. Nothing is refused."""
    columns = [sheet.columns[place] for place in places]
    found = [_plain_numbers(c, ".") if isinstance(c, list) else _as_table(c) for c in columns]
    tables = [np.nan_to_num(each, nan=-1e300) for each in found if each is not None]
    if len(tables) == len(places) and len({each.shape for each in tables}) == 1:
        return tables
    columns = [each if isinstance(each, list) else [*map(text_of, each)] for each in columns]
    texts = dict.fromkeys(text for column in columns for text in column)
    codes: dict[str, int] = {}
    # Spellings are unified only where that is quick.
    key = (lambda text: names.value_of(names.as_read(text))) if len(texts) < 10_000 else str
    code_of = {text: codes.setdefault(key(text), len(codes)) for text in texts}
    return [_as_table([*map(code_of.get, column)]) for column in columns]


def ranks(sheet: Sheet, place: int) -> Ints:
    """Of ids, in which 9 comes before 10."""
    cells = sheet.columns[place]
    if not is_text(sheet, place):
        return distinct(np.reshape(cells, (len(cells), -1)))[1]
    ids = sheet.parse(place, lambda text: text.strip() and names.value_of(names.parse(text)))
    rank_of = {name: i for i, name in enumerate(sorted(set(ids), key=lambda x: (len(x), x)))}
    return np.array([*map(rank_of.get, ids)])


def flags(sheet: Sheet, place: int) -> Bools:
    """A blank is false."""
    if is_text(sheet, place) and not _LIST.match(sheet.columns[place][0]):
        parsed = sheet.parse(place, lambda text: not _BLANK.fullmatch(text) and parse_truth(text))
        return np.array(parsed)[:, None]
    if is_text(sheet, place):
        values = numbers(sheet, place, ".")
    else:
        values = np.nan_to_num(_as_table(sheet.columns[place]))
    refuse_any(sheet, place, (values != 0) & (values != 1), "write true or false")
    return values == 1


def numbers(sheet: Sheet, place: int, point: str, width: int | None = None) -> Floats:
    """(rows, width), which is wider than 1 where the cells hold lists."""
    cells = sheet.columns[place]
    if not is_text(sheet, place):
        values = _as_table(cells)
        refuse_any(sheet, place, ~np.isfinite(values), "every row needs a finite number")
        if width and values.shape[1] != width:
            cause = f"{sheet.headings[place]} has {values.shape[1]} numbers a row; give {width}"
            raise sheet.source.error(cause)
        return values
    if (width or 1) == 1 and (plain := _plain_numbers(cells, point)) is not None:
        return plain
    parse: Callable[[str], Any] = functools.partial(_number, point=point)
    if _LIST.match(cells[0]) or (width or 1) > 1:
        parse = functools.partial(_listed, width=width or len(_items(cells[0])))
    return _as_table(sheet.parse(place, parse))


def _plain_numbers(cells: list[str], point: str) -> Floats | None:
    """A whole column at once, if it is as a program writes it."""
    if point == "." and _PLAIN.fullmatch("".join(cells)):
        with contextlib.suppress(ValueError):
            values = np.fromiter(map(float, cells), np.float64, len(cells))[:, None]
            return values if np.isfinite(values).all() else None
    return None


def numbers_or_names(sheet: Sheet, places: list[int], point: str) -> Parsed:
    texts = [sheet.columns[place] for place in places if is_text(sheet, place)]
    plain = [values for cells in texts if (values := _plain_numbers(cells, point)) is not None]
    if len(plain) == len(places):
        return Parsed(plain)
    if not _are_names(sheet, places):
        first = numbers(sheet, places[0], point)
        return Parsed([first, *(numbers(sheet, p, point, first.shape[1]) for p in places[1:])])
    columns = [sheet.parse(place, _name) for place in places]
    same = names.unified(columns, point)
    in_order = (name for column in columns for name in dict.fromkeys(column))
    number_of = names.numbered(same.get(name, name) for name in in_order)
    for name, other in names.lookalikes(number_of, _gist)[:1]:
        sheet.source.warn(f"{name!r} and {other!r} are read as two names; spell them alike if not")
    number_of_any = number_of | {name: number_of[usual] for name, usual in same.items()}
    return Parsed([_as_table([*map(number_of_any.get, each)]) for each in columns], [*number_of])


def exact(sheet: Sheet, places: Sequence[int]) -> list[int] | None:
    """Whole numbers with all their digits, of which a float keeps only 15."""
    with contextlib.suppress(ValueError):
        found = [int(cell) for place in places for cell in np.ravel(sheet.columns[place])]
        return found if len(found) == len(places) * len(sheet.lines) else None
    return None


def refuse_any(sheet: Sheet, place: int, is_bad: Bools, fix: str) -> None:
    if is_bad.any():
        row = int(is_bad.any(axis=1).argmax())
        cause = bad_cell(sheet.headings[place], str(sheet.columns[place][row]), fix)
        raise sheet.source.error(cause, sheet.lines[row])


def _are_names(sheet: Sheet, places: list[int]) -> bool:
    """A lone word among numbers is a slip. One that recurs is a name, and then they all are."""
    if not all(is_text(sheet, place) for place in places):
        return False
    counts = sum((Counter(sheet.columns[place]) for place in places), Counter())
    words = {text: n for text, n in counts.items() if not _is_numeric(text)}
    if any(map(_BLANK.fullmatch, words)):
        return 2 * len(words) > len(counts)  # an error either way; this chooses its wording
    has_units = 2 * sum(bool(re.fullmatch(r"\W*\d+[.,]\d+\s*\D*", w)) for w in words) > len(counts)
    return bool(words) and not has_units and (len(words) == len(counts) or min(words.values()) > 1)


def _is_numeric(text: str) -> bool:
    items = _items(text) if _LIST.match(text) else [text]
    return all(looks_like_number(x) or x.strip().lower() in (*_TRUTHS, "...") for x in items)


def _gist(name: str) -> str:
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


def _listed(text: str, width: int) -> list[float]:
    """Such as [0, 1], (0, 1), [0. 1.] or array([0., 1.], dtype=float32)."""
    items = _items(text)
    if "..." in items:
        raise ValueError("it was shortened when it was printed; save each list whole, by tolist()")
    if len(items) != width or not items:
        raise ValueError(f"every list in this column needs {width or 'some'} numbers")
    return [_number(item, ".") for item in items]


def _as_table(values: Any) -> Floats:
    return np.array(values, np.float64).reshape(len(values), -1)
