"""The cells of a grid that are in view, and the arrows, numbers and names that fit inside them."""

import functools
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pygame

from rlsuite.arrays import Ints
from rlsuite.palette import TEXT, WHITE, Colour
from rlsuite.plotting.learned import ShownTables
from rlsuite.viewer import scales
from rlsuite.viewer.drawing import SMALLEST, Place, Point, number, width_of, write
from rlsuite.viewer.grid_map import CellKind, GridMap
from rlsuite.viewer.scales import Layer
from rlsuite.viewer.scene import WHOLE_PIXELS_FROM

# The smallest cells, in pixels, that hold each thing.
LINES_FROM, _DIAGONALS_FROM, _ARROWS_FROM, _ACTIONS_FROM = 12, 28, 9, 12
_WORDS_FROM, _NUMBERS_FROM, _Q_NUMBERS_FROM = 20, 34, 64
_ARROW = [(1, 0), (0, 0.8), (0, 0.27), (-1, 0.27), (-1, -0.27), (0, -0.27), (0, -0.8)]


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


@functools.lru_cache(maxsize=128)
def _arrow(way: tuple[int, int], length: int, colour: Colour) -> pygame.Surface:
    """Drawn large and then shrunk, which smooths it."""
    half = 2 * (length + 2)
    large = pygame.Surface((2 * half, 2 * half), pygame.SRCALPHA)
    large.fill((*colour, 0))
    turn = math.degrees(math.atan2(way[1], way[0]))
    points = [pygame.Vector2(at).rotate(turn) * 2 * length + pygame.Vector2(half) for at in _ARROW]
    pygame.draw.polygon(large, colour, points)
    return pygame.transform.smoothscale(large, (length + 2, length + 2))


