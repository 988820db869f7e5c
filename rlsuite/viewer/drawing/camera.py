"""How far a map is zoomed in, and on what."""

import pygame

from rlsuite.viewer.drawing.shapes import Point

_LARGEST_CELL = 320
WHOLE_PIXELS_FROM = 6  # a cell this large can be split among its actions


class Camera:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.cells = pygame.Vector2(shape[1], shape[0])
        self._area = pygame.Rect(0, 0, 1, 1)
        self.follows = False
        self.reset()

    def reset(self) -> None:
        self.zoom, self.centre = 1.0, self.cells / 2

    @property
    def _fitted(self) -> float:
        return min(self._area.w / self.cells.x, self._area.h / self.cells.y, _LARGEST_CELL)

    @property
    def size(self) -> float:
        """Of a cell, in pixels."""
        size = min(self._fitted * self.zoom, _LARGEST_CELL)
        return float(int(size)) if size >= WHOLE_PIXELS_FROM else size

    def frame(self, area: pygame.Rect) -> tuple[float, Point]:
        """The size of a cell, and the pixel at the map's top left corner."""
        self._area = area
        for axis in (0, 1):
            half = min(area.size[axis] / self.size, self.cells[axis]) / 2
            self.centre[axis] = min(max(self.centre[axis], half), self.cells[axis] - half)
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
