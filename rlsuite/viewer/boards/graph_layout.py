"""The geometry of a graph's picture. A point on it is a complex number, x + iy."""

from typing import NamedTuple, Self

import numpy as np
import pygame

from rlsuite.arrays import Floats
from rlsuite.viewer.boards.grid_picture import AGENT, FLOOR, TEXT, WALL, font
from rlsuite.viewer.drawing import text as style
from rlsuite.viewer.drawing.text import Colour

_WIDTH, _TALLEST, _MARGIN = 880, 720, 100


class Arrow(NamedTuple):
    action: int
    target: int
    ends: bool
    colour: Colour
    label: str


def _unit(z: complex) -> complex:
    return z / abs(z) if abs(z) > 1e-9 else -1j


def _xy(z: complex) -> tuple[float, float]:
    return z.real, z.imag


def _square(centre: complex, half: float) -> pygame.FRect:
    return pygame.FRect(centre.real - half, centre.imag - half, 2 * half, 2 * half)


def _points(n_states: int, places: Floats | None) -> np.ndarray:
    ring = -np.exp(2j * np.pi * np.arange(n_states) / n_states)
    return ring if places is None else places @ np.array([1, 1j])


def _scale(points: np.ndarray, width: float, height: float) -> float:
    return min(width / max(np.ptp(points.real), 1e-9), height / max(np.ptp(points.imag), 1e-9))


