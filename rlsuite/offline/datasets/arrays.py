"""Logs that are not text, as sheets: frames, Parquet, and the arrays of D4RL and Minari."""

import contextlib
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlsuite.errors import RlsuiteError, one_line, require_extra
from rlsuite.offline.datasets import MAX_UNPACKED_MEGABYTES
from rlsuite.reading.sheet import Sheet
from rlsuite.reading.source import Source

_TOO_LARGE = "keep fewer rows"
_ASIDE = re.compile(r"(?:infos?|metadata)(?:/.*)?")
_MINARI = {"action": "actions", "reward": "rewards"}
_MINARI |= {"terminated": "terminations", "truncated": "truncations"}


class Rows(Source):
    """Has rows, counted from 0, where a text file has lines."""

    def at(self, line: int | None = None) -> str:
        return self.name if line is None or line < 0 else f"{self.name}, row {line}"


def sheet_of_file(path: Path) -> Sheet | None:
    """None for a file of text, or a workbook."""
    source, suffix = Rows(str(path), b""), path.suffix.lower()
    if path.is_dir():
        found = [*path.glob("main_data.hdf5"), *path.glob("data/main_data.hdf5")]
        if not found:
            raise source.error(
                "this folder has no data/main_data.hdf5, as a Minari dataset has; name a file, or "
                "in Python pass what minari.load_dataset returns"
            )
        return sheet_of_file(found[0])
    if suffix == ".npz":
        content = Source.read(path, MAX_UNPACKED_MEGABYTES, _TOO_LARGE)
        with content.unpacking(MAX_UNPACKED_MEGABYTES, _TOO_LARGE, "save plain arrays of numbers"):
            arrays = dict(np.load(io.BytesIO(content.content), allow_pickle=False))
        return _sheet(source, arrays)
    if suffix in (".parquet", ".pq"):
        parquet = require_extra("pyarrow.parquet", "data")
        with _opened(source, path) as file:
            stored = parquet.ParquetFile(file)
            _check_size(source, 8 * stored.metadata.num_rows * stored.metadata.num_columns)
            table = stored.read()
            columns = {name: table[name].to_numpy() for name in table.column_names}
        return _sheet(source, columns)
    if suffix in (".hdf5", ".h5"):
        h5py = require_extra("h5py", "data")
        with _opened(source, path) as file, h5py.File(file, "r") as stored:
            return _sheet(source, _from_hdf5(source, stored))
    return None


def sheet_of_object(given: Any) -> Sheet:
    source = Rows(f"the {type(given).__name__}", b"")
    if hasattr(given, "iterate_episodes"):
        return _sheet(source, _joined([*map(vars, given.iterate_episodes())]))
    if not hasattr(given, "items"):
        raise RlsuiteError(
            f"a log cannot be read from {source.name}; give a path, a pandas frame, a dict of "
            "columns or a Minari dataset"
        )
    return _sheet(source, given)


@contextlib.contextmanager
def _opened(source: Source, path: Path) -> Iterator[Any]:
    try:
        with path.expanduser().open("rb") as file:
            yield file
    except RlsuiteError:
        raise
    except Exception as error:  # a damaged file fails in many ways
        cause = f"it cannot be read ({one_line(error):.200}); check the path, or save it again"
        raise source.error(cause) from None


def _check_size(source: Source, n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_MEGABYTES * 10**6:
        raise source.error(f"it unpacks to over {MAX_UNPACKED_MEGABYTES} MB; {_TOO_LARGE}")


def _from_hdf5(source: Source, stored: Any) -> dict[str, Any]:
    sizes: list[int] = []
    stored.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    _check_size(source, sum(sizes))
    episodes = sorted((key for key in stored if re.fullmatch(r"episode_\d+", key)), key=_naturally)
    if episodes:
        return _joined([stored[key] for key in episodes])
    return {key: item[()] for key, item in stored.items() if not isinstance(item, Mapping)}


def _naturally(key: str) -> tuple[int, str]:
    return (len(key), key) if key[-1].isdigit() else (0, key)


def _joined(episodes: list[Any]) -> dict[str, Any]:
    """Minari's episodes, each of which has one more observation than it has steps."""
    if not episodes:
        return {}
    seen = [_flat(episode["observations"]) for episode in episodes]
    columns = {name: [_flat(each[key]) for each in episodes] for name, key in _MINARI.items()}
    columns |= {"obs": [x[:-1] for x in seen], "next_obs": [x[1:] for x in seen]}
    columns["episode"] = [np.full(len(x) - 1, i) for i, x in enumerate(seen)]
    return {name: np.concatenate(pieces) for name, pieces in columns.items()}


def _flat(part: Any) -> np.ndarray:
    """The parts of a Dict or a Tuple lie end to end, a Dict's in the order of their keys."""
    if isinstance(part, Mapping):
        is_tuple = all(key.startswith("_index_") for key in part)
        part = tuple(part[key] for key in sorted(part, key=_naturally if is_tuple else None))
    if isinstance(part, tuple):
        return np.hstack([*map(_flat, part)])
    return np.asarray(part).reshape(len(part), -1)


def _sheet(source: Source, table: Any) -> Sheet:
    sheet = Sheet(source, [], -1, ",", [])
    for heading, given in table.items():
        is_single = np.isscalar(given) or getattr(given, "ndim", 1) == 0
        if not (is_single or _ASIDE.fullmatch(str(heading))):
            sheet.headings.append(str(heading).strip())
            sheet.columns.append(_column(given))
    lengths = dict(zip(sheet.headings, map(len, sheet.columns), strict=True))
    if len(set(lengths.values())) > 1:
        short, long = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
        both = f"{short} has {lengths[short]:,} rows and {long} has {lengths[long]:,}"
        raise source.error(f"{both}; give each a row for every step")
    if not any(lengths.values()):
        raise source.error("there are no rows; add one for each step")
    sheet.lines = list(range(len(sheet.columns[0])))
    return sheet


def _column(given: Any) -> Any:
    """An array of numbers or, failing that, the text that a file would hold."""
    items = given
    with contextlib.suppress(ValueError):  # lists of several lengths
        items = np.asarray(given)
        if items.dtype.kind == "O" and not any(isinstance(item, str) for item in items):
            items = np.array(items.tolist())
        if items.dtype.kind in "biuf":
            return items
    return [text_of(item) for item in items]


def text_of(item: Any) -> str:
    item = item.tolist() if isinstance(item, np.ndarray) else item
    if item is None or (isinstance(item, float) and np.isnan(item)):
        return ""
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)
