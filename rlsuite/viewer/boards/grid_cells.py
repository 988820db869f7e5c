"""What is drawn inside a grid's cells, as far as there is room: arrows, numbers and names."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pygame

from rlsuite.palette import TEXT, WHITE, Colour
from rlsuite.viewer.boards.grid_map import CellKind
from rlsuite.viewer.boards.grid_viewport import Viewport
from rlsuite.viewer.drawing import scales
from rlsuite.viewer.drawing.text import SMALLEST, number, width_of, write
from rlsuite.viewer.scene.tables import Layer, Tables

# The smallest cells, in pixels, that hold each thing.
_ARROWS_FROM, _WORDS_FROM, _NUMBERS_FROM, _Q_NUMBERS_FROM = 9, 20, 34, 64
_ACTIONS_FROM = 12
_ARROW = [(1, 0), (0, 0.8), (0, 0.27), (-1, 0.27), (-1, -0.27), (0, -0.27), (0, -0.8)]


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

    def draw_arrows(self, tables: Tables) -> bool:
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

    def draw_actions(self, tables: Tables, name_of: Callable[[int], str]) -> bool:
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
            at, colour = (
                (x + size / 2, y + size / 2 - self.lift),
                self._text_colours[self._codes[i, 0]],
            )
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

    def _fit(self, text: str, size: float, colour: Colour, widest: float, **anchor: Any) -> bool:
        """A number is left out rather than cut."""
        if not text or width_of(text, SMALLEST) > widest:
            return False
        size *= self._enlarged
        size = min(size, 30 * self._zoom, size * widest / width_of(text, size))
        size = max(int(size), SMALLEST)
        write(self._surface, text, size, colour, widest=widest, **anchor)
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
