"""Reads a log in three steps: its columns' roles, its rows' order, and its episodes.

Where the data settle a step it goes on, and where they do not it names the flag that does.
"""

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np

from rlsuite.errors import unknown
from rlsuite.io.files import check_format
from rlsuite.io.headings import plain_name
from rlsuite.io.sheet import Sheet, SheetSettings, find_sheet
from rlsuite.io.source import Source
from rlsuite.offline.datasets import FORMAT, MAX_MEGABYTES, arrays, cells, doubts, episodes, padding
from rlsuite.offline.datasets.autoreset import AUTORESETS
from rlsuite.offline.datasets.cutting import ENDS, cut
from rlsuite.offline.datasets.log import Log
from rlsuite.offline.datasets.ordering import put_in_order
from rlsuite.offline.datasets.roles import (
    EXAMPLE,
    Roles,
    Stated,
    find_roles,
    missing,
    stated_columns,
)
from rlsuite.offline.datasets.times import DATE_ORDERS
from rlsuite.offline.datasets.values import read_values

_CHOICES = {"dates": DATE_ORDERS, "ends": ENDS, "autoreset": AUTORESETS}


def read_log(
    given: Any, columns: Any, dates: str | None, ends: str | None, autoreset: str | None
) -> dict[str, Any]:
    """The fields of a `Dataset`."""
    for name, answer in {"dates": dates, "ends": ends, "autoreset": autoreset}.items():
        if answer is not None and answer not in _CHOICES[name]:
            raise unknown(f"value for {name}", str(answer), _CHOICES[name])

    log = _with_flags(*_load(given, stated_columns(columns)))
    doubts.check_headings(log)
    if ends:
        log.roles.stated.add("terminated")
    put_in_order(log, dates)
    doubts.settle_state(log)
    doubts.check_repeats(log)
    # What `collect` wrote has only steps. A dummy step under its episode's id goes as padding.
    if "format" in log.roles or padding.drop_padding(log):
        autoreset = "disabled"
    doubts.settle_strays(log)
    closes = padding.closing_rows(log)
    parts, terms = read_values(log)
    parts = cut(log, parts | {"closes": closes}, terms.observation, ends, autoreset)

    if not len(lines := parts.pop("line")):
        raise log.sheet.source.error("no row has a next observation, or a row after it; add those")
    if jumps := (episodes.beginnings(parts)[1:] & ~episodes.ends(parts)[:-1]).sum():
        cause = "A row that starts elsewhere than the last one led is taken to begin an episode"
        log.assumed.append(f"{cause}; there are {jumps:,}.")
    return {
        "source": log.sheet.source._replace(content=b""),  # only its name, as the bytes may be many
        "lines": lines,
        "parts": parts,
        "terms": terms,
        "assumptions": log.assumed,
        "is_numbered": "format" in log.roles,
        "is_ordered": "obs" in log.roles.stated,
    }


def _load(given: Any, stated: Stated) -> tuple[Sheet, Roles]:
    is_path = isinstance(given, str | os.PathLike)
    if sheet := arrays.sheet_of_file(Path(given)) if is_path else arrays.sheet_of_object(given):
        return sheet, find_roles(sheet, stated)
    source = Source.read(Path(given), MAX_MEGABYTES, "keep fewer rows, or save it as Parquet")
    sheet = find_sheet(source, functools.partial(missing, stated=stated), EXAMPLE)
    roles = find_roles(sheet, stated)
    sheet.load("step")
    for key, settings in SheetSettings(sheet).settings.items():
        for setting in settings:
            cause = f"a dataset cannot set {key}; delete this line"
            if setting.certain:
                raise sheet.source.error(cause, setting.line)
            sheet.source.warn(cause, setting.line)
    return sheet, roles


def _with_flags(sheet: Sheet, roles: Roles) -> Log:
    for place in roles["format"]:
        check_format(Path(sheet.source.name), int(cells.numbers(sheet, place, ".").max()), FORMAT)
    zeros = np.zeros(len(sheet.lines), np.int64)
    terminated, truncated = (
        cells.flags(sheet, roles[role][0])[:, 0] if role in roles else zeros > 0
        for role in ("terminated", "truncated")
    )
    log = Log(sheet, roles, terminated, truncated, episode=zeros, time=zeros)
    for place in roles["terminated"]:
        if cells.blanks(sheet, place).all():
            del roles.places["terminated"]  # it says nothing, and not that no episode ends
            continue
        if (name := plain_name(sheet.headings[place])) == "notdone":
            log.terminated = ~terminated
        # Gym's `done` is set by a time limit too.
        if "termin" not in name and (log.terminated & truncated).any():
            log.terminated = log.terminated & ~truncated
            log.assumed.append("A step that is both done and truncated was cut short.")
    return log
