"""Lays a scene out, and draws the panels around its board.

Every measure is a multiple of `zoom`, so that any size looks alike.
"""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pygame

from rlsuite.palette import ACCENT, ALARM, BACKGROUND, FAINT, GREY, PALE, RULE, TEXT, UNKNOWN, WHITE
from rlsuite.plotting.ranges import log_threshold
from rlsuite.viewer import scales
from rlsuite.viewer.drawing import (
    Point,
    cut,
    draw_agent,
    draw_box,
    number,
    width_of,
    wrapped,
    write,
    write_title,
)
from rlsuite.viewer.scales import extent, rounded_out
from rlsuite.viewer.scene import Caption, Curve, Legend, LegendEntry, Scene, View

_MOST_ACTIONS_LISTED = 10
_SMALLEST_SIZE = 480, 300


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
        width, height = max(size[0], _SMALLEST_SIZE[0]), max(size[1], _SMALLEST_SIZE[1])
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
            draw_caption(surface, cut(page, bottom=116 * zoom), scene.caption, zoom)
            cut(page, bottom=0.75 * gap)

        legend = scene.board.draw(surface, page, scene, view)
        draw_figures(surface, side, scene.figures, zoom)
        height = legend_height(legend, side.w, zoom)
        if scene.curve:
            # The legend's lines come and go, and the curve should not jump with them.
            room = min(side.h - max(height, 175 * zoom) - gap, 300 * zoom)
            draw_curve(surface, cut(side, top=room + gap).inflate(0, -gap), scene.curve, zoom)
        draw_legend(surface, side, legend, zoom)

        pointed = view.pointer and scene.board.state_under(view.pointer)
        if view.shows_help:
            surface.fill((150, 150, 150), special_flags=pygame.BLEND_MULT)
            draw_table(surface, keys, zoom)
        elif isinstance(pointed, int):
            draw_table(surface, facts_of(scene, pointed), zoom, view.pointer)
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
    rows = math.ceil(len(legend.keys) / _key_columns(legend, width, zoom))
    return round((26 + 44 * bool(legend.scale) + 21 * rows + 17 * lines) * zoom)


