"""Lets a tabular agent run on continuous observations, by sorting them into cells."""

import math
import re
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.approx.clustering import METHODS
from rlsuite.approx.features import Sampling
from rlsuite.approx.graph import Graph
from rlsuite.approx.radial import RadialBasis
from rlsuite.approx.scaler import Scaler
from rlsuite.arrays import Floats, check_table_size
from rlsuite.errors import RlsuiteError
from rlsuite.jit import compiled
from rlsuite.spaces.coordinates import Coordinates

_SIZE = r"[1-9]\d{0,8}"
_SPELLING = re.compile(rf"grid:{_SIZE}(x{_SIZE})*|({'|'.join(METHODS)}):{_SIZE}")
_GRID_SAMPLE = 1000


class _Grid(Sampling):
    """Equal cells between a coordinate's bounds or, lacking those, across ±3 deviations."""

    def __init__(self, scaler: Scaler, sides: list[int]) -> None:
        super().__init__(scaler, _GRID_SAMPLE if scaler.running.any() else 0, math.prod(sides), 1)
        self.sides = np.array(sides)

    @compiled
    def cell_of(self, x: Floats) -> int:
        index = 0
        for i in range(len(x)):
            side = self.sides[i]
            index = index * side + min(int(self.scaler.unit(x, i) * side), side - 1)
        return index

    def middle(self, cell: int) -> Floats:
        unit = (np.array(np.unravel_index(cell, self.sides.tolist())) + 0.5) / self.sides
        return self.scaler.original((2 * unit - 1) * self.scaler.reach)

    def export_cell(self, g: Graph, x: str) -> str:
        place = g("place", "Mul", self.scaler.export_unit(g, x), 1.0 * self.sides)
        return g.odometer(g("place", "Min", g("place", "Whole", place), self.sides - 1), self.sides)


class Discretizer:
    """Stands in for a `Numbering`. Until `cells.placed`, it needs to be shown observations."""

    def __init__(self, given: Any, space: spaces.Space, rng: np.random.Generator) -> None:
        if not _SPELLING.fullmatch(text := "".join(str(given).lower().split())):
            raise RlsuiteError(
                f"discretize is {given!r:.60}; write it like grid:10, grid:3x3x6x6, kmeans:200, "
                "soft-kmeans:200 or gmm:50"
            )
        if isinstance(space, spaces.Discrete):
            raise RlsuiteError(f"the observations, {space}, are already states; drop discretize")
        self._seen = seen = Coordinates(space)
        method, size = text.split(":")
        self.cells: _Grid | RadialBasis
        if method == "grid":
            sides = [*map(int, size.split("x"))]
            if len(sides) not in (1, seen.size):
                raise RlsuiteError(
                    f"discretize is {text}, but an observation has {seen.size} numbers; "
                    "give one size for all, or one each"
                )
            sides *= seen.size // len(sides)
            check_table_size(math.prod(sides), 1)
            self.cells = _Grid(seen.scaler(trust_bounds=True), sides)
        else:
            self.cells = RadialBasis(seen.scaler(trust_bounds=True), int(size), method, rng)
        self.n = self.cells.n

    def watch(self, obs: Any) -> None:
        self.cells.watch(self._seen.of(obs))
        if self.cells.is_full():
            self.cells.place()

    def index(self, obs: Any) -> int:
        return self.cells.cell_of(self._seen.latest(obs))

    def element(self, index: int) -> Any:
        return self._seen.element(self.cells.middle(index))
