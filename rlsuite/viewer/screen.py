"""Lays a scene out. Every measure is a multiple of `zoom`, so that any size looks alike."""

from collections.abc import Sequence
from typing import NamedTuple

import pygame

from rlsuite.palette import ACCENT, BACKGROUND, FAINT, TEXT, UNKNOWN, WHITE
from rlsuite.viewer import panels
from rlsuite.viewer.drawing import Point, cut, width_of, write
from rlsuite.viewer.panels import draw_curve
from rlsuite.viewer.scene import Scene, View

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
        if scene.tables.belief is not None and scene.tables.lacks(view.layer):
            view.layer = "belief"
        surface.fill(BACKGROUND)
        gap = round(16 * zoom)
        page = surface.get_rect().inflate(-2 * gap, -gap)
        self._draw_header(cut(page, top=38 * zoom), scene)
        self.buttons = []
        if buttons:
            self._draw_buttons(cut(page, bottom=28 * zoom), buttons)
        page.inflate_ip(0, -2 * round(gap / 2))
        side = cut(page, right=290 * zoom)
        cut(page, right=1.4 * gap)
        if scene.caption:
            panels.draw_caption(surface, cut(page, bottom=116 * zoom), scene.caption, zoom)
            cut(page, bottom=0.75 * gap)

        legend = scene.board.draw(surface, page, scene, view)
        panels.draw_figures(surface, side, scene.figures, zoom)
        height = panels.legend_height(legend, side.w, zoom)
        if scene.curve:
            # The legend's lines come and go, and the curve should not jump with them.
            room = min(side.h - max(height, 175 * zoom) - gap, 300 * zoom)
            draw_curve(surface, cut(side, top=room + gap).inflate(0, -gap), scene.curve, zoom)
        panels.draw_legend(surface, side, legend, zoom)

        pointed = view.pointer and scene.board.state_under(view.pointer)
        if view.shows_help:
            surface.fill((150, 150, 150), special_flags=pygame.BLEND_MULT)
            panels.draw_table(surface, keys, zoom)
        elif isinstance(pointed, int):
            panels.draw_table(surface, panels.facts_of(scene, pointed), zoom, view.pointer)
        return surface

    def _draw_header(self, area: pygame.Rect, scene: Scene) -> None:
        surface, zoom, notice = self.surface, self.view.zoom, self.view.notice
        text, colour = (notice, ACCENT) if notice else (scene.status, FAINT)
        bold, widest, at = bool(notice), area.w * 0.6, area.midright
        status = write(surface, text, 16 * zoom, colour, bold=bold, widest=widest, midright=at)
        widest = status.left - area.left - 20 * zoom
        write(surface, scene.title, 22 * zoom, bold=True, widest=widest, midleft=area.midleft)

    def _draw_buttons(self, area: pygame.Rect, buttons: Sequence[Button]) -> None:
        def width(button: Button, size: float) -> float:
            return width_of(button.name, size, True) + width_of(button.meaning, size) + 1.5 * size

        size = round(14 * self.view.zoom)
        while size > 1 and sum(width(each, size) + size / 3 for each in buttons) > area.w:
            size -= 1
        x = float(area.x)
        for button in buttons:
            box = pygame.Rect(x, area.y, width(button, size), area.h)
            fill, colour = (ACCENT, WHITE) if button.is_on else (UNKNOWN, TEXT)
            pygame.draw.rect(self.surface, fill, box, border_radius=size // 3)
            at = box.x + size * 0.55, box.centery
            name = write(self.surface, button.name, size, colour, bold=True, midleft=at)
            at = name.right + size * 0.4, box.centery
            write(self.surface, button.meaning, size, colour, midleft=at)
            self.buttons.append((box, button.key))
            x += box.w + size / 3