class CellDetails:
    def __init__(
        self,
        surface: pygame.Surface,
        viewport: Viewport,
        layer: Layer,
        codes: np.ndarray,
        zoom: float,
        is_bare: bool,
    ) -> None:
        """A bare map has no numbers or arrows to make room for, so its words are larger."""
        self._surface, self._viewport, self._layer, self._codes = surface, viewport, layer, codes
        self._text_colours, self._zoom = scales.text_colours(layer.scale.ramp), zoom
        size, is_map = viewport.size, bool(viewport.grid_map.directions)
        self._is_split = codes.shape[1] > 1
        self.has_arrows = is_map and size >= _ARROWS_FROM
        self.has_words = size >= _WORDS_FROM
        self._has_numbers = size >= _NUMBERS_FROM and not is_bare
        self._enlarged = 1.45 if is_bare else 1.0
        if self._is_split:
            self._has_numbers = is_map and codes.shape[1] == 4 and size >= _Q_NUMBERS_FROM
        share = 0.6 if not self._has_numbers else 0.17 if self._is_split else 0.3
        self._arrow_length = round(size * (min(share, 0.45) if self._is_split else share))
        self.agent_radius = size * (share * 0.56 if self._has_numbers else 0.21 if is_bare else 0.3)
        # In a small cell the arrow moves up to make room for the number.
        self.lift = round(size * 0.06) * (self._has_numbers and not self._is_split and size < 56)

    def shows(self, code: int) -> bool:
        return bool((self._codes == code).any())

    def draw_arrows(self, tables: ShownTables) -> bool:
        """Returns whether there was room."""
        viewport, length = self._viewport, self._arrow_length
        if not self.has_arrows:
            return False
        actions = tables.actions_at(viewport.states)
        cells = np.flatnonzero((actions >= 0) & ~viewport.ignores_action)
        actions = actions[cells]
        under = self._codes[cells, actions if self._is_split else 0]
        is_dark = np.array([colour == WHITE for colour in self._text_colours])[under]
        sprites = [
            _arrow(viewport.grid_map.direction(a), length, colour)
            for a in range(len(viewport.grid_map.directions))
            for colour in (TEXT, WHITE)
        ]
        inset = (int(viewport.size) - length - 1) // 2
        # A list for each cell, on every frame, would set off long garbage collections.
        corners = viewport.corners[cells] + (inset, inset - self.lift)
        places = zip(*corners.T.tolist(), strict=True)
        chosen = map(sprites.__getitem__, (2 * actions + is_dark).tolist())
        self._surface.fblits(zip(chosen, places, strict=True))
        return True

    def draw_actions(self, tables: ShownTables, name_of: Callable[[int], str]) -> bool:
        """Where actions are not moves: a number, or a name's first letters. Returns if any was."""
        viewport, size = self._viewport, self._viewport.size
        if viewport.grid_map.directions or size < _ACTIONS_FROM or self._is_split:
            return False
        actions = tables.actions_at(viewport.states)
        texts = {}
        for a in np.unique(actions[actions >= 0]).tolist():
            name = name_of(a).removeprefix("action ")
            is_number = name.lstrip("-").isdigit()
            texts[a] = name.replace("-", "−") if is_number else name[: 1 + int(size) // 20]
        for i in np.flatnonzero(actions >= 0).tolist():
            x, y = viewport.corners[i].tolist()
            at = x + size / 2, y + size / 2 - self.lift
            colour = self._text_colours[self._codes[i, 0]]
            self._fit(texts[actions[i]], min(size * 0.6, 14), colour, size, center=at)
        return bool(texts)

    def draw_words(self) -> None:
        viewport = self._viewport
        if not self.has_words:
            return
        kinds = [viewport.grid_map.kinds[k] for k in viewport.kinds.tolist()]
        for i, (corner, kind) in enumerate(zip(viewport.corners.tolist(), kinds, strict=True)):
            if not (self._has_numbers or kind.name or kind.reward or kind.wind):
                continue
            box = pygame.FRect(corner, (viewport.size, viewport.size))
            if kind.ignores_action:
                self._write_special(box, kind, i)
                continue
            self._write_tags(box, kind, self._text_colours[self._codes[i, 0]])
            if self._has_numbers and self._is_split:
                self._write_q(box, i)
            elif self._has_numbers:
                self._write_number(box, self._layer.numbers[i, 0], self._codes[i, 0])

    def _fit(self, text: str, size: float, colour: Colour, widest: float, **at: Place) -> bool:
        """A number is left out rather than cut."""
        if not text or width_of(text, SMALLEST) > widest:
            return False
        size *= self._enlarged
        size = min(size, 30 * self._zoom, size * widest / width_of(text, size))
        size = max(int(size), SMALLEST)
        write(self._surface, text, size, colour, bold=False, widest=widest, **at)
        return True

    def _write_number(self, box: pygame.FRect, value: float, code: int) -> None:
        if not math.isnan(value):
            text, at = self._layer.scale.text(value), (box.centerx, box.y + box.h * 0.81)
            size = max(box.h * 0.19, min(box.h * 0.27, 12))
            self._fit(text, size, self._text_colours[code], box.w - 3, center=at)

    def _write_q(self, box: pygame.FRect, i: int) -> None:
        for a, value in enumerate(self._layer.numbers[i].tolist()):
            if not math.isnan(value):
                x, y = self._viewport.grid_map.direction(a)
                at = box.centerx + x * box.w * 0.295, box.centery + y * box.h * 0.36
                size, colour = max(box.h * 0.115, 10), self._text_colours[self._codes[i, a]]
                text = self._layer.scale.text(value)
                if not self._fit(text, size, colour, box.w * 0.39, center=at):
                    brief = text.replace("0.", ".") if abs(value) < 1 else number(value, 2)
                    self._fit(brief, size, colour, box.w * 0.39, center=at)

    def _write_special(self, box: pygame.FRect, kind: CellKind, i: int) -> None:
        """An exit, a pit or a teleport: a framed name, and its reward."""
        code, value = self._codes[i, 0], np.fmax.reduce(self._layer.numbers[i], axis=None)
        colour, widest = self._text_colours[code], box.w * 0.82
        if box.h < 48:
            for word in kind.reward, kind.name, kind.name[0].upper():
                if self._fit(word, box.h * 0.36, colour, box.w - 2, center=box.center):
                    break
            return
        pygame.draw.rect(self._surface, colour, box.inflate(-box.w * 0.1, -box.h * 0.1), width=1)
        lines = [kind.name, kind.reward] if kind.reward else [kind.name]
        middle = 0.5 if math.isnan(value) else 0.45
        if not math.isnan(value):
            lines = [" ".join(lines)]
        for k, line in enumerate(lines):
            y = box.y + box.h * (middle + 0.25 * self._enlarged**0.5 * (k - (len(lines) - 1) / 2))
            self._fit(line, box.h * 0.19, colour, widest, center=(box.centerx, y))
        self._write_number(box, value, code)

    def _write_tags(self, box: pygame.FRect, kind: CellKind, colour: Colour) -> None:
        size, inset = max(box.h * 0.14, SMALLEST), 1 + box.h * 0.035
        widest = box.w * (0.24 if self._is_split and self._has_numbers else 0.55)
        at = box.x + inset + 1, box.y + inset - 1
        for tag in f"{kind.name} {kind.reward}".strip(), kind.reward or kind.name[:1].upper():
            if self._fit(tag, size, colour, widest, topleft=at):
                break
        if box.h * self._enlarged >= _NUMBERS_FROM and kind.wind:
            at = (box.right - inset, box.centery)
            if self._is_split and self._has_numbers:
                at = (box.right - inset, box.bottom - box.h * 0.16)
            self._fit(kind.wind, box.h * 0.22, colour, box.w * 0.3 * self._enlarged, midright=at)

    def draw_landmarks(self) -> None:
        if self.has_words:
            return
        for row, column, kind in self._viewport.grid_map.landmarks:
            box = self._viewport.box_of(row, column)
            if self._viewport.box.colliderect(box.inflate(2, 2)):
                radius = 8 * self._zoom
                box = box.inflate(2 * radius, 2 * radius).clamp(self._surface.get_rect())
                pygame.draw.aacircle(self._surface, TEXT, box.center, radius + 1)
                colour = scales.colours()[kind.background]
                pygame.draw.aacircle(self._surface, colour, box.center, radius)
                letter = kind.name[0].upper()
                write(self._surface, letter, radius * 1.4, bold=True, center=box.center)
