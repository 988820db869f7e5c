"""Feature maps φ(x). Sutton & Barto §9.5."""

import itertools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.approx.clustering import METHODS, hiding_points
from rlsuite.approx.graph import ExportError, Graph
from rlsuite.approx.scaler import Scaler
from rlsuite.approx.vectors import Vectors, copy
from rlsuite.arrays import Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, rule

MAX_FEATURES = 100_000
MAX_TILES = 8192
MAX_CENTRES = 2000
_POINTS_PER_CENTRE = 20
_MIN_POINTS = 1000
# Bumps only as wide as their clusters would barely overlap, and so barely generalise.
WIDENING = 4.0
FAINTEST = -30  # the exponent below which a bump counts as 0


class Lattice(Struct):
    """It counts like an odometer: the last coordinate runs fastest."""

    _is_saved = False

    def __init__(self, low: Floats, high: Floats) -> None:
        self.low, self.sizes = low, high - low + 1

    @rule
    def index(self, x: Floats) -> int:
        index = 0.0
        for i in range(len(x)):
            index = index * self.sizes[i] + x[i] - self.low[i]
        return int(index)

    def indices(self, points: Floats) -> Ints:
        strides = np.append(np.cumprod(self.sizes[:0:-1])[::-1], 1.0)
        return ((points - self.low) @ strides).astype(np.int64)


def check_count(n: int, what: str) -> int:
    if n > MAX_FEATURES:
        raise RlsuiteError(
            f"{what} would make over {MAX_FEATURES:,} features, which is the limit; "
            "choose smaller or other features"
        )
    return n


class Features(Struct):
    """A subclass writes `fill`. Of its `n` features, at most `width` are nonzero at any point."""

    _unsaved = ("width", "adapts", "shifts", "table")

    def __init__(self, n: int, width: int | None = None) -> None:
        self.n, self.width, self._is_dense = n, width or n, width is None
        self.scratch_vector = self.vectors(1)

    def vectors(self, rows: int) -> Vectors:
        """Room for the features of so many points."""
        return Vectors(rows, self.width, self._is_dense)

    @rule
    def fill(self, x: Floats, indices: Ints, out: Floats) -> None:
        """Write φ(x) into `out`, and if it is sparse, which features those are into `indices`."""
        raise NotImplementedError

    @compiled
    def encode(self, x: Floats, phi: Vectors, row: int) -> None:
        self.fill(x, phi.indices[row], phi.values[row])

    @compiled
    def encode_rows(self, points: Floats, rows: Ints, phi: Vectors) -> None:
        for k in range(len(rows)):
            self.encode(points[rows[k]], phi, k)

    @compiled
    def _fill_rows(self, points: Floats, out: Floats) -> None:
        phi = self.scratch_vector
        for row in range(len(points)):
            if phi.is_dense(self.n):
                self.fill(points[row], phi.indices[0], out[row])
            else:
                self.encode(points[row], phi, 0)
                phi.add_to(out[row], 1.0, 0)

    def transform(self, points: Floats) -> Floats:
        """(points, n), with the zeros written out."""
        points = np.ascontiguousarray(points, np.float64)
        n_points, _ = points.shape
        out = np.zeros((n_points, self.n))
        self._fill_rows(points, out)
        return out

    @rule
    def watch(self, x: Floats) -> None:
        """Adapt to one more point of a stream."""

    @rule
    def is_full(self) -> bool:
        """Whether it has watched enough, and waits for `place`."""
        return False

    def place(self) -> None:
        raise NotImplementedError

    def fit(self, points: Floats) -> None:
        """Adapt afresh to a whole batch."""

    def export(self, g: Graph, x: str) -> str:
        """Add φ(x) to a graph."""
        raise ExportError("its features are a function, or too large a table")

    def export_product(self, g: Graph, x: str, weights: np.ndarray) -> str:
        """φ(x) · weights, for (features, outputs) weights."""
        return g("outputs", "MatMul", self.export(g, x), g.constant("weights", weights))


class OneHot(Features):
    """One feature for each point of a box of whole numbers."""

    def __init__(self, low: Floats, high: Floats) -> None:
        super().__init__(check_count(math.prod(int(n) for n in high - low + 1), "one-hot"), 1)
        self.lattice = Lattice(low, high)

    @rule
    def fill(self, x: Floats, indices: Ints, out: Floats) -> None:
        indices[0], out[0] = self.lattice.index(x), 1.0


class Listed(Features):
    """A row of `table` for each point of a box of whole numbers."""

    def __init__(self, low: Floats, high: Floats, table: Floats) -> None:
        super().__init__(check_count(table.shape[1], "the features table"))
        self.lattice, self.table = Lattice(low, high), np.ascontiguousarray(table)

    @rule
    def fill(self, x: Floats, indices: Ints, out: Floats) -> None:
        copy(self.table[self.lattice.index(x)], out)


