"""`episodes.csv`: a row for each episode, appended as the run goes."""

import contextlib
import itertools
import logging
import operator
import os
import re
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rlsuite.errors import RlsuiteError
from rlsuite.io.files import FileInUse, replacing, writing
from rlsuite.io.headings import plain_name
from rlsuite.io.numbers import decimal_mark, parse_number
from rlsuite.io.sheet import Sheet, bad_cell, find_sheet
from rlsuite.io.source import Source
from rlsuite.runs.history import History

_ROUNDING = 1e-7  # a spreadsheet keeps about nine digits unless told otherwise
_SAMPLE = 1000  # rows from which the decimal mark is told
_THOUSANDS = re.compile(r"\s*\d{1,3}[.,]\d{3}\s*")
_TRUTHS = {"true": "1", "false": "0"}


class EpisodeLog:
    """Rows beyond those that the checkpoint counts are dropped on resuming, and earned again.

    While another program holds the file open, the whole log is kept in a spare one.
    """

    def __init__(self, path: Path, measures: tuple[str, ...]) -> None:
        self._home, self._spare = path, path.with_suffix(".pending.csv")
        self._path = self._spare if self._spare.exists() else path
        self._measures, self._columns = measures, ["episode", "return", "length", *measures]
        self._written = 0

    def rewrite(self, history: History) -> None:
        self._written = 0
        with self._or_spare(history), replacing(self._path) as file:
            file.write((",".join(self._columns) + "\n").encode())
            file.writelines(self._new_rows(history))

    def append(self, history: History, sync: bool = False) -> None:
        if sync or self._written < history.episodes:
            with self._or_spare(history), writing(self._path), self._path.open("ab") as file:
                file.write(b"".join(self._new_rows(history)))
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
        if sync and self._path == self._spare:
            with contextlib.suppress(PermissionError):
                self._path = self._spare.replace(self._home)

    @contextlib.contextmanager
    def _or_spare(self, history: History) -> Iterator[None]:
        try:
            yield
        except FileInUse:
            if self._path == self._spare:
                raise
            note = "%s is open in another program; until it is closed, the log is kept in %s."
            logging.getLogger("rlsuite").warning(note, self._home, self._spare.name)
            self._path = self._spare
            self.rewrite(history)

    def _new_rows(self, history: History) -> Iterator[bytes]:
        first, self._written = self._written, history.episodes
        blank = "," * len(self._measures)
        rows = zip(itertools.count(first + 1), history._returns[first:], history._lengths[first:])
        for episode, total, length in rows:
            measured = history._evaluations.get(episode)
            tail = "".join(f",{value!r}" for value in measured.values()) if measured else blank
            yield f"{episode},{total!r},{length}{tail}\n".encode()

    def read_into(self, history: History, episodes: int, size: float | None) -> None:
        """A spreadsheet may have saved the file since. `size` is what `size_of` was then."""
        try:
            sheet = find_sheet(Source.read(self._path), self._missing, ",".join(self._columns))
            if self._missing(sheet.headings):
                raise sheet.source.error(f"its columns are not {','.join(self._columns)}")
            self._read_rows(sheet, history, episodes)
        except RlsuiteError as error:
            raise RlsuiteError(
                f"{error}; the run needs its {episodes:,} episodes, so mend the file "
                "or restore it from a copy"
            ) from None
        changes = []
        if size is not None and abs(size_of(history) - size) > _ROUNDING * size:
            changes.append("its returns were rounded or edited, and the history keeps them so")
        if sum(map(bool, sheet.headings)) > len(self._columns) or sheet.asides:
            copy = self._path.with_stem(f"{self._path.stem}-{episodes}")
            with replacing(copy) as file:
                file.write(sheet.source.content)
            changes.append(f"what was added to it is kept in {copy.name}")
        if changes:
            sheet.source.warn(f"{'; '.join(changes)}; learning is not affected")

    def _missing(self, headings: list[str]) -> int:
        return len({*map(plain_name, self._columns)}.difference(map(plain_name, headings)))

    def _read_rows(self, sheet: Sheet, history: History, episodes: int) -> None:
        """The rows may have been sorted, and those past the checkpoint may be cut short."""
        names = [*map(plain_name, sheet.headings)]
        cells_of = operator.itemgetter(*(names.index(plain_name(c)) for c in self._columns))
        rows = ((line, cells_of(row)) for line, row in sheet.rows())
        first = list(itertools.islice(rows, min(episodes, _SAMPLE)))
        point = _decimal_mark([cells for _, cells in first], sheet.separator)
        returns, lengths = array("d", [0]) * episodes, array("q", [0]) * episodes
        evaluations, left, every = {}, episodes, itertools.chain(first, rows)
        while left and (found := next(every, None)):
            line, (episode, total, length, *measured) = found
            try:
                if (
                    not 0 < (number := _count("episode", episode, point)) <= episodes
                    or lengths[number - 1]
                ):
                    continue
                returns[number - 1] = _number("return", total, point)
                lengths[number - 1] = _count("length", length, point)
                if "".join(measured).strip():
                    cells = zip(self._measures, measured, strict=True)
                    evaluations[number] = {name: _number(name, text, point) for name, text in cells}
            except ValueError as error:
                raise sheet.source.error(error, line) from None
            left -= 1
        if 0 in lengths:
            raise sheet.source.error(f"episode {lengths.index(0) + 1} is missing")
        history._extend(np.asarray(returns), np.asarray(lengths))
        history._evaluations.update(sorted(evaluations.items()))


def size_of(history: History) -> float:
    """One number for a checkpoint to keep, which shows whether the returns have changed."""
    return float(np.abs(history.returns).sum())


def _decimal_mark(rows: list[tuple[str, ...]], separator: str) -> str:
    for mark in ".,":
        if all(mark in row[1] for row in rows):  # every return has so many decimals
            separator = ";" if mark == "," else ","
    return decimal_mark([text for row in rows for text in row], separator)


def _number(name: str, text: str, point: str) -> float:
    if point == "." or "." not in text:
        try:
            return float(text)  # as it was written, inf and nan included
        except ValueError:
            pass
    try:
        return parse_number(_TRUTHS.get(text.strip().lower(), text), point)
    except ValueError as error:
        raise ValueError(bad_cell(name, text, error)) from None


def _count(name: str, text: str, point: str) -> int:
    if text.isdecimal() and 0 < (count := int(text)) < 2**53:
        return count
    if _THOUSANDS.fullmatch(text):  # a count has no fraction, so 1,500 is in no doubt
        text = text.replace("," if point == "." else ".", "")
    if not (0 < (value := _number(name, text, point)) < 2**53 and value.is_integer()):
        raise ValueError(bad_cell(name, text, "write a whole number above 0"))
    return int(value)
