"""Printing results as strict JSON, with nothing else on stdout."""

import contextlib
import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np


def as_json_text(result: dict[str, Any]) -> str:
    return json.dumps(_strict(result), allow_nan=False)


def _strict(value: Any) -> Any:
    """JSON has no infinity and no NaN, so they become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


@contextlib.contextmanager
def stdout_reserved() -> Iterator[None]:
    """Send what an environment or a plug-in prints to stderr, away from the result."""
    with contextlib.redirect_stdout(sys.stderr):
        yield
