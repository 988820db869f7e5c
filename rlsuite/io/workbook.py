"""An .xlsx workbook, as the lines that each of its sheets would have in a CSV file."""

import csv
import io
import warnings
from typing import TYPE_CHECKING

from rlsuite.io.names import UNCALCULATED
from rlsuite.io.source import Source

if TYPE_CHECKING:
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

MAX_UNPACKED_MB = 100
_ADVICE = "save it again as an .xlsx file with no password, or as CSV"


def sheets_of(source: Source) -> dict[str, list[str]]:
    """Each sheet that holds anything, as lines of CSV, by title and with hidden ones last."""
    import openpyxl

    unpacking = source.unpacking(MAX_UNPACKED_MB, "save it as CSV", _ADVICE)
    with unpacking as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions that would not be kept
        typed, computed = (
            openpyxl.load_workbook(io.BytesIO(source.content), read_only=True, data_only=values)
            for values in (False, True)
        )
        sheets = sorted(typed.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        # openpyxl takes this flag to be set where the file does not say.
        is_stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        lines = {s.title: _lines(_values(s, computed[s.title], is_stale)) for s in sheets}
    return {title: found for title, found in lines.items() if found}


def _values(
    typed: "ReadOnlyWorksheet", computed: "ReadOnlyWorksheet", is_stale: bool
) -> list[list]:
    for sheet in typed, computed:
        sheet.reset_dimensions()  # some programs state a wrong size
    rows, formulas = [], []
    for number, cells in enumerate(typed.rows):
        rows.append([cell.value for cell in cells])
        formulas += [(number, place) for place, cell in enumerate(cells) if cell.data_type == "f"]
    saved = list(computed.rows) if formulas else []
    results = [saved[number][place] for number, place in formulas]
    # XlsxWriter, which pandas uses, saves 0 as the value of every formula.
    are_placeholders = is_stale and not any(cell.value for cell in results)
    for (number, place), cell in zip(formulas, results, strict=True):
        has_value = cell.value is not None or cell.data_type == "str"
        rows[number][place] = cell.value if has_value and not are_placeholders else UNCALCULATED
    return rows


def _lines(rows: list[list]) -> list[str]:
    filled = (place for row in rows for place, value in enumerate(row) if value is not None)
    if (margin := min(filled, default=None)) is None:
        return []
    lines = []
    for row in rows:
        csv.writer(line := io.StringIO()).writerow(row[margin:])
        lines.append(line.getvalue())
    return lines
