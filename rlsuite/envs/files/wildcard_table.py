"""The T, O or R table of a .pomdp file, whose entries may hold wildcards."""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rlsuite.arrays import Floats, Ints

ANY = None  # a wildcard


class WildcardTable:
    """A table given by entries that may hold wildcards, where a later one overrides an earlier.

    Wildcards are never spread out, except to list the cells that are not zero. An entry's
    pattern says which axes it gives, and its key is its flat index with each wildcard as 0.
    """

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.size = 0  # the cells that its entries have given, counting repeats but not `* 0`
        self._strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        # Entry 0 stands for the cells that none gives.
        self._keys, self._values, self._lines = array("q", [0]), array("d", [0]), array("i", [0])
        self._by_pattern: dict[tuple[bool, ...], array] = defaultdict(lambda: array("i"))

    def add(
        self, first: list[int | None], values: list[float], lines: list[int], step: int = 1
    ) -> None:
        """An entry for each value, in the cell `first` and those that follow it."""
        pattern, count, n = tuple(i is not ANY for i in first), len(self._keys), len(values)
        key = sum((i or 0) * stride for i, stride in zip(first, self._strides, strict=True))
        self._by_pattern[pattern].extend(range(count, count + n))
        self._keys.extend(range(key, key + n * step, step))
        self._values.extend(values)
        self._lines.extend(lines)
        spread = math.prod(size for size, i in zip(self.shape, first, strict=True) if i is ANY)
        self.size += n + (n - values.count(0)) * (spread - 1)

    def gives(self, axis: int) -> bool:
        """Whether any entry has more than a wildcard there."""
        return any(pattern[axis] for pattern in self._by_pattern)

    def at(self, *cells: Ints | int) -> Floats:
        return np.asarray(self._values)[self._latest(cells)]

    def last_line(self, *cells: Ints | int) -> int:
        return self._lines[self._latest(cells).max()]

    def _latest(self, cells: Sequence[Ints | int]) -> Ints:
        """The last entry that gives each cell."""
        latest = np.zeros(np.broadcast(*cells).shape, np.int32)
        for pattern, entries in self._by_pattern.items():
            backwards = np.asarray(entries)[::-1]
            keys, last = np.unique(np.asarray(self._keys)[backwards], return_index=True)
            given = [part * is_given for part, is_given in zip(cells, pattern, strict=True)]
            wanted = np.ravel_multi_index(given, self.shape)
            i = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            latest = np.maximum(latest, np.where(keys[i] == wanted, backwards[last][i], 0))
        return latest

    def matrix(self) -> sparse.csr_array:
        """The cells that are not zero, with a column for each place on the last axis."""
        candidates = [np.zeros(0, np.int64)]
        for pattern, entries in self._by_pattern.items():
            keys = np.asarray(self._keys)[entries][np.asarray(self._values)[entries] != 0]
            for n, stride, is_given in zip(self.shape, self._strides, pattern, strict=True):
                keys = keys if is_given else np.add.outer(keys, np.arange(n) * stride).ravel()
            candidates.append(keys)
        keys = np.sort(np.concatenate(candidates), kind="stable")  # which merges sorted runs
        keys = keys[np.diff(keys, prepend=-1) > 0]
        values, width = self.at(*np.unravel_index(keys, self.shape)), self.shape[-1]
        cells = np.array(np.divmod(keys[values != 0], width), np.int32)
        return sparse.csr_array((values[values != 0], cells), (math.prod(self.shape[:-1]), width))
