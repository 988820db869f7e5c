"""An Excel workbook, as the CSV text that each of its sheets would be saved as."""

import csv
import io
import warnings
from collections.abc import Iterator
from typing import Any

import openpyxl

from rlsuite.reading.source import Source

MAX_UNPACKED_MB = 100
_ADVICE = "save it again as an .xlsx file with no password, or as CSV"


def sheets_of(source: Source) -> dict[str, list[str]]:
    """The sheets that hold anything, by title and with hidden ones last. A row is one line."""
    with source.unpacking(MAX_UNPACKED_MB, "save it as CSV", _ADVICE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions that would not be kept
        typed, computed = (
            openpyxl.load_workbook(io.BytesIO(source.content), read_only=True, data_only=values)
            for values in (False, True)
        )
        sheets = sorted(typed.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        lines = {sheet.title: _lines(_values(sheet, computed[sheet.title])) for sheet in sheets}
    return {title: found for title, found in lines.items() if found}


def _values(typed: Any, computed: Any) -> list[list[Any]]:
    for sheet in typed, computed:
        sheet.reset_dimensions()  # some programs state a wrong size
    rows = [list(row) for row in typed.values]
    if any(isinstance(value, str) and value.startswith("=") for row in rows for value in row):
        for row, cells in zip(rows, computed.rows, strict=True):
            for place, cell in enumerate(cells):
                # A formula that was never calculated must not pass for an empty cell.
                if cell.value is not None or cell.data_type == "str":
                    row[place] = cell.value
    return rows


def _lines(rows: list[list[Any]]) -> list[str]:
    firsts = [next(_filled(row), None) for row in rows]
    if (margin := min((place for place in firsts if place is not None), default=None)) is None:
        return []
    lines = []
    for row in rows:
        csv.writer(line := io.StringIO()).writerow(row[margin:])
        lines.append(line.getvalue())
    return lines


def _filled(row: list[Any]) -> Iterator[int]:
    return (place for place, value in enumerate(row) if value is not None)
