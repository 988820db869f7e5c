"""Feature maps φ(x). Sutton & Barto §9.5."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rlsuite.approx.scaler import Scaler
from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, rule

MAX_FEATURES = 100_000


def check_count(n: int, what: str) -> int:
    if n > MAX_FEATURES:
        raise RlsuiteError(
            f"{what} would make over {MAX_FEATURES:,} features, which is the limit; "
            "choose smaller or other features"
        )
    return n


class Features(Struct):
    """A subclass sets `n`, the number of features, and writes `fill`."""

    n: int

    @rule
    def fill(self, x: Floats, out: Floats) -> None:
        """Write φ(x) into `out`, which holds zeros."""
        raise NotImplementedError

    @compiled
    def _fill_rows(self, points: Floats, out: Floats) -> None:
        for row in range(len(points)):
            self.fill(points[row], out[row])

    def of(self, x: Floats) -> Floats:
        return self.transform(x[None])[0]

    def transform(self, points: Floats) -> Floats:
        points = np.ascontiguousarray(points, np.float64)
        n_points, _ = points.shape
        out = np.zeros((n_points, self.n))
        self._fill_rows(points, out)
        return out

    def watch(self, x: Floats) -> None:
        """Adapt to one more point of a stream."""

    def fit(self, points: Floats) -> None:
        """Adapt afresh to a whole batch."""


class OneHot(Features):
    """One feature for each point of a grid of whole numbers. The last coordinate runs fastest."""

    def __init__(self, low: Floats, high: Floats) -> None:
        self.n = check_count(math.prod(int(size) for size in high - low + 1), "one-hot")
        self.low, self.sizes = low, high - low + 1

    @rule
    def fill(self, x: Floats, out: Floats) -> None:
        index = 0.0
        for i in range(len(x)):
            index = index * self.sizes[i] + x[i] - self.low[i]
        out[int(index)] = 1.0


class Given(Features):
    """Features that a Python function computes."""

    def __init__(self, function: Callable[[Floats], Any], example: Floats) -> None:
        self._function = function
        self.n = check_count(np.size(function(example)), "the features function")

    def transform(self, points: Floats) -> Floats:
        rows = [self._function(x) for x in points]
        try:
            out = np.array(rows, np.float64).reshape(len(points), self.n)
        except (TypeError, ValueError):
            out = np.array(np.nan)
        if not (self.n and np.isfinite(out).all()):
            raise RlsuiteError(
                f"the features function must always return {self.n or 'some'} finite numbers; "
                "it returned a NaN, an infinity or something else"
            )
        return out


class Scaled(Features):
    """Features of coordinates that a `Scaler` has brought to a common scale."""

    def __init__(self, scaler: Scaler) -> None:
        self.scaler = scaler
        self._adapts = bool(scaler.running.any())

    def watch(self, x: Floats) -> None:
        if self._adapts:
            self.scaler.watch(x)

    def fit(self, points: Floats) -> None:
        self.scaler.fit(points)


class Sampling(Scaled):
    """Fits itself to the first `needed` points of a stream, and then stays as it is."""

    growing = ("sample",)

    def __init__(self, scaler: Scaler, needed: int) -> None:
        super().__init__(scaler)
        self.sample, self.sampled = np.zeros((needed, len(scaler.centre))), 0

    @property
    def placed(self) -> bool:
        return not len(self.sample)

    def watch(self, x: Floats) -> None:
        if not self.placed:
            self.sample[self.sampled] = x
            self.sampled += 1
            if self.sampled == len(self.sample):
                self.fit(self.sample)

    def fit(self, points: Floats) -> None:
        super().fit(points)
        self.sample = self.sample[:0].copy()


class Polynomial(Scaled):
    """Every product of up to `degree` coordinates. Degree 1 is a constant and the coordinates."""

    def __init__(self, scaler: Scaler, degree: int) -> None:
        super().__init__(scaler)
        size = len(scaler.centre)
        self.n = check_count(math.comb(size + degree, degree), f"polynomial:{degree}")
        terms = [
            term
            for power in range(degree + 1)
            for term in itertools.combinations_with_replacement(range(size), power)
        ]
        place = {term: i for i, term in enumerate(terms)}
        # Each term is an earlier one times one coordinate.
        self.factors = np.array([(place[term[:-1]], place[term[-1:]]) for term in terms])

    @rule
    def fill(self, x: Floats, out: Floats) -> None:
        out[0] = 1.0
        for i in range(len(x)):
            out[1 + i] = self.scaler.standard(x, i)
        for i in range(1 + len(x), len(out)):
            out[i] = out[self.factors[i, 0]] * out[self.factors[i, 1]]


class Fourier(Scaled):
    """cos(π c·x) for each c in {0, …, order}ᵈ, with x from 0 to 1. Konidaris et al. 2011."""

    def __init__(self, scaler: Scaler, order: int) -> None:
        super().__init__(scaler)
        self.n = check_count((order + 1) ** len(scaler.centre), f"fourier:{order}")
        self.order = order
        self.scratch_sines = np.zeros(self.n)

    @rule
    def fill(self, x: Floats, out: Floats) -> None:
        """Adds one angle at a time, which takes d cosines in place of one a feature."""
        sines, done = self.scratch_sines, 1
        out[0], sines[0] = 1.0, 0.0
        for i in range(len(x) - 1, -1, -1):
            angle = math.pi * self.scaler.unit(x, i)
            cos, sin = math.cos(angle), math.sin(angle)
            for j in range(done * self.order):
                out[done + j] = out[j] * cos - sines[j] * sin
                sines[done + j] = sines[j] * cos + out[j] * sin
            done *= self.order + 1


class Tiles(Scaled):
    """Tile coding: `tilings` shifted grids, `tiles` wide. Past `MOST` tiles, they are hashed."""

    MOST = 8192

    def __init__(self, scaler: Scaler, tilings: int, tiles: int) -> None:
        super().__init__(scaler)
        self.tilings, self.tiles = tilings, tiles
        needed = tilings * (tiles + 1) ** len(scaler.centre)
        self.n = min(needed, self.MOST)
        self.radix = tiles + 1 if needed <= self.MOST else 950_706_376

    @rule
    def fill(self, x: Floats, out: Floats) -> None:
        for tiling in range(self.tilings):
            index = tiling
            for i in range(len(x)):
                # Shifts of 1, 3, 5, … keep the tilings from lining up along the diagonal.
                shift = tiling * (2 * i + 1) % self.tilings / self.tilings
                tile = int(self.scaler.unit(x, i) * self.tiles + shift)
                index = (index * self.radix + tile) % (2**31 - 1)
            out[index % self.n] += 1.0
