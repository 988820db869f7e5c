"""Logs that are not text, as sheets: frames, Parquet, and the arrays of D4RL and Minari."""

import contextlib
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.errors import RlsuiteError, require_extra
from rlsuite.io.sheet import Sheet
from rlsuite.io.source import Source
from rlsuite.offline.datasets import MAX_UNPACKED_MEGABYTES
from rlsuite.offline.datasets.log import text_of
from rlsuite.terminal import counted

_Space = gym.Space | dict  # or Minari's JSON for one
_TOO_LARGE = "keep fewer rows"
_ASIDE = re.compile(r"(?:infos?|metadata)(?:/.*)?")
_MINARI = {"reward": "rewards", "terminated": "terminations", "truncated": "truncations"}


def holds_arrays(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".npz", ".parquet", ".pq", ".hdf5", ".h5")


def sheet_of_file(path: Path) -> Sheet:
    source, suffix = Source(str(path), unit="row"), path.suffix.lower()
    if path.is_dir():
        for found in [*path.glob("main_data.hdf5"), *path.glob("data/main_data.hdf5")]:
            return sheet_of_file(found)
        raise source.error(
            "this folder has no data/main_data.hdf5, as a Minari dataset has; name a file, or in "
            "Python pass what minari.load_dataset returns"
        )
    if suffix == ".npz":
        content = Source.read(path, MAX_UNPACKED_MEGABYTES, _TOO_LARGE)
        with content.unpacking(MAX_UNPACKED_MEGABYTES, _TOO_LARGE, "save plain arrays of numbers"):
            return _sheet(source, dict(np.load(io.BytesIO(content.content), allow_pickle=False)))
    with source.decoding("check the path, or save it again"), path.expanduser().open("rb") as file:
        if suffix in (".parquet", ".pq"):
            stored = require_extra("pyarrow.parquet", "data").ParquetFile(file)
            size = 8 * stored.metadata.num_rows * stored.metadata.num_columns
            source.check_size(size, MAX_UNPACKED_MEGABYTES, _TOO_LARGE)
            table = stored.read()
            return _sheet(source, {name: _from_arrow(table[name]) for name in table.column_names})
        h5py = require_extra("h5py", "data")
        with h5py.File(file, "r") as stored:
            items: list = []
            stored.visititems(lambda _, item: items.append(item))
            size = sum(each.nbytes for each in items if type(each) is h5py.Dataset)
            source.check_size(size, MAX_UNPACKED_MEGABYTES, _TOO_LARGE)
            return _sheet(source, _from_hdf5(stored, path.with_name("metadata.json")))


def sheet_of_object(given: Any) -> Sheet:
    source = Source(f"the {type(given).__name__}", unit="row")
    if hasattr(given, "iterate_episodes"):
        episodes = map(vars, given.iterate_episodes())
        given = _joined(episodes, given.observation_space, given.action_space)
    elif hasattr(given, "reset_index"):  # a frame's index may hold the episode or the time
        levels = [i for i, name in enumerate(given.index.names) if name not in given.columns]
        if levels and (given.index.names != [None] or given.index.dtype.kind == "M"):
            given = given.reset_index(levels, allow_duplicates=True)
    elif not isinstance(given, Mapping):
        raise RlsuiteError(
            f"a log cannot be read from {source.name}; give a path, a pandas frame, a dict of "
            "columns or a Minari dataset"
        )
    return _sheet(source, given)


def _from_arrow(column: Any) -> np.ndarray | dict:
    """A struct is a dict of its fields."""
    if column.type.num_fields and str(column.type).startswith("struct"):
        fields = zip(column.type, column.flatten(), strict=True)
        return {field.name: _from_arrow(part) for field, part in fields}
    return column.to_numpy()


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


def _joined(episodes: Iterable[Mapping], observations: _Space, actions: _Space) -> Mapping:
    """Minari's episodes, each of which has one more observation than it has steps."""
    columns = defaultdict(list)
    for i, episode in enumerate(episodes):
        for name, seen in _fields("obs", episode["observations"], observations):
            columns[name].append(seen[:-1])
            columns[f"next_{name}"].append(seen[1:])
        for name, taken in _fields("action", episode["actions"], actions):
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
        if np.isscalar(given) or not np.iterable(given) or _ASIDE.fullmatch(heading):
            continue
        if not isinstance(given, Mapping) and isinstance(first := next(iter(given), 0), Mapping):
            rows = [row if isinstance(row, Mapping) else {} for row in given]
            given = {field: [row.get(field) for row in rows] for field in first}
        if isinstance(given, Mapping):
            yield from _flattened(given, f"{heading}/")
        else:
            yield heading, given


def _sheet(source: Source, table: Mapping) -> Sheet:
    columns = [(heading, _column(given)) for heading, given in _flattened(table)]
    sizes = sorted((len(cells), heading) for heading, cells in columns)
    if not sizes or not sizes[-1][0]:
        raise source.error("there are no rows; add one for each step")
    (fewest, short), (most, long) = sizes[0], sizes[-1]
    if fewest < most:
        both = f"{short} has {counted(fewest, 'row')} and {long} has {most:,}"
        raise source.error(f"{both}; give each a row for every step")
    headings, cells = map(list, zip(*columns, strict=True))
    return Sheet(source, headings, columns=cells, lines=np.arange(most))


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
