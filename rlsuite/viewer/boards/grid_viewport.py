"""Which part of a map is in view, and which cell each pixel belongs to."""

import math
from functools import cached_property

import numpy as np
import pygame

from rlsuite.arrays import Ints
from rlsuite.viewer.boards.grid_map import GridMap
from rlsuite.viewer.drawing import scales
from rlsuite.viewer.scene import Point

_LARGEST_CELL = 320
_WHOLE_PIXELS_FROM = 6  # a cell this large can be split among its actions
_LINES_FROM, _DIAGONALS_FROM = 12, 28


class Camera:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._cells = pygame.Vector2(shape[1], shape[0])
        self._area = pygame.Rect(0, 0, 1, 1)
        self.follows = False
        self.reset()

    def reset(self) -> None:
        self.zoom, self.centre = 1.0, self._cells / 2

    @property
    def _fitted(self) -> float:
        return min(self._area.w / self._cells.x, self._area.h / self._cells.y, _LARGEST_CELL)

    @property
    def size(self) -> float:
        """Of a cell, in pixels."""
        size = min(self._fitted * self.zoom, _LARGEST_CELL)
        return float(int(size)) if size >= _WHOLE_PIXELS_FROM else size

    def frame(self, area: pygame.Rect) -> tuple[float, Point]:
        """The size of a cell, and the pixel at the map's top left corner."""
        self._area = area
        for axis in (0, 1):
            half = min(area.size[axis] / self.size, self._cells[axis]) / 2
            self.centre[axis] = min(max(self.centre[axis], half), self._cells[axis] - half)
        corner = area.center - self.centre * self.size
        return self.size, (round(corner.x), round(corner.y))

    def magnify(self, factor: float, point: Point | None = None) -> None:
        """What is under `point` stays there."""
        offset = pygame.Vector2(point or self._area.center) - self._area.center
        held = self.centre + offset / self.size
        self.zoom = min(max(self.zoom * factor, 1.0), _LARGEST_CELL / self._fitted)
        self.centre = held - offset / self.size

    def pan(self, pixels: Point) -> None:
        self.centre -= pygame.Vector2(pixels) / self.size
        self.follows = False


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
        (rows, self._row_of), (columns, self._column_of) = (
            np.unique((pixels / size).astype(int) // stride * stride, return_inverse=True)
            for pixels in (self._y, self._x)
        )
        self._rows, self._columns = rows, columns
        self.kinds = grid_map.kind_at[np.ix_(rows, columns)].ravel()
        self.background = np.array([kind.background for kind in grid_map.kinds], np.uint8)[
            self.kinds
        ]
        self.open = np.flatnonzero(self.background != scales.WALL)
        self.states = grid_map.state_at[np.ix_(rows, columns)].ravel()[self.open].astype(np.intp)
        self.ignores_action = np.array([kind.ignores_action for kind in grid_map.kinds])[
            self.kinds[self.open]
        ]
        self.idle = np.flatnonzero(
            np.array([k.is_idle for k in grid_map.kinds])[self.kinds[self.open]]
        )
        self.can_split = size >= _WHOLE_PIXELS_FROM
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

    def cell_under(self, point: Point) -> Point | None:
        if not self.box.collidepoint(point):
            return None
        (x, y), (left, top) = point, self.corner
        return int((y - top) / self.size), int((x - left) / self.size)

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
        if size >= _LINES_FROM:
            tile[0] = tile[:, 0] = parts + 1
        return tile
