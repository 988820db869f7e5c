"""A learning curve, which takes the same memory and time to draw however long it grows."""

from collections.abc import Sequence

import numpy as np

from rlsuite.arrays import Floats

_MOST_POINTS = 512


class Curve:
    """Each point is the mean of `width` values, and `width` doubles when there are too many."""

    def __init__(self, title: str, unit: str, smooths: bool = True) -> None:
        self.title, self.unit, self.smooths = title, unit, smooths
        self.count, self.width = 0, 1
        self._sums = np.zeros(_MOST_POINTS)

    def extend(self, values: Sequence[float] | Floats) -> None:
        first, self.count = self.count, self.count + len(values)
        while self.count > self.width * _MOST_POINTS:
            halved = self._sums.reshape(-1, 2).sum(axis=1)
            self._sums, self.width = np.append(halved, np.zeros_like(halved)), 2 * self.width
        if len(values):
            points = np.arange(first, self.count) // self.width
            self._sums += np.bincount(points, values, _MOST_POINTS)

    def points(self) -> tuple[Floats, Floats, Floats]:
        """Where each point ends, its mean, and a running mean."""
        ends = np.minimum(np.arange(0, self.count, self.width) + self.width, self.count)
        sums, sizes = self._sums[: len(ends)], np.diff(ends, prepend=0)
        window = np.ones(1 + len(ends) // 12 if self.smooths else 1)
        total, weight = (np.convolve(each, window)[: len(ends)] for each in (sums, sizes))
        return ends, sums / sizes, total / weight

    @property
    def is_flat(self) -> bool:
        return self.count > 0 and bool(np.ptp(self.points()[1]) < 1e-9)


class EpisodeCurves:
    def __init__(self) -> None:
        self._returns = Curve("Return of each episode", "episode")
        self._lengths = Curve("Steps in each episode", "episode")

    def of(self, returns: Sequence[float], lengths: Sequence[int]) -> Curve:
        """Where every episode returns the same, as in many mazes, their lengths say more."""
        for curve, values in (self._returns, returns), (self._lengths, lengths):
            curve.extend(np.array(values[curve.count :], np.float64))
        return self._lengths if self._returns.is_flat and self._returns.count > 1 else self._returns
