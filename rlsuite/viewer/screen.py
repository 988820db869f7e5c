"""Lays a scene out. Every measure is a multiple of `zoom`, so that any size looks alike."""

from collections.abc import Sequence
from typing import NamedTuple

import pygame

from rlsuite.viewer.drawing import text as style
from rlsuite.viewer.drawing.text import write
from rlsuite.viewer.scene import Point, Scene, View
from rlsuite.viewer.widgets import panels

SMALLEST = 480, 300


class Button(NamedTuple):
    key: int
    name: str  # of the key
    meaning: str
    is_on: bool = False


class Screen:
    def __init__(self, size: Point, natural: Point = (1100, 680)) -> None:
        """At the `natural` size, lettering has the sizes written in this package."""
        self.view = View()
        self.buttons: list[tuple[pygame.Rect, int]] = []
        self._natural = natural
        self.resize(size)

    def resize(self, size: Point) -> None:
        width, height = max(size[0], SMALLEST[0]), max(size[1], SMALLEST[1])
        self.surface = pygame.Surface((width, height), depth=32)
        self.view.zoom = min(width / self._natural[0], height / self._natural[1])

    def draw(
        self, scene: Scene, buttons: Sequence[Button] = (), keys: Sequence[tuple[str, str]] = ()
    ) -> pygame.Surface:
        surface, view, zoom = self.surface, self.view, self.view.zoom
        surface.fill(style.BACKGROUND)
        gap = round(16 * zoom)
        page = surface.get_rect().inflate(-2 * gap, -gap)
        self._draw_header(_cut(page, top=38 * zoom), scene)
        self.buttons = []
        if buttons:
            self._draw_buttons(_cut(page, bottom=28 * zoom), buttons)
        _cut(page, top=gap / 2)
        _cut(page, bottom=gap / 2)
        side = _cut(page, right=290 * zoom)
        _cut(page, right=1.4 * gap)
        if scene.caption:
            panels.draw_caption(surface, _cut(page, bottom=116 * zoom), scene.caption, zoom)
            _cut(page, bottom=0.75 * gap)

        legend = scene.board.draw(surface, page, scene, view)
        _cut(side, top=panels.draw_figures(surface, side, scene.figures, zoom) - side.y)
        height = panels.legend_height(legend, side.w, zoom)
        if scene.curve:
            # The legend's lines come and go, and the curve should not jump with them.
            room = min(side.h - max(height, 175 * zoom) - gap, 300 * zoom)
            scene.curve.draw(surface, _cut(side, top=room + gap).inflate(0, -gap), zoom)
        panels.draw_legend(surface, side, legend, zoom)

        pointed = view.pointer and scene.board.state_under(view.pointer)
        if view.shows_help:
            surface.fill((150, 150, 150), special_flags=pygame.BLEND_MULT)
            panels.draw_table(surface, keys, zoom)
        elif isinstance(pointed, int):
            panels.draw_table(surface, panels.facts_of(scene, pointed), zoom, view.pointer)
        return surface

    def _draw_header(self, area: pygame.Rect, scene: Scene) -> None:
        zoom, notice = self.view.zoom, self.view.notice
        status = write(
            self.surface,
            notice or scene.status,
            16 * zoom,
            style.ACCENT if notice else style.FAINT,
            bold=bool(notice),
            widest=area.w * 0.6,
            midright=area.midright,
        )
        widest = status.left - area.left - 20 * zoom
        write(self.surface, scene.title, 22 * zoom, bold=True, widest=widest, midleft=area.midleft)

    def _draw_buttons(self, area: pygame.Rect, buttons: Sequence[Button]) -> None:
        def width_of(button: Button, size: float) -> float:
            words = style.width_of(button.name, size, True) + style.width_of(button.meaning, size)
            return words + 1.5 * size

        size = round(14 * self.view.zoom)
        while size > 1 and sum(width_of(each, size) + size / 3 for each in buttons) > area.w:
            size -= 1
        x = float(area.x)
        for button in buttons:
            box = pygame.Rect(x, area.y, width_of(button, size), area.h)
            fill, colour = (
                (style.ACCENT, style.WHITE) if button.is_on else (style.UNKNOWN, style.TEXT)
            )
            pygame.draw.rect(self.surface, fill, box, border_radius=size // 3)
            at = box.x + size * 0.55, box.centery
            name = write(self.surface, button.name, size, colour, bold=True, midleft=at)
            write(
                self.surface, button.meaning, size, colour, midleft=(name.right + size * 0.4, at[1])
            )
            self.buttons.append((box, button.key))
            x += box.w + size / 3


def _cut(area: pygame.Rect, top: float = 0, bottom: float = 0, right: float = 0) -> pygame.Rect:
    """Take a strip off one side of `area`, and return it."""
    strip = area.copy()
    if right:
        area.width -= round(right)
        strip.left, strip.width = area.right, round(right)
    else:
        strip.height = round(top or bottom)
        area.height -= strip.height
        if top:
            area.top = strip.bottom
        else:
            strip.top = area.bottom
    return strip
