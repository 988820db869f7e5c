"""One state's actions, as bars."""

import numpy as np
import pygame

from rlsuite.viewer.drawing import scales
from rlsuite.viewer.drawing import text as style
from rlsuite.viewer.drawing.scales import Scale
from rlsuite.viewer.drawing.text import write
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
    title += " in this state"
    top = write(surface, title, 15 * zoom, bold=True, widest=area.w, topleft=area.topleft).bottom
    top, height = top + round(6 * zoom), round(22 * zoom)
    known = np.flatnonzero(np.isfinite(row))
    if not len(known):
        write(surface, "not visited yet", 14 * zoom, style.FAINT, topleft=(area.x, top))
        return
    room = max(1, (area.bottom - top) // height)
    shown = np.sort(known[np.argsort(-row[known], kind="stable")[:room]]).tolist()
    low, high = scales.extent(row)
    scale = Scale("value", *scales.rounded_out(min(low, 0), max(high, 0)))
    best = tables.actions_at(here)[0] if view.arrows else -1
    left, width = area.x + area.w * 0.32, area.w * 0.42

    def x_of(value: float) -> float:
        return left + width * (value - scale.low) / (scale.high - scale.low)

    for k, a in enumerate(shown):
        y, value, is_best = top + (k + 0.5) * height, float(row[a]), bool(a == best)
        name, size = scene.board.name_of_action(a), 13 * zoom
        write(surface, name, size, bold=is_best, widest=area.w * 0.3, midleft=(area.x, y))
        start, end = sorted([x_of(0), x_of(value)])
        bar = pygame.FRect(start, y - height * 0.32, max(end - start, 1), height * 0.64)
        pygame.draw.rect(surface, style.TEXT if is_best else (160, 165, 174), bar)
        text, at = style.number(value, 4), (area.right, y)
        write(surface, text, size, bold=is_best, widest=area.w * 0.24, midright=at)
