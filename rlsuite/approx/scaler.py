"""Brings coordinates to a common scale."""

import math

import numpy as np

from rlsuite.approx.graph import Graph
from rlsuite.arrays import Bools, Floats
from rlsuite.jit import Struct, compiled, rule

# Environments often write "no limit" as the largest float.
_NO_LIMIT = 1e9
MAX_DEVIATIONS = 10.0


def bounded(low: Floats, high: Floats) -> Bools:
    return (low > -_NO_LIMIT) & (high < _NO_LIMIT)


class Scaler(Struct):
    """z = (x − centre) / spread, so that each coordinate has mean 0 and variance 1.

    A bounded coordinate is taken to be uniform between its bounds. The others use the running
    mean and deviation of the points watched. `reach` is how far z usually goes.
    """

    def __init__(self, low: Floats, high: Floats) -> None:
        self.running = ~bounded(low, high)
        low, high = np.where(self.running, 0.0, low), np.where(self.running, 0.0, high)
        self.centre = (low + high) / 2
        self.spread = np.where(high > low, (high - low) / math.sqrt(12), 1.0)
        self.reach = np.where(self.running, 3.0, math.sqrt(3))
        self.squares = np.zeros(len(low))
        self.count = 0

    @compiled
    def watch(self, x: Floats) -> None:
        """Welford's method."""
        self.count += 1
        for i in range(len(x)):
            if self.running[i]:
                surprise = x[i] - self.centre[i]
                self.centre[i] += surprise / self.count
                self.squares[i] += surprise * (x[i] - self.centre[i])
                if self.squares[i] > 0:
                    self.spread[i] = math.sqrt(self.squares[i] / self.count)

    def fit(self, points: Floats) -> None:
        """Forget what was watched, and take the mean and deviation of `points`."""
        variance = points.var(axis=0)
        self.count, self.squares = len(points), variance * len(points)
        self.centre = np.where(self.running, points.mean(axis=0), self.centre)
        self.spread = np.where(self.running & (variance > 0), np.sqrt(variance), self.spread)

    @rule
    def standard(self, x: Floats, i: int) -> float:
        z = (x[i] - self.centre[i]) / self.spread[i]
        return min(max(z, -MAX_DEVIATIONS), MAX_DEVIATIONS)

    @rule
    def unit(self, x: Floats, i: int) -> float:
        """From 0 to 1."""
        return min(max(0.5 + 0.5 * self.standard(x, i) / self.reach[i], 0.0), 1.0)

    def transform(self, points: Floats) -> Floats:
        return np.clip((points - self.centre) / self.spread, -MAX_DEVIATIONS, MAX_DEVIATIONS)

    def original(self, z: Floats) -> Floats:
        return self.centre + self.spread * z

    def export_standard(self, g: Graph, x: str) -> str:
        z = g("centred", "Sub", x, g.constant("centre", self.centre))
        z = g("scaled", "Div", z, g.constant("spread", self.spread))
        return g.clip("scaled", z, -MAX_DEVIATIONS, MAX_DEVIATIONS)

    def export_unit(self, g: Graph, x: str) -> str:
        half = g("unit", "Mul", self.export_standard(g, x), 0.5)
        z = g("unit", "Div", half, g.constant("reach", self.reach))
        return g.clip("unit", g("unit", "Add", z, 0.5), 0.0, 1.0)
