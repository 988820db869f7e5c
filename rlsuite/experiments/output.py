"""What every report shares: its page's template, its tables, and their CSV files."""

import base64
import codecs
import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rlsuite import palette
from rlsuite.io.files import replacing
from rlsuite.io.names import written

Table = list[list[str]]  # a header, and then rows


def page(template: str, **fields: object) -> bytes:
    import jinja2  # or each `solve` would wait for it

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rlsuite", "experiments"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(base64=base64.b64encode, css=palette.css, palette=palette)
    return templates.get_template(f"{template}.html.jinja").render(fields).encode()


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        with replacing(folder / name) as file:
            file.write(content)


def write_records(path: Path, records: Sequence[Mapping[str, object]]) -> None:
    """As CSV, with a column for each key that any of them has."""
    header = [*dict.fromkeys(key for record in records for key in record)]
    write_csv(path, header, (map(record.get, header) for record in records))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable]) -> None:
    with replacing(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n")
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return written(value)
    if isinstance(value, bool):
        return str(value).lower()
    return None if isinstance(value, float) and math.isnan(value) else value


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:z.{digits}g}"
