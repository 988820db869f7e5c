"""The cells in view, and which of them each pixel belongs to."""

import math
from functools import cached_property

import numpy as np
import pygame

from rlsuite.arrays import Ints
from rlsuite.viewer.boards.grid_map import GridMap
from rlsuite.viewer.drawing import scales
from rlsuite.viewer.drawing.camera import WHOLE_PIXELS_FROM
from rlsuite.viewer.drawing.shapes import Point

LINES_FROM, _DIAGONALS_FROM = 12, 28


class Viewport:
    """The cells in view. Where there are more cells than pixels, an even sample of them."""

    def __init__(self, grid_map: GridMap, area: pygame.Rect, size: float, corner: Point) -> None:
        self.grid_map, self.size, self.corner = grid_map, size, corner
        n_rows, n_columns = grid_map.state_at.shape
        extent = max(1, int(n_columns * size)), max(1, int(n_rows * size))
        self.box = pygame.Rect(corner, extent).clip(area)
        # An odd stride, since a maze has its walls on every other row.
        stride = 1 if size >= 1 else math.ceil(1 / size) | 1
        self._y = np.arange(self.box.top, self.box.bottom) - corner[1]
        self._x = np.arange(self.box.left, self.box.right) - corner[0]
        (self._rows, self._row_of), (self._columns, self._column_of) = (
            np.unique((pixels / size).astype(int) // stride * stride, return_inverse=True)
            for pixels in (self._y, self._x)
        )
        in_view = np.ix_(self._rows, self._columns)
        kinds = grid_map.kind_at[in_view].ravel()
        backgrounds = np.array([kind.background for kind in grid_map.kinds], np.uint8)
        self.n_cells, self.open = len(kinds), np.flatnonzero(backgrounds[kinds] != scales.WALL)
        # These have an entry for each open cell.
        self.states = grid_map.state_at[in_view].ravel()[self.open].astype(np.intp)
        self.kinds = kinds[self.open]
        self.background = backgrounds[self.kinds][:, None]
        self.ignores_action = np.array([kind.ignores_action for kind in grid_map.kinds])[self.kinds]
        self.idle = np.flatnonzero(np.array([kind.is_idle for kind in grid_map.kinds])[self.kinds])
        self.can_split = size >= WHOLE_PIXELS_FROM
        self._indices: dict[int, Ints] = {}

    @cached_property
    def corners(self) -> Ints:
        """(n, 2): the top left pixel of each open cell."""
        row, column = np.divmod(self.open, len(self._columns))
        cells = np.column_stack([self._columns[column], self._rows[row]])
        return (cells * self.size).astype(int) + self.corner

    def box_of(self, row: float, column: float) -> pygame.FRect:
        x, y = self.corner
        return pygame.FRect(x + column * self.size, y + row * self.size, self.size, self.size)

    def index(self, parts: int) -> Ints:
        """For each pixel, its place in a table with a row a cell: its parts, seams and edge."""
        if parts not in self._indices:
            cell = self._row_of[:, None] * len(self._columns) + self._column_of
            cell *= parts + 2
            if self.can_split:
                size = int(self.size)
                cell += self._tile(parts, size)[self._y % size][:, self._x % size]
            self._indices[parts] = cell
        return self._indices[parts]

    def _tile(self, parts: int, size: int) -> np.ndarray:
        """A pixel belongs to the move that it lies toward. Other actions take a stripe each."""
        y, x = np.mgrid[:size, :size] - (size - 1) / 2
        tile = np.broadcast_to(np.arange(size) * parts // size, (size, size)).copy()
        if parts > 1 and self.grid_map.directions:
            ways = [pygame.Vector2(self.grid_map.direction(a)).normalize() for a in range(parts)]
            tile = np.argmax([x * way.x + y * way.y for way in ways], axis=0)
            if size >= _DIAGONALS_FROM:
                tile[:, 1:][tile[:, 1:] != tile[:, :-1]] = parts
        if size >= LINES_FROM:
            tile[0] = tile[:, 0] = parts + 1
        return tile