class FromFunction(Features):
    """Features that a Python function computes."""

    def __init__(self, function: Callable[[Floats], ArrayLike], example: Floats) -> None:
        self._function = function
        super().__init__(check_count(np.size(function(example)), "the features function"))

    def fill(self, x: Floats, indices: Ints, out: Floats) -> None:
        out[:] = self.transform(x[None])

    def encode_rows(self, points: Floats, rows: Ints, phi: Vectors) -> None:
        phi.values[: len(rows)] = self.transform(points[rows])

    def transform(self, points: Floats) -> Floats:
        given = [self._function(x) for x in points]
        try:
            phi = np.array(given, np.float64).reshape(len(points), self.n)
        except (TypeError, ValueError):
            phi = np.array(np.nan)
        if not (self.n and np.isfinite(phi).all()):
            raise RlsuiteError(
                f"the features function must always return {self.n or 'some'} finite numbers; "
                "it returned a NaN, an infinity or something else"
            )
        return phi


class Scaled(Features):
    """Features of coordinates that a `Scaler` has brought to a common scale."""

    def __init__(self, scaler: Scaler, n: int, width: int | None = None) -> None:
        super().__init__(n, width)
        self.scaler, self.adapts = scaler, bool(scaler.running.any())

    @rule
    def watch(self, x: Floats) -> None:
        if self.adapts:
            self.scaler.watch(x)

    def fit(self, points: Floats) -> None:
        self.scaler.fit(points)


class Sampling(Scaled):
    """Is fitted to the first `needed` points of a stream, and then stays as it is."""

    growing = ("sample",)
    _hides_points = False  # whether no feature may be centred on one point's own place

    def __init__(self, scaler: Scaler, needed: int, n: int, width: int | None = None) -> None:
        super().__init__(scaler, n, width)
        self.sample, self.sampled = np.zeros((needed, len(scaler.centre))), 0

    @rule
    def watch(self, x: Floats) -> None:
        if self.sampled < len(self.sample):
            copy(x, self.sample[self.sampled])
            self.sampled += 1

    @rule
    def is_full(self) -> bool:
        return 0 < len(self.sample) == self.sampled

    def place(self) -> None:
        self.fit(self.sample)

    def fit_to_log(self, points: Floats | None) -> None:
        """From now on it gives away no single point. None leaves the fitting for later."""
        self._hides_points = True
        if points is not None:
            self.fit(points)

    def fit(self, points: Floats) -> None:
        super().fit(points)
        self.sample = self.sample[:0].copy()


class Polynomial(Scaled):
    """Every product of up to `degree` coordinates. Degree 1 is a constant and the coordinates."""

    def __init__(self, scaler: Scaler, degree: int) -> None:
        size = len(scaler.centre)
        n = check_count(math.comb(size + degree, degree), f"polynomial:{degree}")
        super().__init__(scaler, n)
        terms = [
            term
            for power in range(degree + 1)
            for term in itertools.combinations_with_replacement(range(size), power)
        ]
        self._terms, place = terms, {term: i for i, term in enumerate(terms)}
        # Each term is an earlier one times one coordinate.
        self.factors = np.array([(place[term[:-1]], place[term[-1:]]) for term in terms])

    @rule
    def fill(self, x: Floats, indices: Ints, out: Floats) -> None:
        out[0] = 1.0
        for i in range(len(x)):
            out[1 + i] = self.scaler.standard(x, i)
        for i in range(1 + len(x), len(out)):
            out[i] = out[self.factors[i, 0]] * out[self.factors[i, 1]]

    def export(self, g: Graph, x: str) -> str:
        size, z = len(self.scaler.centre), self.scaler.export_standard(g, x)
        padded = g("padded", "MatMul", z, np.eye(size, size + 1, 1))
        first = g("terms", "Add", padded, np.eye(1, size + 1)[0])
        factors = 1 + np.array([*itertools.zip_longest(*self._terms, fillvalue=-1)])
        phi, *others = (g("factor", "Columns", first, each) for each in factors)
        for factor in others:
            phi = g("terms", "Mul", phi, factor)
        return phi


class Fourier(Scaled):
    """cos(π c·x) for each c in {0, …, order}ᵈ, with x from 0 to 1. Konidaris et al. 2011."""

    def __init__(self, scaler: Scaler, order: int) -> None:
        super().__init__(scaler, check_count((order + 1) ** len(scaler.centre), f"fourier:{order}"))
        self.order = order
        self.scratch_sines = np.zeros(self.n)

    @rule
    def fill(self, x: Floats, indices: Ints, out: Floats) -> None:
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

    def export(self, g: Graph, x: str) -> str:
        orders = np.indices((self.order + 1,) * len(self.scaler.centre)).reshape(-1, self.n)
        frequencies = g.constant("frequencies", math.pi * orders)
        return g("waves", "Cos", g("angles", "MatMul", self.scaler.export_unit(g, x), frequencies))


