"""Radial basis features, placed by clustering the points seen."""

import math

import numpy as np

from rlsuite.approx.clustering import METHODS, hiding_points
from rlsuite.approx.features import Sampling
from rlsuite.approx.graph import Graph
from rlsuite.approx.scaler import Scaler
from rlsuite.arrays import Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.jit import compiled, rule

MAX_CENTRES = 2000
_POINTS_PER_CENTRE = 20
_MIN_POINTS = 1000
# Bumps only as wide as their clusters would barely overlap, and so barely generalise.
WIDENING = 4.0
FAINTEST = -30  # the exponent below which a bump counts as 0


class RadialBasis(Sampling):
    """Gaussian bumps that sum to 1. On a stream they are all equal until `placed`."""

    _hides_points = False  # whether no centre may be one point's own place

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
