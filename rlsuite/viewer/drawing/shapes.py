"""Shapes, and the dividing of an area into strips."""

from collections.abc import Sequence

import pygame

from rlsuite.palette import AGENT, WHITE, Colour

Point = tuple[int, int]


def cut(area: pygame.Rect, top: float = 0, bottom: float = 0, right: float = 0) -> pygame.Rect:
    """Take a strip off one side of `area`, and return it."""
    width, height = round(right), round(top or bottom)
    area.update(area.x, area.y + round(top), area.w - width, area.h - height)
    if right:
        return pygame.Rect(area.topright, (width, area.h))
    return pygame.Rect(area.x, area.y - height if top else area.bottom, area.w, height)


def draw_box(
    surface: pygame.Surface, box: pygame.Rect, fill: Colour, edge: Colour, radius: float = 0
) -> None:
    pygame.draw.rect(surface, fill, box, border_radius=round(radius))
    pygame.draw.rect(surface, edge, box, width=1, border_radius=round(radius))


def draw_agent(surface: pygame.Surface, at: Sequence[float], radius: float) -> None:
    pygame.draw.aacircle(surface, WHITE, at, radius + max(1.5, radius / 7))
    pygame.draw.aacircle(surface, AGENT, at, radius)
