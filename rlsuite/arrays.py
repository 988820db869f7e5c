"""Names for array types, and the limit on a table's size."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlsuite.errors import RlsuiteError

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_] | Any  # NumPy types `any(axis=...)` as perhaps a scalar

MAX_TABLE_ENTRIES = 100_000_000


def check_table_size(n_states: int, n_actions: int) -> None:
    """Refuse a table before allocating it: the system would grant it, then run out mid-run."""
    if n_states * n_actions > MAX_TABLE_ENTRIES:
        states = f"{n_states:,}" if n_states < 10**18 else "over 10^18"
        raise RlsuiteError(
            f"a table of {states} states × {n_actions:,} actions is too large for memory "
            f"(the limit is {MAX_TABLE_ENTRIES:,} entries); use fewer or coarser states"
        )


def row_max(table: Floats) -> Floats:
    """`table.max(axis=1)`, which NumPy does ten times more slowly when rows are short."""
    if table.shape[1] > 16:
        return table.max(axis=1)
    return functools.reduce(np.maximum, table.T, np.full(len(table), -np.inf))
