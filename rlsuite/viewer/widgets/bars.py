"""One state's actions, as bars."""

import numpy as np
import pygame

from rlsuite.palette import FAINT, GREY, TEXT
from rlsuite.viewer.drawing.scales import extent, rounded_out
from rlsuite.viewer.drawing.text import number, write, write_title
from rlsuite.viewer.scene import Scene, View


def has_bars(scene: Scene) -> bool:
    tables = scene.tables
    has_chances = tables.policy is not None and tables.policy.ndim == 2
    return scene.state is not None and (tables.q is not None or has_chances)


def draw_bars(surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> None:
    """Q-values, or lacking those the policy's chances. Of many actions, the best that fit."""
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
    size, height = 13 * zoom, round(22 * zoom)
    shown = np.sort(known[np.argsort(-row[known], kind="stable")[: max(1, area.h // height)]])
    low, high = rounded_out(*extent(np.append(row, 0)))
    best = int(tables.actions_at(here)[0]) if view.arrows else -1
    for k, a in enumerate(shown.tolist()):
        y, name, is_best = area.y + (k + 0.5) * height, scene.board.name_of_action(a), a == best
        write(surface, name, size, bold=is_best, widest=area.w * 0.3, midleft=(area.x, y))
        start, end = area.x + area.w * (0.32 + 0.42 * (np.sort([0, row[a]]) - low) / (high - low))
        bar = pygame.FRect(start, y - height * 0.32, max(end - start, 1), height * 0.64)
        pygame.draw.rect(surface, TEXT if is_best else GREY, bar)
        text = number(row[a], 4)
        write(surface, text, size, bold=is_best, widest=area.w * 0.24, midright=(area.right, y))
