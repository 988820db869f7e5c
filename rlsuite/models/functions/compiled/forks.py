"""`Branches`, for compiled code: the draws on the present branch, and the values they can take."""

import math

import numpy as np

from rlsuite.jit import Struct, rule
from rlsuite.models.functions import distributions as laws
from rlsuite.models.functions.branches import DEEP
from rlsuite.models.functions.compiled.table import Table
from rlsuite.models.functions.distributions import ROUNDING

# A key is a place here, and then the function's arguments.
KINDS = ("integers", "binomial", "poisson", "geometric", "negative_binomial", "hypergeometric")
_SPLIT, _FLOORS = len(KINDS), len(KINDS) + 1
_WIDEST = 1000  # the values of a distribution that is worked out on the spot
_FIRST_KEPT, _MOST_KEPT = DEEP * _WIDEST, 2**22


class Forks(Struct):
    """Fork d follows `values[at[d]]`, and its branch so far has probability `reach[d + 1]`.

    Python works out each distribution once. A draw that lacks its own fails and `is_missing` it.
    """

    def __init__(self, tail: float) -> None:
        self._tail, self.known, self.key = tail, Table(8), np.zeros(8)
        self.values, self.probs = np.zeros((2, 2 * _FIRST_KEPT))
        self.firsts, self.cuts = np.full(64, _FIRST_KEPT), np.zeros(64)
        self.at, self.end = np.zeros((2, DEEP), np.int64)
        self.reach, self.intervals = np.ones(DEEP + 1), np.zeros((DEEP, 5))  # a law, low and high
        self.depth = self.length = self.continuous = 0
        self.cut, self.is_missing = 0.0, False

    def supply(self) -> None:
        """The distribution that is missing."""
        self.is_missing, (kind, *given) = False, self.key.tolist()
        if kind < _SPLIT:
            function = getattr(laws, KINDS[int(kind)])
            numbers = [int(x) if x.is_integer() else x for x in given[:3]]
            found = function(self._tail, *numbers[: function.__code__.co_argcount - 1])
        else:
            function, end = (laws.split, 6) if kind == _SPLIT else (laws.floors, 7)
            found = function(self._tail, (given[0], given[1], given[2]), *given[3:end])
        (i,) = self.known.numbers_of(self.key[None])
        if i + 1 == len(self.firsts):
            self._double(("firsts", "cuts"))
        first = self.firsts[i]
        self.firsts[i + 1], self.cuts[i] = (end := first + len(found.values)), found.cut
        while end > len(self.values):
            self._double(("values", "probs"))
        self.values[first:end], self.probs[first:end] = found.values, found.probs

    def tidy(self) -> None:
        """Call it between states. Each state may have distributions of its own."""
        if self.firsts[self.known.size] > _MOST_KEPT:
            self.known.cut(0)

    @rule
    def advance(self) -> bool:
        """To the next branch, if there is one."""
        while self.length:
            d = self.length - 1
            self.at[d] += 1
            if self.at[d] < self.end[d]:
                self.reach[d + 1] = self.reach[d] * self.probs[self.at[d]]
                return True
            self.length = d
        return False

    @rule
    def fork(self, first: int, end: int) -> None:
        d = self.length
        self.at[d], self.end[d], self.reach[d + 1] = first, end, self.reach[d] * self.probs[first]
        self.length += 1

    @rule
    def value(self) -> float:
        self.depth += 1
        return self.values[self.at[self.depth - 1]]

    @rule
    def draw(self, key: tuple[float, ...]) -> float:
        if self.depth == self.length:
            for k in range(len(key)):
                self.key[k] = key[k]
            i = self.known.number_of(self.key, False)
            if i < 0:
                self.is_missing = True
                raise LookupError
            self.cut += self.reach[self.length] * self.cuts[i]
            self.fork(self.firsts[i], self.firsts[i + 1])
        return self.value()

    @rule
    def weighted(self, p: tuple[float, ...]) -> int:
        """A place in `p`."""
        if self.depth == self.length:
            total, first = 0.0, self.length * _WIDEST
            for weight in p:
                total += weight if weight >= 0 else math.inf
            if not abs(total - 1) < 1e-8 or len(p) > _WIDEST:
                raise ValueError
            end = first
            for i in range(len(p)):
                self.values[end], self.probs[end] = i, p[i] / total
                end += p[i] > 0
            self.fork(first, end)
        return int(self.value())

    @rule
    def standard(self, family: int, a: float, b: float) -> int:
        """Makes a continuous draw, and returns its place in `intervals`."""
        it = self.intervals[self.continuous]
        it[0], it[1], it[2] = family, a, b
        it[3], it[4] = (-math.inf, math.inf) if family else (0.0, 1.0)
        self.continuous += 1
        return self.continuous - 1

    @rule
    def is_below(self, place: int, point: float) -> bool:
        """As `ContinuousDraw.__lt__`."""
        it, sliver = self.intervals[place], ROUNDING * min(abs(point), 1.0)
        low, high = it[3], it[4]
        if point >= high - sliver or point <= low + sliver:
            return point >= high - sliver
        if it[0] or math.isnan(point):
            is_below = self.draw((float(_SPLIT), it[0], it[1], it[2], low, point, high, 0.0)) > 0
        else:
            width = high - low
            is_below = self.weighted(((point - low) / width, (high - point) / width)) == 0
        it[3 + is_below] = point
        return is_below

    @rule
    def floor(self, place: int, scale: float, shift: float) -> int:
        it = self.intervals[place]
        whole = self.draw((float(_FLOORS), it[0], it[1], it[2], it[3], it[4], scale, shift))
        one, other = (whole - shift) / scale, (whole + 1 - shift) / scale
        it[3], it[4] = max(it[3], min(one, other)), min(it[4], max(one, other))
        return int(whole)
