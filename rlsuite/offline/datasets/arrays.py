"""Logs that are not text, as sheets: frames, Parquet, and the arrays of D4RL and Minari."""

import contextlib
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import gymnasium as gym
import numpy as np

from rlsuite.errors import RlsuiteError, one_line, require_extra
from rlsuite.io.sheet import Sheet
from rlsuite.io.source import Source
from rlsuite.offline.datasets import MAX_UNPACKED_MEGABYTES
from rlsuite.offline.datasets.log import text_of

_Space = gym.Space | dict  # or Minari's JSON for one
_TOO_LARGE = "keep fewer rows"
_ASIDE = re.compile(r"(?:infos?|metadata)(?:/.*)?")
_MINARI = {"reward": "rewards", "terminated": "terminations", "truncated": "truncations"}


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
            columns = {name: _from_arrow(table[name]) for name in table.column_names}
        return _sheet(source, columns)
    if suffix in (".hdf5", ".h5"):
        h5py = require_extra("h5py", "data")
        with _opened(source, path) as file, h5py.File(file, "r") as stored:
            items: list = []
            stored.visititems(lambda _, item: items.append(item))
            _check_size(source, sum(each.nbytes for each in items if type(each) is h5py.Dataset))
            return _sheet(source, _from_hdf5(stored, path.with_name("metadata.json")))
    return None


def sheet_of_object(given: Any) -> Sheet:
    source = Rows(f"the {type(given).__name__}", b"")
    if hasattr(given, "iterate_episodes"):
        episodes = map(vars, given.iterate_episodes())
        return _sheet(source, _joined(episodes, given.observation_space, given.action_space))
    if not hasattr(given, "items"):
        raise RlsuiteError(
            f"a log cannot be read from {source.name}; give a path, a pandas frame, a dict of "
            "columns or a Minari dataset"
        )
    if hasattr(given, "reset_index"):  # a frame's index may hold the episode or the time
        levels = [i for i, name in enumerate(given.index.names) if name not in given.columns]
        if given.index.names != [None] or given.index.dtype.kind == "M":
            given = given.reset_index(levels, allow_duplicates=True) if levels else given
    return _sheet(source, given)


def _from_arrow(column: Any) -> np.ndarray | dict:
    """A struct is a dict of its fields."""
    if column.type.num_fields and str(column.type).startswith("struct"):
        fields = zip(column.type, column.flatten(), strict=True)
        return {field.name: _from_arrow(part) for field, part in fields}
    return column.to_numpy()


@contextlib.contextmanager
def _opened(source: Source, path: Path) -> Iterator[BinaryIO]:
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


def _from_hdf5(stored: Any, metadata: Path) -> Mapping:
    episodes = sorted((key for key in stored if re.fullmatch(r"episode_\d+", key)), key=_naturally)
    if not episodes:
        return {key: _loaded(item) for key, item in stored.items() if not _ASIDE.fullmatch(key)}
    # Minari describes the spaces in a file beside the data or, before its 0.5, in the data.
    about = json.loads(metadata.read_bytes()) if metadata.exists() else stored.attrs
    described = (json.loads(about.get(f"{kind}_space", "{}")) for kind in ("observation", "action"))
    return _joined([stored[key] for key in episodes], *described)


def _loaded(item: Mapping | np.ndarray) -> dict | np.ndarray:
    return {key: _loaded(item[key]) for key in item} if isinstance(item, Mapping) else item[()]


def _naturally(key: str) -> tuple[int, str]:
    return (len(key), key) if key[-1].isdigit() else (0, key)


def _joined(
    episodes: Iterable[Mapping], observation_space: _Space, action_space: _Space
) -> Mapping:
    """Minari's episodes, each of which has one more observation than it has steps."""
    columns = defaultdict(list)
    for i, episode in enumerate(episodes):
        for name, seen in _fields("obs", episode["observations"], observation_space):
            columns[name].append(seen[:-1])
            columns[f"next_{name}"].append(seen[1:])
        for name, taken in _fields("action", episode["actions"], action_space):
            columns[name].append(taken)
        for name, key in _MINARI.items():
            columns[name].append(np.asarray(episode[key]))
        columns["episode"].append(np.full(len(episode["rewards"]), i))
    return {name: np.concatenate(pieces) for name, pieces in columns.items()}


def _fields(name: str, data: Iterable, space: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The parts of a Dict or a Tuple, in the order of its space, which may be Minari's JSON."""
    if not isinstance(data, Mapping | tuple):
        yield name, np.asarray(data)
        return
    parts = space.get("subspaces", {}) if isinstance(space, dict) else space.spaces
    if isinstance(data, Mapping) and all(key.startswith("_index_") for key in data):
        data = tuple(data[key] for key in sorted(data, key=_naturally))
    for key in range(len(data)) if isinstance(data, tuple) else parts or sorted(data):
        yield from _fields(f"{name}/{key}", data[key], parts[key] if parts else {})


def _flattened(table: Mapping, prefix: str = "") -> Iterator[tuple[str, Iterable]]:
    """A struct, or a column of dicts, has a column for each field, headed as in "state/x"."""
    for key, given in table.items():
        heading = prefix + str(key).strip()
        if np.isscalar(given) or getattr(given, "ndim", 1) == 0 or _ASIDE.fullmatch(heading):
            continue
        if not isinstance(given, Mapping) and isinstance(first := next(iter(given), 0), Mapping):
            rows = [row if isinstance(row, Mapping) else {} for row in given]
            given = {field: [row.get(field) for row in rows] for field in first}
        if isinstance(given, Mapping):
            yield from _flattened(given, f"{heading}/")
        else:
            yield heading, given


def _sheet(source: Source, table: Mapping) -> Sheet:
    sheet = Sheet(source, [], -1, ",", [])
    for heading, given in _flattened(table):
        sheet.headings.append(heading)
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


def _column(given: Iterable) -> Any:
    """An array of numbers or, failing that, the text that a file would hold."""
    items: Iterable = given
    with contextlib.suppress(ValueError):  # lists of several lengths
        items = np.asarray(given)
        if items.dtype.kind == "O" and not any(isinstance(item, str) for item in items):
            items = np.array(items.tolist())
        if items.dtype.kind == "m":
            return items / np.timedelta64(1, "s")
        if items.dtype.kind in "biuf":
            return items
    return [text_of(item) for item in items]
