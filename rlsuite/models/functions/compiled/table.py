"""A hash table for compiled code, whose keys are rows of numbers."""

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.jit import Struct, compiled, rule, unchecked

_HALF = np.uint64(32)


class Table(Struct):
    """Numbers rows in the order that they are added. Those before `first` are forgotten."""

    def __init__(self, width: int) -> None:
        self.rows, self.slots = np.zeros((1024, width)), np.full(2048, -1, np.int32)
        self.mixers = np.random.PCG64(0).random_raw(width) | np.uint64(1)
        self.first = self.size = 0

    def make_room(self, more: int = 1) -> None:
        if self.size + more > len(self.rows):
            rows = np.zeros((1 << (self.size + more).bit_length(), len(self.mixers)))
            rows[: self.size] = self.rows[: self.size]
            self.rows = rows
        if (needed := 2 * (self.size - self.first + more)) > len(self.slots):
            self.slots = np.full(1 << needed.bit_length(), -1, np.int32)
            self.size, size = self.first, self.size
            self.numbers_of(self.rows[self.first : size])

    def cut(self, size: int) -> None:
        """Keep that many rows, and forget them all."""
        self.first = self.size = size
        self.slots.fill(-1)

    def numbers_of(self, rows: Floats) -> Ints:
        self.make_room(len(rows))
        self._add_all(rows, numbers := np.empty(len(rows), np.int32))
        return numbers

    @compiled
    @unchecked
    def _add_all(self, rows: Floats, numbers: Ints) -> None:
        for i in range(len(rows)):
            numbers[i] = self.number_of(rows[i], True)

    @rule
    def lacks(self, room: int) -> bool:
        size = self.size + room
        return size > len(self.rows) or 2 * (size - self.first) > len(self.slots)

    @rule
    @unchecked
    def place_of(self, row: Floats) -> int:
        """The slot where the search for it begins. It reads the table's width of `row`."""
        mixers, code = self.mixers, np.uint64(0)
        for k in range(self.rows.shape[1]):
            bits = np.float64(row[k] + 0.0).view(np.uint64)  # the sum makes −0 into 0
            code += (bits ^ (bits >> _HALF)) * mixers[k]
        return int(np.int64(((code ^ (code >> _HALF)) * mixers[0]) >> _HALF)) & (
            len(self.slots) - 1
        )

    @rule
    def number_of(self, row: Floats, adds: bool) -> int:
        """One that is missing and not added gets −1."""
        return self.number_at(self.place_of(row), row, adds)

    @rule
    @unchecked
    def number_at(self, at: int, row: Floats, adds: bool) -> int:
        rows, slots, width, last = self.rows, self.slots, self.rows.shape[1], len(self.slots) - 1
        while slots[at] >= self.first:
            i, differences = slots[at], 0
            for k in range(width):
                differences += rows[i, k] != row[k]
            if not differences:
                return i
            at = (at + 1) & last
        if not adds:
            return -1
        for k in range(width):
            rows[self.size, k] = row[k]
        slots[at] = self.size
        self.size += 1
        return self.size - 1