class Tiles(Scaled):
    """Tile coding: `tilings` shifted grids, `tiles` wide. Past `MAX_TILES`, they are hashed."""

    def __init__(self, scaler: Scaler, tilings: int, tiles: int) -> None:
        size = len(scaler.centre)
        needed = tilings * (tiles + 1) ** size
        super().__init__(scaler, min(needed, MAX_TILES), tilings)
        self.tiles, self.radix = tiles, tiles + 1 if needed <= MAX_TILES else 950_706_376
        # Shifts of 1, 3, 5, … keep the tilings from lining up along the diagonal.
        self.shifts = np.outer(2 * np.arange(size) + 1, np.arange(tilings)) % tilings / tilings
        self.scratch_place = np.zeros(size)

    @rule
    def fill(self, x: Floats, indices: Ints, out: Floats) -> None:
        place = self.scratch_place
        for i in range(len(x)):
            place[i] = self.scaler.unit(x, i) * self.tiles
        for tiling in range(len(out)):
            index = tiling
            for i in range(len(x)):
                index = (index * self.radix + int(place[i] + self.shifts[i, tiling])) % (2**31 - 1)
            indices[tiling], out[tiling] = index % MAX_TILES, 1.0

    def export_product(self, g: Graph, x: str, weights: np.ndarray) -> str:
        place = g("place", "Mul", self.scaler.export_unit(g, x), float(self.tiles))
        index = g.constant("tilings", np.arange(self.width))
        for i, shifts in enumerate(self.shifts):
            shifted = g("shifted", "Add", g("coordinate", "Columns", place, [i]), shifts)
            digit = g("tile", "Whole", shifted)
            index = g("tile", "Add", g("tile", "Mul", index, self.radix), digit)
            index = g("tile", "Mod", index, 2**31 - 1)
        tiles = g("tile", "Mod", index, MAX_TILES)
        return g("outputs", "Total", g("active", "Gather", g.constant("weights", weights), tiles))


class RadialBasis(Sampling):
    """Gaussian bumps that sum to 1. On a stream they are all equal until they are placed."""

    def __init__(self, scaler: Scaler, k: int, method: str, rng: np.random.Generator) -> None:
        if k > MAX_CENTRES:
            raise RlsuiteError(f"{k:,} clusters is over the limit of {MAX_CENTRES:,}; use fewer")
        self._needed = max(_MIN_POINTS, _POINTS_PER_CENTRE * k)
        super().__init__(scaler, self._needed, k)
        self.rng, self._method = rng, method
        size = len(scaler.centre)
        self.centres, self.precisions = np.zeros((k, size)), np.zeros((k, size))
        self.log_heights = np.zeros(k)
        self.scratch_point, self.scratch_logs = np.zeros(size), np.zeros(k)

    def fit(self, points: Floats) -> None:
        super().fit(points)
        if len(points) > self._needed:
            points = self.rng.choice(points, self._needed, replace=False)
        points = self.scaler.transform(points)
        mixture = METHODS[self._method](points, self.n, self.rng)
        self.centres, self.precisions = mixture.centres, 1 / mixture.variances
        if self._hides_points:
            self.centres = hiding_points(self.centres, points)
        self.log_heights = np.log(mixture.weights) - 0.5 * np.log(mixture.variances).sum(axis=1)

    def middle(self, cell: int) -> Floats:
        return self.scaler.original(self.centres[cell])

    @compiled
    def cell_of(self, x: Floats) -> int:
        """The cluster that `x` belongs to. Leaves each one's log density in `scratch_logs`."""
        z, logs, best = self.scratch_point, self.scratch_logs, 0
        for i in range(len(z)):
            z[i] = self.scaler.standard(x, i)
        for k in range(len(logs)):
            distance = 0.0
            for i in range(len(z)):
                distance += self.precisions[k, i] * (z[i] - self.centres[k, i]) ** 2
            logs[k] = self.log_heights[k] - 0.5 * distance
            best = k if logs[k] > logs[best] else best
        return best

    @rule
    def fill(self, x: Floats, indices: Ints, out: Floats) -> None:
        top, total = self.scratch_logs[self.cell_of(x)], 0.0
        for k in range(len(out)):
            exponent = (self.scratch_logs[k] - top) / WIDENING
            out[k] = math.exp(exponent) if exponent > FAINTEST else 0.0
            total += out[k]
        for k in range(len(out)):
            out[k] /= total

    def export(self, g: Graph, x: str) -> str:
        logs = self._export_log_densities(g, x)
        power = g("power", "Div", g("power", "Sub", logs, g("top", "ReduceMax", logs)), WIDENING)
        is_near = g("is_near", "Greater", power, float(FAINTEST))
        bumps = g("bumps", "Where", is_near, g("bumps", "Exp", power), 0.0)
        return g("bumps", "Div", bumps, g("total", "ReduceSum", bumps))

    def export_cell(self, g: Graph, x: str) -> str:
        return g("cell", "ArgMax", self._export_log_densities(g, x))

    def _export_log_densities(self, g: Graph, x: str) -> str:
        z, precision = self.scaler.export_standard(g, x), self.precisions
        heights = self.log_heights - 0.5 * (precision * self.centres**2).sum(axis=1)
        pull = g("pull", "MatMul", z, g.constant("centres", (precision * self.centres).T))
        cost = g("cost", "MatMul", g("squares", "Mul", z, z), g.constant("widths", precision.T / 2))
        return g("density", "Add", g("density", "Sub", pull, cost), g.constant("heights", heights))
