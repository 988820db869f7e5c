"""A column of step numbers, dates or clock times, as numbers that rise with time."""

import contextlib
import functools
import re
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from dateutil import parser

from rlsuite.arrays import Floats, distinct
from rlsuite.errors import RlsuiteError
from rlsuite.io.numbers import decimal_mark, looks_like_number
from rlsuite.offline.datasets.log import Column, exact

DATE_ORDERS = ("day-first", "month-first", "year-first")
COUNTER = re.compile(r"t|(?:time)?step(?:id|index|idx|no|num|number)?")
_IN_DIGITS = re.compile(
    r"(?P<date>\d\d?[-/.]\d\d?(?:[-/.](?:\d{4}|\d\d))?)\.?(?:[\s,T]+(?P<clock>.*))?"
)
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(rf"(?i)\d([-/.])\d\d?\1\d|\d:\d\d|^\d{{4}}-\d\d$|(?:{_MONTHS})\w*\W+\d")
# Such as "Week 7" or "2025-Q1", in which the numbers go from large units to small.
_COUNTED = re.compile(r"\D*\d+\D*|\D*\d{4}\D+\d+\D*")
_MONTH_AND_YEAR = re.compile(r"(?:0?[1-9]|1[0-2])[-/.](?:19|20)\d\d")
_NO_DATE = datetime(4, 1, 1, tzinfo=UTC)  # a leap year that no log is from
_DAY = 86_400
# These may be the time or part of the state, so they count only if the rows already follow them.
_UNIT_OF_TIME = re.compile(
    r"(?:year|quarter|month|week|day|hour|minute|second|period|round|turn|tick|frame|iteration"
    r"|iter|trial)s?(?:id|index|idx|no|num|number)?"
)


class Times(NamedTuple):
    values: np.ndarray
    is_counter: bool  # if so, it may start again with each episode
    may_wrap: bool = False  # through midnight or New Year, so that sorting would be wrong


def holds_dates(column: Column) -> bool:
    first = column.cells[0]
    return column.is_text and len(first) < 50 and bool(_DATE.search(first))


def may_be_time(column: Column) -> bool:
    return holds_dates(column) or bool(_UNIT_OF_TIME.fullmatch(column.name))


def read_times(columns: list[Column], order: str | None = None) -> Times:
    """Several columns go from the largest unit to the smallest, as a date and a time do."""
    each = [_times(column, order) for column in columns]
    if len(each) == 1:
        return each[0]
    return Times(distinct(np.column_stack([times.values for times in each]))[1], False)


def _times(column: Column, order: str | None) -> Times:
    texts = dict.fromkeys(column.cells) if column.is_text else {}
    if texts and all(_MONTH_AND_YEAR.fullmatch(text.strip()) for text in texts):
        months = np.array(column.parse(lambda text: re.findall(r"\d+", text)[::-1]), int)
        return Times(distinct(months)[1], False)
    if all((looks_like_number(text) and "/" not in text) or not text.strip() for text in texts):
        values = column.numbers(decimal_mark(texts, column.sheet.separator), 1)[:, 0]
        if values.max() > 2**53 and (digits := exact(column)):  # nanoseconds
            return Times(np.unique(digits, return_inverse=True)[1], False)
        return Times(values, True)
    is_counted = all(map(_COUNTED.fullmatch, texts)) and not any(map(_DATE.search, texts))
    if is_counted and len({re.sub(r"\d+", "0", text.strip()) for text in texts}) == 1:
        numbers = np.array(column.parse(lambda text: re.findall(r"\d+", text)), float)
        return Times(distinct(numbers)[1], numbers.shape[1] == 1)
    seconds = _dates(column, order, [t for t in texts if _IN_DIGITS.fullmatch(t.strip())])
    since = seconds.max() - _NO_DATE.timestamp()
    # Times with no date come round after a day, and dates with no year after a week or a year.
    for period in (days * _DAY for days in (1, 7, 366) if 0 <= since < days * _DAY):
        longest_gap = np.diff(np.unique(seconds)).max(initial=0)
        return Times(seconds, False, period - np.ptp(seconds) <= 2 * longest_gap)
    return Times(seconds, False)


def _dates(column: Column, order: str | None, in_digits: list[str]) -> Floats:
    """Every order that suits all the dates must put the rows in one sequence."""
    readings, errors = {}, []
    for each in [order] if order else DATE_ORDERS if in_digits else DATE_ORDERS[:1]:
        try:
            readings[each] = np.array(column.parse(functools.partial(_seconds, order=each)))
        except RlsuiteError as error:
            errors.append(error)
    if not readings:
        fix = "if the rows are already in order, add --column step="
        raise RlsuiteError(f"{errors[0]}, or {fix} (in Python, Dataset.read's columns=)")
    first, *others = (np.unique(each, return_inverse=True)[1] for each in readings.values())
    if any((ranks != first).any() for ranks in others):
        cause = f"dates such as {in_digits[0]!r} may be {' or '.join(readings)}"
        flags = " or ".join(f"--dates {each}" for each in readings)
        fix = f"add {flags} (in Python, Dataset.read's dates=)"
        raise column.sheet.source.error(f"{cause}; {fix}", column.sheet.header_line)
    return next(iter(readings.values()))


def _seconds(text: str, order: str) -> float:
    if not (match := _IN_DIGITS.fullmatch(text := text.strip())):
        return _parsed(text).timestamp()
    # Apart, the dates and the clock times recur, and each is parsed once.
    return _midnight(match["date"], order) + _since_midnight(match["clock"] or "00:00")


@functools.lru_cache(_DAY)
def _midnight(text: str, order: str) -> float:
    date = _parsed(text.replace(".", "/"), order)
    numbers = re.findall(r"\d+", text)
    first = {"day-first": date.day, "month-first": date.month, "year-first": date.year % 100}
    has_short_end = len(numbers) == 3 and len(numbers[2]) == 2
    # The library tries another order if this one fails.
    if first[order] != int(numbers[0]) or (order == "year-first" and not has_short_end):
        raise ValueError(f"it is not {order}, so write every date in one way")
    return date.timestamp()


@functools.lru_cache(_DAY)
def _since_midnight(text: str) -> float:
    return (_parsed(f"{_NO_DATE.date()} {text}") - _NO_DATE).total_seconds()


def _parsed(text: str, order: str = "") -> datetime:
    with contextlib.suppress(ValueError, OverflowError):
        try:
            moment = datetime.fromisoformat(text)  # the usual form, at a hundred times the speed
        except ValueError:
            moment = parser.parse(
                text if re.search(rf"(?i)\d|{_MONTHS}", text) else "",  # a weekday has no order
                default=_NO_DATE,
                dayfirst=order == "day-first",
                yearfirst=order == "year-first",
                tzinfos=lambda name, offset: offset or 0,
            )
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    raise ValueError("write a date or a time such as 2025-01-31 14:30")
