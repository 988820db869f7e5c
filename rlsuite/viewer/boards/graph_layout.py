"""Where a graph's states and arrows lie. A point is a complex number, x + iy."""

import math

import numpy as np

from rlsuite.arrays import Floats

_MOST_IN_A_LINE = 24


def unit(z: complex) -> complex:
    return z / abs(z) if abs(z) > 1e-9 else -1j


def xy(z: complex) -> tuple[float, float]:
    return z.real, z.imag


def folded(n_states: int, places: Floats | None) -> Floats | None:
    """A long line or a large ring would leave each state a dot, so it is folded into rows."""
    if n_states <= _MOST_IN_A_LINE or (places is not None and np.ptp(places, axis=0).all()):
        return places
    return np.column_stack(np.divmod(np.arange(n_states), math.ceil((1.8 * n_states) ** 0.5))[::-1])


def fitted(n_states: int, places: Floats | None, width: float, height: float) -> np.ndarray:
    """The states around zero, as far apart as fits. Without `places` they form a ring."""
    ring = -np.exp(2j * np.pi * np.arange(n_states) / n_states)
    points = ring if places is None else places @ np.array([1, 1j])
    x, y = points.real, points.imag
    scale = min(width / max(np.ptp(x), 1e-9), height / max(np.ptp(y), 1e-9))
    return (points - complex(x.min() + x.max(), y.min() + y.max()) / 2) * scale


class GraphLayout:
    def __init__(self, size: tuple[int, int], n: int, places: Floats | None, zoom: float) -> None:
        self._is_ring, is_small = places is None, n <= _MOST_IN_A_LINE
        margin = min((90 if is_small else 46) * zoom, min(size) / 4)
        room = size[0] - (3.4 if self._is_ring else 2) * margin, size[1] - 2 * margin
        self.at = fitted(n, places, *room) + complex(*size) / 2
        self.gap = abs(self.at[1:] - self.at[0]).min(initial=size[0])
        self.radius = float(np.clip(self.gap * (0.28 if is_small else 0.34), 2, margin / 2))
        self._highest_arch = min(self.gap * 0.6, margin)  # of an arrow that skips states

    def path(self, s: int, target: int, k: int, count: int, two_way: bool) -> np.ndarray:
        """The kth of `count` curves. They bow to their left to clear other states and arrows."""
        a, b = self.at[s], self.at[target]
        length = abs(b - a)
        skips = not self._is_ring and length > 1.5 * self.gap
        rank = k + 0.6 if two_way or skips else k - (count - 1) / 2
        arch = skips * min(length * 0.16, self._highest_arch)
        pull = (a + b) / 2 - 2j * unit(b - a) * (rank * min(26, length / 4, 200 / count) + arch)
        t = np.linspace(0, 1, 61)
        path = (1 - t) ** 2 * a + 2 * t * (1 - t) * pull + t**2 * b
        return path[(abs(path - a) > self.radius) & (abs(path - b) > self.radius + 1)]

    def return_path(self, s: int, k: int, count: int, ends: bool) -> np.ndarray:
        """The kth of a state's `count` outcomes that stay in it: a loop, or a spoke if it ends."""
        a, radius = self.at[s], self.radius
        way = unit(a - self.at.mean()) if self._is_ring else 1j if ends else -1j
        way *= np.exp(1j * (k - (count - 1) / 2) * min(1.1, 2 * np.pi / count))
        if ends:
            return a + way * np.linspace(radius, min(self.gap * 0.7, radius + 60), 10)
        path = a + way * radius * (1.3 - 0.55 * np.exp(np.linspace(0, 2j * np.pi, 41)))
        return path[abs(path - a) > radius]
