"""A learning curve, which takes the same memory and time to draw however long it grows."""

from collections.abc import Sequence

import numpy as np
import pygame

from rlsuite.arrays import Floats
from rlsuite.viewer.drawing import text as style
from rlsuite.viewer.drawing.scales import extent, rounded_out
from rlsuite.viewer.drawing.text import number, write

_MOST_POINTS = 512


class Curve:
    """Each point is the mean of `width` values, and `width` doubles when there are too many."""

    def __init__(self, title: str, unit: str, smooths: bool = True) -> None:
        self.title, self.unit, self.smooths = title, unit, smooths
        self.count, self.width = 0, 1
        self._sums = np.zeros(_MOST_POINTS)

    def extend(self, values: Sequence[float] | Floats) -> None:
        first, self.count = self.count, self.count + len(values)
        while self.count > self.width * _MOST_POINTS:
            halved = self._sums.reshape(-1, 2).sum(axis=1)
            self._sums, self.width = np.append(halved, np.zeros_like(halved)), 2 * self.width
        if len(values):
            points = np.arange(first, self.count) // self.width
            self._sums += np.bincount(points, values, _MOST_POINTS)

    def points(self) -> tuple[Floats, Floats, Floats]:
        """Where each point ends, its mean, and a running mean."""
        ends = np.minimum(np.arange(0, self.count, self.width) + self.width, self.count)
        sums, sizes = self._sums[: len(ends)], np.diff(ends, prepend=0)
        window = np.ones(1 + len(ends) // 12 if self.smooths else 1)
        total, weight = (np.convolve(each, window)[: len(ends)] for each in (sums, sizes))
        return ends, sums / sizes, total / weight

    def _range(self, means: Floats, smooth: Floats) -> tuple[float, float]:
        """Leaves out the first episodes and the oddest, which would flatten all the rest."""
        later = len(means) // 12 * self.smooths
        usual, odd = np.sort(means[later:]), len(means) // 20
        return rounded_out(*extent(np.append(smooth[2 * later :], usual[odd : len(usual) - odd])))

    @property
    def is_flat(self) -> bool:
        return self.count > 0 and bool(np.ptp(self.points()[1]) < 1e-9)

    def draw(self, surface: pygame.Surface, area: pygame.Rect, zoom: float) -> None:
        small = 13 * zoom
        top = write(
            surface, self.title, 16 * zoom, bold=True, widest=area.w, topleft=area.topleft
        ).bottom + round(12 * zoom)
        ends, means, smooth = self.points() if self.count else np.zeros((3, 0))
        low, high = self._range(means, smooth)
        ticks = [number(value) for value in (high, (low + high) / 2, low)]
        if len(smooth):  # the line is held to the edge where it goes beyond
            slack = 1e-6 * (high - low)
            ticks[0] = "≥" * bool(smooth.max() > high + slack) + ticks[0]
            ticks[2] = "≤" * bool(smooth.min() < low - slack) + ticks[2]
        left = area.x + round(max(36 * zoom, *(style.width_of(t, small) for t in ticks)) + 6 * zoom)
        bottom = area.bottom - round(22 * zoom)
        plot = pygame.Rect(left, top, area.right - left, bottom - top)
        pygame.draw.rect(surface, style.WHITE, plot)
        pygame.draw.rect(surface, style.RULE, plot, width=1)
        if not self.count:
            text = f"no {self.unit} has finished"
            write(surface, text, small, style.FAINT, widest=plot.w - 8, center=plot.center)
            return
        for text, y in zip(ticks, (plot.top, plot.centery, plot.bottom - 1), strict=True):
            pygame.draw.line(surface, style.RULE, (plot.left, y), (plot.right - 1, y))
            write(surface, text, small, style.FAINT, midright=(left - 5 * zoom, y))
        below = plot.bottom + 4 * zoom
        write(surface, "1", small, style.FAINT, topleft=(left, below))
        text = f"{self.unit} {self.count:,}"
        write(surface, text, small, style.FAINT, widest=plot.w * 0.7, topright=(plot.right, below))

        inner = plot.inflate(-6, -6)
        x = inner.x + (ends - ends[0]) / max(ends[-1] - ends[0], 1) * inner.w
        for values, colour, width in (
            (means, style.PALE, 1),
            (smooth, style.ACCENT, round(2.4 * zoom)),
        ):
            share = np.clip(np.nan_to_num((values - low) / (high - low)), 0, 1)
            line = list(zip(x.tolist(), (inner.bottom - share * inner.h).tolist(), strict=True))
            if len(line) > 1:
                pygame.draw.lines(surface, colour, False, line, width)
        pygame.draw.aacircle(surface, style.ACCENT, line[-1], 3.5 * zoom)


class EpisodeCurves:
    def __init__(self) -> None:
        self._returns = Curve("Return of each episode", "episode")
        self._lengths = Curve("Steps in each episode", "episode")

    def of(self, returns: Sequence[float], lengths: Sequence[int]) -> Curve:
        """Where every episode returns the same, as in many mazes, their lengths say more."""
        for curve, values in (self._returns, returns), (self._lengths, lengths):
            curve.extend(np.array(values[curve.count :], np.float64))
        return self._lengths if self._returns.is_flat and self._returns.count > 1 else self._returns
