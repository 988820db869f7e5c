"""The axes and the panels' titles of a heat map, which follow it as it is zoomed and panned."""

import pygame

from rlsuite.palette import FAINT, TEXT
from rlsuite.plotting.mosaic import Mosaic
from rlsuite.viewer.boards.grid_viewport import Viewport
from rlsuite.viewer.drawing.text import SMALLEST, label, put, width_of, write


def room_inside(area: pygame.Rect, layout: Mosaic, zoom: float) -> pygame.Rect:
    """What is left of `area` for the cells."""
    left = max(width_of(text, 12 * zoom) for _, text in layout.ticks("y", 1)) + 26 * zoom
    left, below = min(left, area.w / 3), min(38 * zoom, area.h / 3)
    return pygame.Rect(area.x + left, area.y, area.w - left, area.h - below)


def draw_axes(surface: pygame.Surface, viewport: Viewport, layout: Mosaic, zoom: float) -> None:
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
    name = label(layout.y.title, round(14 * zoom), TEXT, False, int(max(box.h, 150 * zoom)))
    name = pygame.transform.rotate(name, 90)
    put(surface, name, name.get_rect(midright=(edge - 3 * zoom, box.centery)))

    width, size = len(layout.x.values) * cell, min(size, layout.title_rows * cell * 0.8)
    for title, top, left in layout.panels if size >= SMALLEST else ():
        corner = viewport.box_of(top, left)
        at = corner.x + width / 2, corner.y - 1
        if box.collidepoint(at[0], at[1] - size) and width_of(title, SMALLEST) <= width:
            write(surface, title, size, widest=width, midbottom=at)
