"""A dataset's cells as numbers, whether they hold numbers, lists of them, flags or names."""

import contextlib
import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import Bools, Floats
from rlsuite.reading import names
from rlsuite.reading.numbers import looks_like_number, parse_number, parse_truth
from rlsuite.reading.sheet import Sheet, bad_cell

# A lone number in round brackets is no list: in accounts, it is negative.
_LIST = re.compile(r"\s*(?:\[|(?:[\w.]*(?:array|tensor)|c)\(|\(\s*[^\s,]*[\s,]+[^\s)]|\(.*,\s*\))")
_WRAPPING = re.compile(r"dtype=[\w.]+|[A-Za-z_][\w.]*\(|[\[\](),;]")
_GAP = re.compile(r"(?i)\s*(?:|NA|N/A|NaN|<NA>|None|null|-|\?)\s*")
# As names of actions, "None" and "-" are common.
_NO_NAME = re.compile(r"\s*(?:NA|N/A|NaN|nan|<NA>|NULL|null)\s*")
_PLAIN = re.compile(r"[-+.0-9eE]*")
_TRUTHS = {"true": 1.0, "false": 0.0}


class Parsed(NamedTuple):
    """One column, or an observation's and its twin."""

    values: list[Floats]  # (rows, width) for each
    names: list[str] | None = None


def is_text(sheet: Sheet, place: int) -> bool:
    """Otherwise the column is an array of numbers, from a frame or a binary file."""
    return isinstance(sheet.columns[place], list)


def gaps(sheet: Sheet, place: int) -> Bools:
    cells = sheet.columns[place]
    if not is_text(sheet, place):
        return np.isnan(_as_table(cells)).all(axis=1)
    empty = {text for text in set(cells) if len(text) < 9 and _GAP.fullmatch(text)}
    return np.array([text in empty for text in cells]) if empty else np.zeros(len(cells), bool)


def flags(sheet: Sheet, place: int) -> Bools:
    if is_text(sheet, place) and not _LIST.match(sheet.columns[place][0]):
        return np.array(sheet.parse(place, parse_truth))[:, None]
    values = numbers(sheet, place, ".")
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
        return [int(cell) for place in places for cell in np.ravel(sheet.columns[place])] or None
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
    if any(_NO_NAME.fullmatch(text) or not text.strip() for text in words):
        return 2 * len(words) > len(counts)  # an error either way; this chooses its wording
    has_units = 2 * sum(bool(re.fullmatch(r"\W*\d+[.,]\d+\s*\D*", w)) for w in words) > len(counts)
    return bool(words) and not has_units and (len(words) == len(counts) or min(words.values()) > 1)


def _is_numeric(text: str) -> bool:
    items = _items(text) if _LIST.match(text) else [text]
    return all(looks_like_number(x) or x.strip().lower() in (*_TRUTHS, "...") for x in items)


def _gist(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _name(cell: str) -> str:
    if _NO_NAME.fullmatch(cell):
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
