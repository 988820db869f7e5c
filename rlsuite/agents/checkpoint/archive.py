"""Stores nested data in an .npz file: arrays as they are, the rest as JSON, and never a pickle."""

import json
import zipfile
import zlib
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.agents.checkpoint.migrations import FORMAT, KEY
from rlsuite.errors import RlsuiteError, one_line
from rlsuite.io.files import check_format, replacing
from rlsuite.spaces.coordinates import AnyText, Ids, is_text

_MAX_BYTES = 8 * 2**30
_SPACES: dict[type, tuple[str, ...]] = {
    spaces.Discrete: ("n", "start"),
    spaces.MultiDiscrete: ("nvec", "start"),
    spaces.MultiBinary: ("n",),
    spaces.Box: ("low", "high"),
    Ids: ("values",),
}


def write(path: Path, data: Mapping[str, object]) -> None:
    arrays: dict[str, Any] = {}
    index = json.dumps({"format": FORMAT, "data": _encode(data, arrays, "")})
    with replacing(path) as file:
        np.savez(file, index=np.frombuffer(index.encode(), np.uint8), **arrays)


def check(data: Mapping[str, object]) -> None:
    """Raise if `data` could not be written."""
    _encode(data, {}, "")


def read(path: Path) -> dict[str, Any]:
    """What was written, and under `KEY` its format."""
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as members:
            if sum(member.file_size for member in members.infolist()) > _MAX_BYTES:
                raise RlsuiteError(f"{path} unpacks to over 8 GB, the limit for a checkpoint")
            arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
            index = json.loads(arrays["index"].tobytes())
            check_format(path, index["format"], FORMAT)
            return _decode(index["data"], arrays) | {KEY: index["format"]}
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise RlsuiteError(f"cannot read {path}: {error.strerror}; check the path") from None
    except RlsuiteError:
        raise
    except (zipfile.BadZipFile, zlib.error, *MALFORMED) as error:
        raise damaged(path, error) from None


# What using data of the wrong shape can raise.
MALFORMED = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def damaged(path: Path, error: Exception) -> RlsuiteError:
    return RlsuiteError(
        f"{path} is damaged or not an rlsuite checkpoint ({one_line(error):.100}); "
        "restore it from a copy, or train again"
    )


def _encode(value: object, arrays: dict[str, Any], key: str) -> object:
    """JSON for `value`. Each container becomes {kind: contents}, so that its type survives."""

    def each(items: Iterable[object]) -> list[object]:
        return [_encode(item, arrays, f"{key}.{i}") for i, item in enumerate(items)]

    match value:
        case np.bool_() | np.number():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if not value.dtype.hasobject:
            name = key.strip(".") if key.strip(".") not in arrays else f"array{len(arrays)}"
            arrays[name] = value
            return {"array": name}
        case list():
            return each(value)
        case tuple():
            return {"tuple": each(value)}
        case set() | frozenset():
            return {type(value).__name__: each(value)}
        case deque():
            return {"deque": [each(value), value.maxlen]}
        case dict():
            named = {k: k if str(k).isidentifier() else i for i, k in enumerate(value)}
            items = [_encode(v, arrays, f"{key}.{named[k]}") for k, v in value.items()]
            return {"dict": [each(value), items]}
        case spaces.Tuple() | spaces.Dict():
            return {type(value).__name__: _encode(value.spaces, arrays, key)}
        case spaces.Space() if type(value) in _SPACES:
            fields = {name: vars(value)[name] for name in _SPACES[type(value)]}
            if not isinstance(value, spaces.MultiBinary):
                fields["dtype"] = str(value.dtype)
            return {type(value).__name__: _encode(fields, arrays, key)}
        case spaces.Text():
            return {"Text": [value.min_length, value.max_length, "".join(value.character_list)]}
        case spaces.Space() if is_text(value):
            return {"AnyText": None}
    raise RlsuiteError(
        f"cannot save {key.strip('.')}, a {type(value).__name__}; "
        "use numbers, text, arrays, lists, tuples and dicts"
    )


def _decode(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    contents = _decode(contents, arrays)
    match kind:
        case "array":
            return arrays[contents]
        case "tuple" | "set" | "frozenset":
            return {"tuple": tuple, "set": set, "frozenset": frozenset}[kind](contents)
        case "deque":
            return deque(*contents)
        case "dict":
            return dict(zip(*contents, strict=True))
        case "Tuple":
            return spaces.Tuple(contents)
        case "Dict":
            return spaces.Dict(list(contents.items()))  # as pairs, which keeps their order
        case "Text":
            return spaces.Text(contents[1], min_length=contents[0], charset=contents[2])
        case "AnyText":
            return AnyText()
        case "Discrete" if contents["dtype"] == "int64":
            del contents["dtype"]  # the only one that Gymnasium 1.0 has, and it takes no argument
    return {cls.__name__: cls for cls in _SPACES}[kind](**contents)
