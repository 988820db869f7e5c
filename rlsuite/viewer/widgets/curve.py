"""Draws a learning curve."""

import numpy as np
import pygame

from rlsuite.palette import ACCENT, FAINT, PALE, RULE, WHITE
from rlsuite.viewer.drawing.scales import extent, rounded_out
from rlsuite.viewer.drawing.shapes import cut, draw_box
from rlsuite.viewer.drawing.text import number, width_of, write, write_title
from rlsuite.viewer.scene.curve import Curve


def draw_curve(surface: pygame.Surface, plot: pygame.Rect, curve: Curve, zoom: float) -> None:
    small = 13 * zoom
    write_title(surface, plot, curve.title, 16 * zoom, gap=12 * zoom)
    ends, means, smooth = curve.points() if curve.count else np.zeros((3, 0))
    # The range leaves out the first episodes and the oddest, which would flatten all the rest.
    later, odd = len(means) // 12 * curve.smooths, len(means) // 20
    usual = np.sort(means[later:])[odd : -odd or None]
    low, high = rounded_out(*extent(np.append(smooth[2 * later :], usual)))
    ticks, slack = [number(value) for value in (high, (low + high) / 2, low)], 1e-6 * (high - low)
    # The line is held to the edge where it goes beyond.
    ticks[0] = "≥" * bool((smooth > high + slack).any()) + ticks[0]
    ticks[2] = "≤" * bool((smooth < low - slack).any()) + ticks[2]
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
