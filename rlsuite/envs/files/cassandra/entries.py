"""A table given by entries that may hold wildcards, where a later entry overrides an earlier."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from rlsuite.arrays import Floats, Ints

ANY = None
_AT_ONCE = 100_000
_Pattern = tuple[bool, ...]  # for each axis, whether an entry gives it or has a wildcard


class Entries:
    """Wildcards are never spread out, except to list the cells that are not zero."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.size = 0  # the cells that its entries have given, counting repeats but not `* 0`
        self._strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self._given: dict[_Pattern, list[Any]] = defaultdict(list)
        self._lines: list[int] = []

    def add(self, index: Sequence[Any], value: Any, line: int) -> None:
        """Each part of `index` is a number, ANY, or like `value` an array."""
        pattern = tuple(part is not ANY for part in index)
        key = sum(
            i * stride for i, stride in zip(index, self._strides, strict=True) if i is not ANY
        )
        self._given[pattern].append((key, value, len(self._lines)))
        self._lines.append(line)
        if isinstance(value, float):
            self.size += self._spread(pattern) if value else 1
        else:
            self.size += len(value) + int(np.count_nonzero(value)) * (self._spread(pattern) - 1)

    def _spread(self, pattern: _Pattern) -> int:
        return math.prod(n for n, is_given in zip(self.shape, pattern, strict=True) if not is_given)

    def gives(self, axis: int) -> bool:
        """Whether any entry has more than a wildcard there."""
        return any(pattern[axis] for pattern in self._given)

    @cached_property
    def _latest(self) -> dict[_Pattern, tuple[Ints, Floats, Ints]]:
        """For each pattern: its sorted keys, and the value and number of each one's last entry."""
        latest = {}
        for pattern, entries in self._given.items():
            singles = [entry for entry in entries if isinstance(entry[1], float)]
            blocks: list[Any] = [
                np.broadcast_arrays(*e) for e in entries if not isinstance(e[1], float)
            ]
            blocks += [list(zip(*singles, strict=True))] if singles else []
            keys, values, order = map(np.concatenate, zip(*blocks, strict=True))
            by_key = np.lexsort((order, keys))
            last = by_key[np.append(np.diff(keys[by_key]) > 0, True)]
            latest[pattern] = keys[last], values[last], order[last]
        return latest

    def at(self, *cells: Any) -> tuple[Floats, Ints]:
        """The value in each cell, and the line that gave it. Both are 0 where none did."""
        found, newest = np.zeros(len(cells[0])), np.full(len(cells[0]), -1)
        for pattern, (keys, values, order) in self._latest.items():
            wanted = np.zeros(len(found), np.int64)
            for part, stride, is_given in zip(cells, self._strides, pattern, strict=True):
                wanted += np.asarray(part, np.int64) * (stride * is_given)
            i = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            is_newer = (keys[i] == wanted) & (order[i] > newest)
            found[is_newer], newest[is_newer] = values[i[is_newer]], order[i[is_newer]]
        return found, np.array([*self._lines, 0])[newest]

    def matrix(self) -> sparse.csr_array:
        """The cells that are not zero, with a column for each place on the last axis."""
        candidates = [np.zeros(0, np.int64)]
        for pattern, (keys, values, _) in self._latest.items():
            keys = keys[values != 0]
            for n, stride, is_given in zip(self.shape, self._strides, pattern, strict=True):
                keys = keys if is_given else np.add.outer(keys, np.arange(n) * stride).ravel()
            candidates.append(keys)
        keys = np.sort(np.concatenate(candidates), kind="stable")  # which merges sorted runs
        keys = keys[np.diff(keys, prepend=-1) > 0]
        pieces = np.array_split(keys, 1 + len(keys) // _AT_ONCE)
        values = np.concatenate([self.at(*np.unravel_index(p, self.shape))[0] for p in pieces])
        height, width = math.prod(self.shape[:-1]), self.shape[-1]
        offsets = keys.searchsorted(np.arange(height + 1) * width).astype(np.int32)
        matrix = sparse.csr_array(
            (values, (keys % width).astype(np.int32), offsets), (height, width)
        )
        matrix.eliminate_zeros()
        return matrix
