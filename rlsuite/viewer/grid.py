"""Draws a grid: the cells in view, coloured by a layer, with whatever fits inside them."""

import functools
import math
from typing import Any

import numpy as np
import pygame

from rlsuite.arrays import Ints
from rlsuite.envs.grid import ACTIONS
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import observed_in
from rlsuite.palette import (
    AGENT,
    BACKGROUND,
    BAD,
    FAINT,
    GOOD,
    HIGHLIGHT,
    TEXT,
    WALL,
    WHITE,
    Colour,
)
from rlsuite.plotting.cells import CellKind
from rlsuite.plotting.mosaic import Mosaic
from rlsuite.spaces.terms import cells_of
from rlsuite.viewer import scales
from rlsuite.viewer.drawing import SMALLEST, Point, draw_agent, number, width_of, write
from rlsuite.viewer.grid_map import GridMap
from rlsuite.viewer.scene import WHOLE_PIXELS_FROM, Board, Camera, Legend, LegendEntry, Scene, View

# The smallest cells, in pixels, that hold each thing.
LINES_FROM, _DIAGONALS_FROM, _ARROWS_FROM, _ACTIONS_FROM = 12, 28, 9, 12
_WORDS_FROM, _TAGS_FROM, _NUMBERS_FROM, _Q_NUMBERS_FROM = 20, 30, 34, 64
_FRAMES_FROM, _MOST_HIGHLIGHTED = 48, 4000
_ARROW = [(1, 0), (0, 0.8), (0, 0.27), (-1, 0.27), (-1, -0.27), (0, -0.27), (0, -0.8)]