def _key_columns(legend: Legend, width: int, zoom: float) -> int:
    longest = max((width_of(key.meaning, 11 * zoom) for key in legend.keys), default=0)
    return 2 if longest <= width / 2 - 24 * zoom else 1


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
    across = _key_columns(legend, area.w, zoom)
    for k, key in enumerate(legend.keys):
        left, middle = area.x + k % across * area.w / 2, y + (k // across * 21 + 9) * zoom
        _draw_key(surface, pygame.FRect(left, middle - 7 * zoom, 14 * zoom, 14 * zoom), key)
        beside = left + 21 * zoom, middle
        write(surface, key.meaning, 14 * zoom, widest=area.w / across - 24 * zoom, midleft=beside)
    y += math.ceil(len(legend.keys) / across) * 21 * zoom
    for k, line in enumerate(wrapped(legend.note, 13 * zoom, area.w)):
        write(surface, line, 13 * zoom, FAINT, widest=area.w, topleft=(area.x, y + 17 * zoom * k))


def _draw_key(surface: pygame.Surface, box: pygame.FRect, key: LegendEntry) -> None:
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
    if width_of(caption.heading, 12 * zoom) > widest:  # long names take a second line
        lines[:1] = [
            (half, 12, lines[0][2])
            for half in re.split(" {5}(?=s' = )", caption.heading, maxsplit=1)
        ]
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
    first = min(max(width_of(left, size, True) for left, _ in rows), surface.get_width() * 0.4)
    second = min(max(width_of(right, size) for _, right in rows), surface.get_width() * 0.5)
    height = min(size * 1.45, (surface.get_height() - 3 * pad) / len(rows))
    box = pygame.Rect(0, 0, first + second + 3 * pad, height * len(rows) + 2 * pad)
    box.center = surface.get_rect().center
    if at:
        box.topleft = at[0] + 2 * pad, at[1] + pad
    box.clamp_ip(surface.get_rect())
    draw_box(surface, box, WHITE, FAINT, 8 * zoom)
    for k, (left, right) in enumerate(rows):
        y = box.y + pad + height * (k + 0.5)
        write(surface, left, size, bold=True, widest=first, midleft=(box.x + pad, y))
        write(surface, right, size, widest=second, midleft=(box.x + 2 * pad + first, y))


def facts_of(scene: Scene, s: int) -> list[tuple[str, str]]:
    """All that is known of one state."""
    tables, board, here = scene.tables, scene.board, np.array([s])
    rows = [("state", board.name_of_state(s))]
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
        names = [(a, board.name_of_action(a)) for a in listed.tolist() if not np.isnan(q[a])]
        rows += [(f"Q {name}", number(q[a], 4)) for a, name in names]
    return rows


def has_bars(scene: Scene) -> bool:
    tables = scene.tables
    is_mixed = tables.policy is not None and tables.policy.ndim == 2
    return scene.state is not None and (tables.q is not None or is_mixed)


def draw_bars(surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> None:
    """Q-values, or lacking those the policy's probabilities. Of many actions, the best that fit."""
    tables, zoom = scene.tables, view.zoom
    assert scene.state is not None
    here = np.array([scene.state])
    if tables.q is not None:
        title, row = "Q-values", tables.q_at(here)[0]
    else:
        assert tables.policy is not None
        title, row = "Chances", tables.policy[scene.state]
    write_title(surface, area, f"{title} in this state", 15 * zoom, gap=6 * zoom)
    known = np.flatnonzero(np.isfinite(row))
    if not len(known):
        write(surface, "not visited yet", 14 * zoom, FAINT, topleft=area.topleft)
    size, names = 13 * zoom, {a: scene.board.name_of_action(a) for a in known.tolist()}
    # A long name takes a line of its own, above its bar.
    is_long = any(width_of(name, 10 * zoom, True) > area.w * 0.3 for name in names.values())
    line = round(22 * zoom)
    height, (left, length) = (
        line + is_long * round(18 * zoom),
        (0, 0.74) if is_long else (0.32, 0.42),
    )
    shown = np.sort(known[np.argsort(-row[known], kind="stable")[: max(1, area.h // height)]])
    low, high = rounded_out(*extent(np.append(row, 0)))
    best = int(tables.actions_at(here)[0]) if view.arrows else -1
    for k, a in enumerate(shown.tolist()):
        y, is_best = area.y + (k + 1) * height - line / 2, a == best
        at, widest = (area.x, y - height + line), area.w * (1 if is_long else 0.3)
        write(surface, names[a], size, bold=is_best, widest=widest, midleft=at)
        start, end = area.x + area.w * (left + length * (np.sort([0, row[a]]) - low) / (high - low))
        bar = pygame.FRect(start, y - line * 0.32, max(end - start, 1), line * 0.64)
        pygame.draw.rect(surface, TEXT if is_best else GREY, bar)
        text = number(row[a], 4)
        write(surface, text, size, bold=is_best, widest=area.w * 0.24, midright=(area.right, y))


def draw_curve(surface: pygame.Surface, plot: pygame.Rect, curve: Curve, zoom: float) -> None:
    small = 13 * zoom
    write_title(surface, plot, curve.title, 16 * zoom, gap=12 * zoom)
    ends, means, smooth = curve.points() if curve.count else np.zeros((3, 0))
    low, high = extent(means) if (knee := log_threshold(means)) else rounded_out(*extent(means))
    levels = np.array([high, (low + high) / 2, low])
    if knee:  # asinh is logarithmic away from zero
        means, smooth = np.arcsinh(means / knee), np.arcsinh(smooth / knee)
        low, high = extent(means)
        levels[1] = knee * np.sinh((low + high) / 2)
    ticks = [*map(number, levels)]
    indent = round(max(36 * zoom, *(width_of(tick, small) for tick in ticks)) + 6 * zoom)
    plot = cut(plot, right=plot.w - indent)
    below = cut(plot, bottom=22 * zoom).y + 4 * zoom
    draw_box(surface, plot, WHITE, RULE)
    if not curve.count:
        text = f"no {curve.unit} has finished"
        write(surface, text, small, FAINT, widest=plot.w - 8, center=plot.center)
        return
    for text, y in zip(ticks, (plot.top, plot.centery, plot.bottom - 1), strict=True):
        pygame.draw.line(surface, RULE, (plot.left, y), (plot.right - 1, y))
        write(surface, text, small, FAINT, midright=(plot.left - 5 * zoom, y))
    write(surface, "1", small, FAINT, topleft=(plot.left, below))
    text = f"{curve.unit} {curve.count:,}"
    write(surface, text, small, FAINT, widest=plot.w * 0.7, topright=(plot.right, below))

    inner = plot.inflate(-6, -6)
    x = inner.x + (ends - ends[0]) / max(ends[-1] - ends[0], 1) * inner.w
    for values, colour, width in (means, PALE, 1), (smooth, ACCENT, round(2.4 * zoom)):
        share = np.clip(np.nan_to_num((values - low) / (high - low)), 0, 1)
        line = list(zip(x.tolist(), (inner.bottom - share * inner.h).tolist(), strict=True))
        if len(line) > 1:
            pygame.draw.lines(surface, colour, False, line, width)
    pygame.draw.aacircle(surface, ACCENT, line[-1], 3.5 * zoom)
