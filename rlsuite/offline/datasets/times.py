"""A column of step numbers, dates or clock times, as numbers that rise with time."""

import contextlib
import functools
import math
import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from dateutil import parser

from rlsuite.arrays import Floats, distinct
from rlsuite.errors import RlsuiteError
from rlsuite.offline.datasets import cells
from rlsuite.offline.datasets.roles import flag, question
from rlsuite.reading.numbers import decimal_mark, looks_like_number
from rlsuite.reading.sheet import Sheet

DATE_ORDERS = ("day-first", "month-first", "year-first")
_IN_DIGITS = re.compile(
    r"(?P<date>(?P<lead>\d\d?)[-/.]\d\d?(?:[-/.](?P<last>\d{4}|\d\d))?)\.?(?:[\s,T]+(?P<clock>.*))?"
)
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(rf"(?i)\d([-/.])\d\d?\1\d|\d:\d\d|^\d{{4}}-\d\d$|(?:{_MONTHS})\w*\W+\d")
# Such as "Week 7" or "2025-Q1", in which the numbers go from large units to small.
_COUNTED = re.compile(r"\D*\d+\D*|\D*\d{4}\D+\d+\D*")
_NO_DATE = datetime(4, 1, 1, tzinfo=UTC)  # a leap year that no log is from
_DAY = 86_400


class Times(NamedTuple):
    values: np.ndarray
    is_counter: bool  # if so, it may start again with each episode
    period: float = math.inf  # after which it comes round, as a time with no date does

    def may_wrap(self) -> bool:
        """Whether the log may run through midnight or New Year, so that sorting would be wrong."""
        values = np.unique(self.values)
        return bool(self.period - np.ptp(values) <= np.diff(values).max(initial=0))


def holds_dates(sheet: Sheet, place: int) -> bool:
    first = sheet.columns[place][0]
    return cells.is_text(sheet, place) and len(first) < 50 and bool(_DATE.search(first))


def read_times(sheet: Sheet, places: list[int], order: str | None) -> Times:
    """Several columns go from the largest unit to the smallest, as a date and a time do."""
    each = [_column(sheet, place, order) for place in places]
    if len(each) == 1:
        return each[0]
    return Times(distinct(np.column_stack([times.values for times in each]))[1], False)


def _column(sheet: Sheet, place: int, order: str | None) -> Times:
    texts = dict.fromkeys(sheet.columns[place]) if cells.is_text(sheet, place) else {}
    if all(looks_like_number(text) or not text.strip() for text in texts):
        point = decimal_mark(texts, sheet.separator)
        return Times(cells.numbers(sheet, place, point, 1)[:, 0], True)
    is_counted = all(map(_COUNTED.fullmatch, texts)) and not any(map(_DATE.search, texts))
    if is_counted and len({re.sub(r"\d+", "0", text.strip()) for text in texts}) == 1:
        numbers = np.array(sheet.parse(place, lambda text: re.findall(r"\d+", text)), float)
        return Times(distinct(numbers)[1], numbers.shape[1] == 1)
    seconds = _dates(sheet, place, order, [t for t in texts if _IN_DIGITS.fullmatch(t.strip())])
    since = seconds.max() - _NO_DATE.timestamp()
    periods = (days * _DAY for days in (1, 7, 366) if 0 <= since < days * _DAY)
    return Times(seconds, False, next(periods, math.inf))


def _dates(sheet: Sheet, place: int, order: str | None, in_digits: list[str]) -> Floats:
    """Every order that suits all the dates must put the rows in one sequence."""
    readings, errors = {}, []
    for each in [order] if order else DATE_ORDERS if in_digits else DATE_ORDERS[:1]:
        try:
            readings[each] = np.array(sheet.parse(place, functools.partial(_seconds, order=each)))
        except RlsuiteError as error:
            errors.append(error)
    if not readings:
        fix = f"if the rows are already in order, add {flag(sheet, 'step')}"
        raise RlsuiteError(f"{errors[0]}, or {fix} (in Python, Dataset.read's columns=)")
    first, *others = (np.unique(each, return_inverse=True)[1] for each in readings.values())
    if any((ranks != first).any() for ranks in others):
        cause = f"dates such as {in_digits[0]!r} may be {' or '.join(readings)}"
        flags = " or ".join(f"--dates {each}" for each in readings)
        raise question(sheet, cause, f"add {flags}", "dates")
    return next(iter(readings.values()))


def _seconds(text: str, order: str) -> float:
    text = text.strip()
    with contextlib.suppress(ValueError):  # the usual form, at a hundred times the speed
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if not (match := _IN_DIGITS.fullmatch(text)):
        return _parsed(text).timestamp()
    # Apart, the dates and the clock times recur, and each is parsed once.
    clock = _parsed(match["clock"]) - _NO_DATE if match["clock"] else timedelta()
    date = _parsed(match["date"], order)
    found = {"day-first": date.day, "month-first": date.month, "year-first": date.year % 100}
    is_year_first = order == "year-first"
    # The library tries another order if this one fails.
    if found[order] != int(match["lead"]) or (is_year_first and len(match["last"] or "") != 2):
        raise ValueError(f"it is not {order}, so write every date in one way")
    return (date + clock).timestamp()


@functools.lru_cache(_DAY)
def _parsed(text: str, order: str = "") -> datetime:
    with contextlib.suppress(ValueError, OverflowError):
        if re.search(r"\d", text):
            moment = parser.parse(
                text.replace(".", "/") if order else text,
                default=_NO_DATE,
                dayfirst=order == "day-first",
                yearfirst=order == "year-first",
                tzinfos=lambda name, offset: offset or 0,
            )
            return moment.replace(tzinfo=moment.tzinfo or UTC)
    raise ValueError("write a date or a time such as 2025-01-31 14:30")
