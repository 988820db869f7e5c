"""The panels of words: figures, the legend, the caption and pop-up tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pygame

from rlsuite.palette import ACCENT, ALARM, FAINT, RULE, TEXT, WHITE
from rlsuite.viewer.drawing import scales
from rlsuite.viewer.drawing.shapes import Point, cut, draw_agent, draw_box
from rlsuite.viewer.drawing.text import number, width_of, wrapped, write
from rlsuite.viewer.scene import Caption, Entry, Legend, Scene

_MOST_ACTIONS_LISTED = 10


def draw_figures(
    surface: pygame.Surface, area: pygame.Rect, figures: Sequence[tuple[str, str]], zoom: float
) -> None:
    """Two to a row, at the top of `area`, which loses that much."""
    height, widest = round(50 * zoom), area.w / 2 - 6 * zoom
    for k, (name, value) in enumerate(figures):
        x, y = area.x + k % 2 * area.w / 2, area.y + k // 2 * height
        write(surface, name, 14 * zoom, FAINT, widest=widest, topleft=(x, y))
        write(surface, value, 21 * zoom, bold=True, widest=widest, midleft=(x, y + 31 * zoom))
    cut(area, top=(len(figures) + 1) // 2 * height)


def legend_height(legend: Legend, width: int, zoom: float) -> int:
    lines = len(wrapped(legend.note, 13 * zoom, width))
    rows = (len(legend.keys) + 1) // 2
    return round((26 + 44 * bool(legend.scale) + 21 * rows + 17 * lines) * zoom)


def draw_legend(surface: pygame.Surface, area: pygame.Rect, legend: Legend, zoom: float) -> None:
    write(surface, legend.title, 16 * zoom, bold=True, widest=area.w, topleft=area.topleft)
    y = area.y + 26 * zoom
    if scale := legend.scale:
        ramp = np.array(scales.colours(scale.ramp)[: scales.LEVELS], np.uint8)[:, None]
        bar = pygame.Rect(area.x, y, area.w, 16 * zoom)
        surface.blit(pygame.transform.scale(pygame.surfarray.make_surface(ramp), bar.size), bar)
        pygame.draw.rect(surface, RULE, bar, width=1)
        places = {"topleft": bar.left, "midtop": bar.centerx, "topright": bar.right}
        for text, (anchor, x) in zip(scale.ticks(), places.items(), strict=True):
            at: dict[str, Any] = {anchor: (x, bar.bottom + 3 * zoom)}
            write(surface, text, 13 * zoom, widest=area.w * 0.4, **at)
        y += 44 * zoom
    for k, key in enumerate(legend.keys):
        left, middle = area.x + k % 2 * area.w / 2, y + (k // 2 * 21 + 9) * zoom
        _draw_key(surface, pygame.FRect(left, middle - 7 * zoom, 14 * zoom, 14 * zoom), key)
        beside = left + 21 * zoom, middle
        write(surface, key.meaning, 14 * zoom, widest=area.w / 2 - 24 * zoom, midleft=beside)
    y += (len(legend.keys) + 1) // 2 * 21 * zoom
    for k, line in enumerate(wrapped(legend.note, 13 * zoom, area.w)):
        write(surface, line, 13 * zoom, FAINT, widest=area.w, topleft=(area.x, y + 17 * zoom * k))


def _draw_key(surface: pygame.Surface, box: pygame.FRect, key: Entry) -> None:
    if key.shape == "disc":
        draw_agent(surface, box.center, box.w * 0.45)
    elif key.shape == "outline":
        pygame.draw.rect(surface, key.colour, box, width=2)
    elif key.shape == "square":
        draw_box(surface, pygame.Rect(box), key.colour, FAINT)
    else:
        write(surface, key.shape, box.h * 1.1, key.colour, bold=True, center=box.center)


def draw_caption(surface: pygame.Surface, area: pygame.Rect, caption: Caption, zoom: float) -> None:
    draw_box(surface, area, WHITE, ALARM if caption.is_alarm else RULE, 8 * zoom)
    widest = area.w - 28 * zoom
    lines = [
        (caption.heading, 15, ALARM if caption.is_alarm else FAINT),
        (caption.equation, 22, TEXT),
        (caption.numbers, 22, ACCENT),
    ]
    lines = [line for line in lines if line[0]]
    size, colour = (14, FAINT) if caption.equation else (17, TEXT)
    notes = [caption.note] if len(lines) == 3 else wrapped(caption.note, size * zoom, widest)
    lines += [(note, size, colour) for note in notes[: 4 - len(lines)] if note]
    y = area.centery - sum(size * 1.36 for _, size, _ in lines) * zoom / 2
    for text, size, colour in lines:
        at = area.x + 14 * zoom, y + size * 0.68 * zoom
        write(surface, text, size * zoom, colour, widest=widest, midleft=at)
        y += size * 1.36 * zoom


def draw_table(
    surface: pygame.Surface, rows: Sequence[tuple[str, str]], zoom: float, at: Point | None = None
) -> None:
    """Two columns on a plate: beside the point `at`, or in the middle of the screen."""
    size, pad = (14 if at else 16) * zoom, round((10 if at else 22) * zoom)
    first = max(width_of(left, size, True) for left, _ in rows)
    second = max(width_of(right, size) for _, right in rows)
    height = min(size * 1.45, (surface.get_height() - 3 * pad) / len(rows))
    box = pygame.Rect(0, 0, first + second + 3 * pad, height * len(rows) + 2 * pad)
    box.center = surface.get_rect().center
    if at:
        box.topleft = at[0] + 2 * pad, at[1] + pad
    box.clamp_ip(surface.get_rect())
    draw_box(surface, box, WHITE, FAINT, 8 * zoom)
    for k, (left, right) in enumerate(rows):
        y = box.y + pad + height * (k + 0.5)
        write(surface, left, size, bold=True, midleft=(box.x + pad, y))
        write(surface, right, size, midleft=(box.x + 2 * pad + first, y))


def facts_of(scene: Scene, s: int) -> list[tuple[str, str]]:
    """All that is known of one state."""
    tables, board, here = scene.tables, scene.board, np.array([s])
    rows = [("state", board.name_of_state(s)[:40])]
    if not tables.lacks("values"):
        rows.append(("value", number(tables.values_at(here)[0], 4)))
    if tables.belief is not None:
        rows.append(("belief", number(tables.belief[s], 4)))
    if tables.exact is not None:
        rows.append(("exact", number(tables.exact[s], 4)))
    if tables.visits is not None:
        rows.append(("visits", f"{tables.visits[s]:,}"))
    if tables.q is not None:
        q = tables.q_at(here)[0]
        listed = np.sort(np.argsort(-q)[:_MOST_ACTIONS_LISTED])
        names = [(a, board.name_of_action(a)[:30]) for a in listed.tolist() if not np.isnan(q[a])]
        rows += [(f"Q {name}", number(q[a], 4)) for a, name in names]
    return rows