class GridBoard(Board):
    def __init__(self, grid_map: GridMap, mdp: MDP | None = None) -> None:
        """`mdp` names the states and actions, where they are not cells and moves."""
        self.grid_map, self.directions, self.mdp = grid_map, grid_map.directions, mdp
        self.camera: Camera = Camera(grid_map.state_at.shape)
        self.action_names = mdp.action_names if mdp else [ACTIONS[each] for each in self.directions]
        self.viewport: Viewport | None = None

    def name_of_state(self, s: int) -> str:
        is_cell = bool(self.directions)
        return str(self.grid_map.positions[s].tolist()) if is_cell else super().name_of_state(s)

    def cell_under(self, point: Point) -> Point | None:
        if not (self.viewport and self.viewport.box.collidepoint(point)):
            return None
        x, y = (pygame.Vector2(point) - self.viewport.corner) / self.viewport.size
        return int(y), int(x)

    def state_under(self, point: Point) -> int | None:
        cell = self.cell_under(point)
        is_open = cell and self.grid_map.kind(*cell).background != WALL
        return int(self.grid_map.state_at[cell]) if is_open else None

    def draw(self, surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> Legend:
        agent, axes = self._agent_place(scene), self.grid_map.axes
        area = _inside_axes(area, axes, view.zoom) if axes else area
        if agent is not None and self.camera.follows:
            self.camera.centre = pygame.Vector2(agent[1] + 0.5, agent[0] + 0.5)
        framing = self.grid_map, area.copy(), *self.camera.frame(area)
        if self.viewport is None or framing != self.viewport.framing:
            self.viewport = Viewport(*framing)
        return CellPainter(surface, self.viewport, scene, view).paint(area, agent)

    def _agent_place(self, scene: Scene) -> np.ndarray | None:
        """Its row and column, part of the way through a move."""
        if scene.state is None:
            return None
        place, move = self.grid_map.positions[scene.state].astype(float), scene.move
        if move and scene.progress < 1 and self.directions:
            place += (self.grid_map.positions[move.s] - place) * scene.way_left
            is_held = self.grid_map.kind(*self.grid_map.positions[move.s]).ignores_action
            if move.s == scene.state and move.a is not None and not is_held:  # show the bump
                reach = 0.5 - abs(scene.progress - 0.5)
                place += np.flip(self.grid_map.ways[move.a]) * reach * 0.5
        return place


class Viewport:
    """The cells in view. Where there are more cells than pixels, an even sample of them."""

    def __init__(self, grid_map: GridMap, area: pygame.Rect, size: float, corner: Point) -> None:
        self.grid_map, self.size, self.corner = grid_map, size, corner
        self.framing = grid_map, area, size, corner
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
        backgrounds = np.array(
            [scales.code_of(kind.background) for kind in grid_map.kinds], np.uint8
        )
        self.n_cells, self.open = len(kinds), np.flatnonzero(backgrounds[kinds] != scales.WALL)
        # These have an entry for each open cell.
        self.states = grid_map.state_at[in_view].ravel()[self.open].astype(np.intp)
        self.kinds = kinds[self.open]
        self.background = backgrounds[self.kinds][:, None]
        self.ignores_action = np.array([kind.ignores_action for kind in grid_map.kinds])[self.kinds]
        self.idle = np.flatnonzero(np.array([kind.is_idle for kind in grid_map.kinds])[self.kinds])
        self.can_split = size >= WHOLE_PIXELS_FROM
        self._indices: dict[int, Ints] = {}

    @functools.cached_property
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
        tile = np.tile(np.arange(size) * parts // size, (size, 1))
        if parts > 1 and self.grid_map.ways:
            ways = [pygame.Vector2(way).normalize() for way in self.grid_map.ways]
            tile = np.argmax([x * way.x + y * way.y for way in ways], axis=0)
            if size >= _DIAGONALS_FROM:
                tile[:, 1:][tile[:, 1:] != tile[:, :-1]] = parts
        if size >= LINES_FROM:
            tile[0] = tile[:, 0] = parts + 1
        return tile


class CellPainter:
    """Paints one frame. The size of a cell decides how much there is room for."""

    def __init__(self, surface: pygame.Surface, cells: Viewport, scene: Scene, view: View) -> None:
        self._surface, self._cells, self._scene, self._view = surface, cells, scene, view
        self._map, tables, size = cells.grid_map, scene.tables, cells.size
        self._is_coarse = view.layer == "q" and not cells.can_split and not tables.lacks("q")
        shown = "values" if self._is_coarse else view.layer
        self._layer = scales.layer_of(tables, shown, cells.states)
        self._layer.numbers[cells.idle] = np.nan
        self._codes = self._colour_codes()
        self._text_colours = scales.text_colours(self._layer.scale.ramp)

        is_bare = not tables.n_states  # with no numbers or arrows, so its words can be larger
        self._enlarged = 1.45 if is_bare else 1.0
        self._is_split = self._codes.shape[1] > 1
        self._has_words = size >= _WORDS_FROM
        self._has_numbers = size >= _NUMBERS_FROM and not is_bare
        if self._is_split:
            self._has_numbers = len(self._map.ways) == 4 and size >= _Q_NUMBERS_FROM
        share = 0.6 if not self._has_numbers else 0.17 if self._is_split else 0.3
        self._arrow_length = round(size * (min(share, 0.45) if self._is_split else share))
        self._radius = size * (share * 0.56 if self._has_numbers else 0.21 if is_bare else 0.3)
        # In a small cell the arrow moves up to make room for the number.
        self._lift = round(size * 0.06) * (self._has_numbers and not self._is_split and size < 56)

    def paint(self, area: pygame.Rect, agent: np.ndarray | None) -> Legend:
        view, size, is_map = self._view, self._cells.size, bool(self._map.ways)
        keys, notes = self._keys() if is_map else [], []
        if view.layer == "q":
            split = f"One {'triangle' if is_map else 'stripe'} for each action."
            notes.append("Showing each cell's best." if self._is_coarse else split)
        if is_map and not self._layer.is_plain and size < _ARROWS_FROM:
            notes.append("Zoom in for more.")

        self._fill()
        if self._map.axes:
            _draw_axes(self._surface, self._cells, self._map.axes, view.zoom)
        else:
            pygame.draw.rect(self._surface, FAINT, self._cells.box.inflate(2, 2), width=1)
        self._surface.set_clip(self._cells.box)
        if view.arrows and self._scene.tables.policy is not None:
            if is_map and size >= _ARROWS_FROM:
                self._draw_arrows()
                keys.insert(0, LegendEntry("→", TEXT, "best action"))
            elif not is_map and size >= _ACTIONS_FROM and not self._is_split:
                self._write_actions()
                notes.append("Each cell names its best action.")
        if self._has_words:
            self._write_words()
        self._draw_outlines()
        self._surface.set_clip(area.inflate(20 * view.zoom, 20 * view.zoom))
        if not self._has_words:
            self._draw_landmarks()
        if agent is not None:
            self._draw_agent(agent)
        self._surface.set_clip(None)
        note = " ".join([*notes, self._map.note]).strip()
        return self._scene.legend(view, self._layer, keys, note)

    def _colour_codes(self) -> np.ndarray:
        """(n, parts), for the open cells."""
        layer, background = self._layer, self._cells.background
        codes = layer.scale.codes(layer.numbers)
        if codes.shape[1] > 1:
            held = np.flatnonzero(self._cells.ignores_action)
            codes[held] = layer.scale.codes(np.fmax.reduce(layer.numbers[held], axis=1))[:, None]
        may_show = layer.is_plain | (background != scales.FLOOR)
        return np.where((codes == scales.UNKNOWN) & may_show, background, codes)

    def _fill(self) -> None:
        """Colour every pixel with one look-up."""
        cells, codes, parts = self._cells, self._codes, self._codes.shape[1]
        table = np.full((cells.n_cells, parts + 2), scales.WALL, np.uint8)
        table[cells.open, :-2] = codes
        if cells.can_split:
            table[cells.open, -2] = np.where(cells.ignores_action, codes[:, 0], scales.LINE)
            table[cells.open, -1] = scales.LINE
        pixels = table.ravel().take(cells.index(parts))
        picture = pygame.image.frombuffer(pixels.data, cells.box.size, "P")
        picture.set_palette(scales.colours(self._layer.scale.ramp))
        if not self._map.ways:  # what looks like a wall is only where no state lies
            picture.set_palette_at(scales.WALL, BACKGROUND)
        self._surface.blit(picture, cells.box)

    def _draw_arrows(self) -> None:
        cells, length = self._cells, self._arrow_length
        actions = self._scene.tables.actions_at(cells.states)
        pointing = np.flatnonzero((actions >= 0) & ~cells.ignores_action)
        actions = actions[pointing]
        under = self._codes[pointing, actions if self._is_split else 0]
        is_dark = np.array([colour == WHITE for colour in self._text_colours])[under]
        sprites = [_arrow(way, length, ink) for way in self._map.ways for ink in (TEXT, WHITE)]
        inset = (int(cells.size) - length - 1) // 2
        # A list for each cell, on every frame, would set off long garbage collections.
        corners = cells.corners[pointing] + (inset, inset - self._lift)
        places = zip(*corners.T.tolist(), strict=True)
        chosen = map(sprites.__getitem__, (2 * actions + is_dark).tolist())
        self._surface.fblits(zip(chosen, places, strict=True))

    def _write_actions(self) -> None:
        """Where actions are not moves: a number, or a name's first letters."""
        size, actions = self._cells.size, self._scene.tables.actions_at(self._cells.states)
        for a in np.unique(actions[actions >= 0]).tolist():
            name = self._scene.board.name_of_action(a).removeprefix("action ")
            is_number = name.lstrip("-").isdigit()
            if seen := observed_in(self._scene.board.mdp):
                cells = cells_of(seen.action_space, seen.actions.element(a))
                name, is_number = ",".join(str(cell) for _, cell in cells), True
            text = name.replace("-", "−") if is_number else name[: 1 + int(size) // 20]
            for i in np.flatnonzero(actions == a).tolist():
                x, y = self._cells.corners[i].tolist()
                at = x + size / 2, y + size / 2 - self._lift
                self._fit([text], min(size * 0.6, 14), self._codes[i, 0], size, center=at)

    def _write_words(self) -> None:
        cells = self._cells
        for i, corner in enumerate(cells.corners.tolist()):
            kind, box = self._map.kinds[cells.kinds[i]], pygame.FRect(corner, (cells.size,) * 2)
            if kind.ignores_action:
                self._write_special(box, kind, i)
                continue
            if kind.name or kind.reward or kind.wind:
                self._write_tags(box, kind, self._codes[i, 0])
            if self._has_numbers and self._is_split:
                self._write_q(box, i)
            elif self._has_numbers:
                self._write_number(box, self._layer.numbers[i, 0], self._codes[i, 0])

    def _fit(self, texts: list[str], size: float, code: int, widest: float, **at: Any) -> None:
        """Write, on the colour `code`, the first of `texts` that fits. None is ever cut."""
        if text := next((t for t in texts if t and width_of(t, SMALLEST) <= widest), ""):
            size *= self._enlarged
            size = min(size, 30 * self._view.zoom, size * widest / width_of(text, size))
            size, colour = max(int(size), SMALLEST), self._text_colours[code]
            write(self._surface, text, size, colour, widest=widest, **at)

    def _write_number(self, box: pygame.FRect, value: float, code: int) -> None:
        if not math.isnan(value):
            size, at = max(box.h * 0.19, min(box.h * 0.27, 12)), (box.centerx, box.y + box.h * 0.81)
            self._fit([self._layer.scale.text(value)], size, code, box.w - 3, center=at)

    def _write_q(self, box: pygame.FRect, i: int) -> None:
        size = max(box.h * 0.115, 10)
        for a, value in enumerate(self._layer.numbers[i].tolist()):
            if not math.isnan(value):
                (x, y), text = self._map.ways[a], self._layer.scale.text(value)
                at = box.centerx + x * box.w * 0.295, box.centery + y * box.h * 0.36
                brief = text.replace("0.", ".") if abs(value) < 1 else number(value, 2)
                self._fit([text, brief], size, self._codes[i, a], box.w * 0.39, center=at)

    def _write_special(self, box: pygame.FRect, kind: CellKind, i: int) -> None:
        """An exit, a pit or a teleport: a framed name, and its reward."""
        code, value = self._codes[i, 0], np.fmax.reduce(self._layer.numbers[i], axis=None)
        if box.h < _FRAMES_FROM:
            words = [kind.reward, kind.name, kind.letter]
            return self._fit(words, box.h * 0.36, code, box.w - 2, center=box.center)
        frame = box.inflate(-box.w * 0.1, -box.h * 0.1)
        pygame.draw.rect(self._surface, self._text_colours[code], frame, width=1)
        lines = [(kind.words, 0.5 if math.isnan(value) else 0.45)]
        if kind.reward and math.isnan(value):
            apart = 0.125 * self._enlarged**0.5
            lines = [(kind.name, 0.5 - apart), (kind.reward, 0.5 + apart)]
        for line, down in lines:
            at = box.centerx, box.y + box.h * down
            self._fit([line], box.h * 0.19, code, box.w * 0.82, center=at)
        self._write_number(box, value, code)

    def _write_tags(self, box: pygame.FRect, kind: CellKind, code: int) -> None:
        size, inset = max(box.h * 0.14, SMALLEST), 1 + box.h * 0.035
        is_crowded = self._is_split and self._has_numbers
        widest, at = box.w * (0.24 if is_crowded else 0.55), (box.x + inset + 1, box.y + inset - 1)
        self._fit([kind.words, kind.reward or kind.letter], size, code, widest, topleft=at)
        if box.h * self._enlarged >= _NUMBERS_FROM:
            at = box.right - inset, box.bottom - box.h * (0.16 if is_crowded else 0.5)
            self._fit([kind.wind], box.h * 0.22, code, box.w * 0.3 * self._enlarged, midright=at)

    def _draw_outlines(self) -> None:
        surface, scene, size, zoom = self._surface, self._scene, self._cells.size, self._view.zoom
        width, grown = round(min(max(size / 16, 1), 5 * zoom)), max(4 - size, 0)

        def box_of(s: int) -> pygame.FRect:
            return self._cells.box_of(*self._map.positions[s].tolist()).inflate(grown, grown)

        thin = max(width * 2 // 3, min(width, 2))
        for s in np.unique(scene.highlighted)[:_MOST_HIGHLIGHTED].tolist():
            pygame.draw.rect(surface, HIGHLIGHT, box_of(s).inflate(1 - width, 1 - width), thin)
        s, _, s_next = scene.focus or (None, None, None)
        names = {s_next: "s'", s: "s = s'" if s == s_next and size >= 120 else "s"}
        for state, name in names.items():
            if state is None:
                continue
            pygame.draw.rect(surface, AGENT, box := box_of(state), width)
            if size >= _TAGS_FROM:
                height = min(size * 0.17, 20 * zoom) if size >= 56 else SMALLEST
                tag = pygame.FRect(0, 0, width_of(name, height, True) + 4, height * 1.25)
                tag.topright = box.topright
                pygame.draw.rect(surface, AGENT, tag)
                write(surface, name, height, WHITE, bold=True, center=tag.center)

    def _draw_landmarks(self) -> None:
        surface, radius = self._surface, 8 * self._view.zoom
        for row, column, kind in self._map.landmarks:
            box = self._cells.box_of(row, column)
            if self._cells.box.colliderect(box.inflate(2, 2)):
                at = box.inflate(2 * radius, 2 * radius).clamp(surface.get_rect()).center
                pygame.draw.aacircle(surface, TEXT, at, radius + 1)
                pygame.draw.aacircle(surface, kind.background, at, radius)
                write(surface, kind.letter, radius * 1.4, bold=True, center=at)

    def _draw_agent(self, place: np.ndarray) -> None:
        """It keeps off the name of an exit: in a corner, or where there is no room, around it."""
        scene, size, zoom = self._scene, self._cells.size, self._view.zoom
        ends = scene.move.s if scene.move else scene.state, scene.state
        was, now = (self._map.kind(*self._map.positions[s]) for s in ends)
        aside = was.ignores_action * scene.way_left + now.ignores_action * (1 - scene.way_left)
        if size < _FRAMES_FROM and (aside or (now.name and not self._has_words)):
            at, radius = self._cells.box_of(*place).center, max(size * 0.7, 12 * zoom)
            pygame.draw.aacircle(self._surface, AGENT, at, radius, width=max(round(radius / 4), 2))
            return
        radius = self._radius + aside * (size * 0.11 - self._radius)
        box = self._cells.box_of(*(place - 0.36 * aside)).move(0, -self._lift * (1 - aside))
        draw_agent(self._surface, box.center, max(radius, 5 * zoom))

    def _keys(self) -> list[LegendEntry]:
        kinds = self._map.kinds_used
        has_walls = any(kind.background == WALL for kind in kinds)
        keys = [LegendEntry("square", WALL, "wall")] * has_walls
        has_both_exits = len({k.background for k in kinds if k.name == "exit"}) > 1
        for colour, plain, worth in (GOOD, "reward", "good"), (BAD, "penalty", "bad"):
            names = {k.name if k.ignores_action else plain for k in kinds if k.background == colour}
            if names and (self._codes == scales.code_of(colour)).any():
                names = {f"{worth} exit" if n == "exit" and has_both_exits else n for n in names}
                meaning = ", ".join(sorted(names)[:2])
                keys.append(LegendEntry("square", colour, meaning))
        if not self._has_words:
            marked = {kind.name for *_, kind in self._map.landmarks}
            keys = [key for key in keys if key.meaning not in marked]
            keys += [LegendEntry(name[0].upper(), TEXT, name) for name in sorted(marked)]
        elif any(kind.wind for kind in kinds):
            keys.append(LegendEntry("⇡", TEXT, "wind, and strength"))
        return keys


@functools.lru_cache(maxsize=128)
def _arrow(way: Point, length: int, colour: Colour) -> pygame.Surface:
    """Drawn large and then shrunk, which smooths it."""
    half = 2 * (length + 2)
    large = pygame.Surface((2 * half, 2 * half), pygame.SRCALPHA)
    large.fill((*colour, 0))
    turn = math.degrees(math.atan2(way[1], way[0]))
    points = [pygame.Vector2(at).rotate(turn) * 2 * length + pygame.Vector2(half) for at in _ARROW]
    pygame.draw.polygon(large, colour, points)
    return pygame.transform.smoothscale(large, (length + 2, length + 2))


def _inside_axes(area: pygame.Rect, layout: Mosaic, zoom: float) -> pygame.Rect:
    """What is left of `area` for the cells."""
    left = max(width_of(text, 12 * zoom) for _, text in layout.ticks("y", 1)) + 26 * zoom
    left, below = min(left, area.w / 3), min(38 * zoom, area.h / 3)
    return pygame.Rect(area.x + left, area.y, area.w - left, area.h - below)


def _draw_axes(surface: pygame.Surface, viewport: Viewport, layout: Mosaic, zoom: float) -> None:
    box, cell, size = viewport.box, viewport.size, 12 * zoom
    longest = max(width_of(text, size) for _, text in layout.ticks("x", 1))
    for column, text in layout.ticks("x", (longest + size * 0.7) / cell):
        if box.left <= (x := viewport.box_of(0, column).centerx) <= box.right:
            pygame.draw.line(surface, FAINT, (x, box.bottom), (x, box.bottom + 3 * zoom))
            write(surface, text, size, FAINT, midtop=(x, box.bottom + 4 * zoom))
    edge = box.left
    for row, text in layout.ticks("y", size * 1.3 / cell):
        if box.top <= (y := viewport.box_of(row, 0).centery) <= box.bottom:
            pygame.draw.line(surface, FAINT, (box.left - 3 * zoom, y), (box.left, y))
            at = box.left - 5 * zoom, y
            edge = min(edge, write(surface, text, size, FAINT, midright=at).left)
    at = box.centerx, box.bottom + 20 * zoom
    write(surface, layout.x.title, 14 * zoom, widest=max(box.w, 150 * zoom), midtop=at)
    at = edge - 3 * zoom, box.centery
    write(surface, layout.y.title, 14 * zoom, widest=max(box.h, 150 * zoom), angle=90, midright=at)

    width, size = len(layout.x.values) * cell, min(size, layout.title_rows * cell * 0.8)
    for title, top, left in layout.panels if size >= SMALLEST else ():
        corner = viewport.box_of(top, left)
        at = corner.x + width / 2, corner.y - 1
        if box.collidepoint(at[0], at[1] - size) and width_of(title, SMALLEST) <= width:
            write(surface, title, size, widest=width, midbottom=at)
