"""Names for array types, and the limit on a table's size."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlsuite.errors import RlsuiteError

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_] | Any  # NumPy types `any(axis=...)` as perhaps a scalar

MAX_TABLE_ENTRIES = 100_000_000
_BLOCK = 2**16  # entries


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


def rows_of_entries(offsets: Ints) -> Ints:
    """The row that each entry is in, where row i has those from `offsets[i]` to the next."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def entries_of(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Every entry of these rows: which of them it is in, and its own index."""
    sizes = offsets[rows + 1] - offsets[rows]
    which = np.repeat(np.arange(len(rows)), sizes)
    return which, np.arange(len(which)) + (offsets[rows] - sizes.cumsum() + sizes)[which]


def row_blocks(offsets: Ints) -> Iterator[tuple[slice, slice]]:
    """Runs of whole rows, with their entries, so small that work on one stays in the cache."""
    cuts = offsets.searchsorted(np.arange(_BLOCK, offsets[-1], _BLOCK, dtype=offsets.dtype))
    for first, end in itertools.pairwise(sorted({0, *cuts.tolist(), len(offsets) - 1})):
        yield slice(first, end), slice(int(offsets[first]), int(offsets[end]))


def running_sums(entries: Floats, offsets: Ints) -> Floats:
    """Of each row's probabilities, rounded as by `np.cumsum`.

    A row ends in exactly 1, so no draw gets past it. Two more follow, so a sampler may read ahead.
    """
    total = np.append(entries, [1.0, 1.0])
    for rows, _ in row_blocks(offsets):
        at, end = offsets[rows] + np.int64(1), offsets[1:][rows]
        while (unfinished := at < end).any():
            at, end = at[unfinished], end[unfinished]
            total[at] += total[at - 1]
            at += 1
    total[offsets[1:] - 1] = 1.0
    return total


def distinct(rows: np.ndarray) -> tuple[Ints, Ints]:
    """Where each distinct row first is, and which of them each row is. They are in sorted order.

    `np.unique(rows, axis=0)` takes ten times as long.
    """
    key = np.zeros(len(rows), np.int64)
    for column in rows.T:
        values, which = np.unique(column, return_inverse=True)
        if key.max(initial=0) >= 2**62 // max(len(values), 1):
            key = np.unique(key, return_inverse=True)[1]
        key = key * len(values) + which
    return np.unique(key, return_index=True, return_inverse=True)[1:]