class GraphLayout:
    def __init__(self, size: tuple[int, int], points: np.ndarray, is_ring: bool) -> None:
        self.is_ring = is_ring
        low = complex(points.real.min(), points.imag.min())
        high = complex(points.real.max(), points.imag.max())
        self.at = points - (low + high) / 2 + complex(*size) / 2
        self.gap = abs(self.at[1:] - self.at[0]).min(initial=size[0])
        self.radius = float(np.clip(self.gap * 0.24, 2, 34))
        self._arch, self._highest_arch = 0.1, float(size[1])  # of an arrow that skips states
        self.picture = pygame.Surface(size)
        self.picture.fill(FLOOR)
        self._font = font(18)
        self._taken: list[pygame.FRect] = []

    @classmethod
    def snug(cls, n_states: int, places: Floats | None) -> Self:
        """No taller than its states need."""
        points, width = _points(n_states, places), _TALLEST if places is None else _WIDTH
        points = points * _scale(points, width - 2 * _MARGIN, _TALLEST - 2 * _MARGIN)
        height = 2 * int(max(np.ptp(points.imag) / 2 + _MARGIN, 180))
        return cls((_WIDTH, height), points, places is None)

    @classmethod
    def filling(
        cls, size: tuple[int, int], n_states: int, places: Floats | None, zoom: float
    ) -> Self:
        """Of a given size, with states large enough to hold numbers."""
        points = _points(n_states, places)
        margin = min((90 if n_states <= 24 else 46) * zoom, min(size) / 4)
        points = points * _scale(
            points, size[0] - (3.4 if places is None else 2) * margin, size[1] - 2 * margin
        )
        self = cls(size, points, places is None)
        self.radius = float(np.clip(self.gap * (0.28 if n_states <= 24 else 0.34), 2, margin / 2))
        self._arch, self._highest_arch = 0.16, min(self.gap * 0.6, margin)
        self._font = style.font(round(13 * zoom))
        self._taken = [_square(at, self.radius * 0.9) for at in self.at]
        return self

    def path(self, s: int, target: int, k: int, count: int, two_way: bool) -> np.ndarray:
        """The kth of `count` curves. They bow to their left to clear other states and arrows."""
        a, b = self.at[s], self.at[target]
        length = abs(b - a)
        skips = not self.is_ring and length > 1.5 * self.gap
        rank = k + 0.6 if two_way or skips else k - (count - 1) / 2
        bow = rank * min(26, length / 4, 200 / count) + skips * min(
            length * self._arch, self._highest_arch
        )
        pull = (a + b) / 2 - 2j * _unit(b - a) * bow
        t = np.linspace(0, 1, 61)
        path = (1 - t) ** 2 * a + 2 * t * (1 - t) * pull + t**2 * b
        return path[(abs(path - a) > self.radius) & (abs(path - b) > self.radius + 1)]

    def return_path(self, s: int, k: int, count: int, ends: bool) -> np.ndarray:
        """The kth of a state's `count` outcomes that stay in it: a loop, or a spoke if it ends."""
        a, radius = self.at[s], self.radius
        way = _unit(a - self.at.mean()) if self.is_ring else 1j if ends else -1j
        way *= np.exp(1j * (k - (count - 1) / 2) * min(1.1, 2 * np.pi / count))
        if ends:
            return a + way * np.linspace(radius, min(self.gap * 0.7, radius + 60), 10)
        path = a + way * radius * (1.3 - 0.55 * np.exp(np.linspace(0, 2j * np.pi, 41)))
        return path[abs(path - a) > radius]

    def arrow(self, path: np.ndarray, colour: Colour, to_square: bool, is_thick: bool) -> None:
        if len(path) < 4:
            return
        pygame.draw.aalines(self.picture, colour, False, list(map(_xy, path)))
        if is_thick:
            pygame.draw.lines(self.picture, colour, False, list(map(_xy, path[:-2])), width=4)
        back = _unit(path[-4] - path[-1]) * min(9 + 6 * is_thick, abs(path[-1] - path[0]) * 0.6)
        head = path[-1] + back * np.array([0, 1 + 0.4j, 1 - 0.4j])
        pygame.draw.polygon(self.picture, colour, list(map(_xy, head)))
        if to_square:
            pygame.draw.rect(self.picture, WALL, _square(path[-1] - back / 2, 4))

    def state(self, s: int, name: str, here: bool, terminal: bool) -> None:
        at, radius = self.at[s], self.radius
        fill = AGENT if here else WALL if terminal else (255, 255, 255)
        if terminal:
            pygame.draw.rect(self.picture, fill, _square(at, radius * 0.92))
        else:
            pygame.draw.aacircle(self.picture, fill, _xy(at), radius)
            pygame.draw.aacircle(self.picture, TEXT, _xy(at), radius, width=1)
        self._taken.append(_square(at, radius * 0.9))
        if radius >= 10:
            text = self._text(name, FLOOR if here or terminal else TEXT, widest=2 * radius - 5)
            self.picture.blit(text, text.get_frect(center=_xy(at)))

    def label(self, arrow: Arrow, path: np.ndarray, s: int) -> None:
        """Write beside the arrow, at the first free spot. With none free, leave it unlabelled."""
        text = self._text(arrow.label, arrow.colour)
        half, air = len(path) // 2, 20 if arrow.ends and arrow.target == s else 10
        spots = [(path[i], -1j * _unit(path[-1] - path[0])) for i in (half, half // 2, -half // 2)]
        if arrow.target == s:
            tip = path[-1 if arrow.ends else half]
            spots = [(tip, _unit(tip - self.at[s]))]
        for spot, way in spots:
            clear = way * (abs(way.real) * text.get_width() / 2 + air)
            box = text.get_frect(center=_xy(spot + clear))
            box.clamp_ip(self.picture.get_rect())
            if box.collidelist(self._taken) < 0:
                self._taken.append(box)
                self.picture.blit(text, box)
                return

    def key(self, words: list[tuple[str, Colour]]) -> None:
        x, y = 12, self.picture.get_height() - 24
        for word, colour in words:
            x += self.picture.blit(self._text(word, colour), (x, y)).width + 12

    def _text(self, text: str, colour: Colour, widest: float = 300) -> pygame.Surface:
        shown = text = style.printable(text[:80])
        while self._font.size(shown)[0] > widest and len(text) > 1:
            text = text[:-1]
            shown = text + "…"
        return self._font.render(shown, True, colour)
