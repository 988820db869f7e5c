"""Draws any MDP as states and arrows. A point on the picture is a complex number, x + iy."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pygame

from rlsuite.arrays import Floats
from rlsuite.mdp.model import MDP
from rlsuite.viewer.grid_picture import AGENT, FLOOR, INK, WALL, font

Colour = tuple[int, int, int]

# One for each action, distinct under the common kinds of colour blindness.
_COLOURS = ((0, 114, 178), (213, 94, 0), (0, 140, 100), (180, 90, 150), (170, 120, 0), (90, 90, 90))
_WIDTH, _TALLEST, _MARGIN = 880, 720, 100
# Past these the picture shows less: no labels, only the agent's arrows, only its neighbours.
_MOST_LABELS, _MOST_ARROWS, _MOST_STATES = 32, 120, 500


class _Arrow(NamedTuple):
    target: int
    ends: bool
    colour: Colour
    label: str


def draw_graph(mdp: MDP, state: int, places: Floats | None = None) -> np.ndarray:
    """An (height, width, 3) picture, with the agent in `state`. Squares end the episode."""
    canvas = _Canvas(mdp.n_states, places)
    everything = len(mdp.next_state) <= _MOST_ARROWS
    bundles = defaultdict(list)
    for s in range(mdp.n_states) if everything else [state]:
        for arrow in _arrows(mdp, s):
            bundles[s, arrow.target].append(arrow)

    labels = []
    for (s, target), bundle in bundles.items():
        alike = len(bundle) > 3 and len({arrow.label for arrow in bundle}) == 1
        for k, arrow in enumerate(bundle):
            if s == target:
                path = canvas.return_path(s, k, len(bundle), arrow.ends)
            else:
                path = canvas.path(s, target, k, len(bundle), two_way=(target, s) in bundles)
            canvas.arrow(path, arrow.colour, to_square=s == target and arrow.ends)
            if arrow.label and len(path) and not (alike and k < len(bundle) - 1):
                labels.append((arrow, path, s))

    nearby = {state} | {target for _, target in bundles}
    for s in range(mdp.n_states) if mdp.n_states <= _MOST_STATES else nearby:
        canvas.state(s, mdp.name_of_state(s), here=s == state, terminal=_is_terminal(mdp, s))
    if everything and len(labels) <= _MOST_LABELS and canvas.radius > 20:
        for arrow, path, s in labels:
            canvas.label(arrow, path, s)

    key = [(f"{mdp.n_actions:,} actions", INK)]
    if mdp.n_actions <= len(_COLOURS):
        key = [
            ("actions:", INK),
            *((mdp.name_of_action(a), _COLOURS[a]) for a in range(mdp.n_actions)),
        ]
    if not everything:
        key.append((f"(arrows from state {mdp.name_of_state(state)} only)", INK))
    canvas.key(key)
    return pygame.surfarray.array3d(canvas.picture).swapaxes(0, 1).copy()


def _outcomes(mdp: MDP, s: int) -> slice:
    return slice(mdp.offsets[s * mdp.n_actions], mdp.offsets[(s + 1) * mdp.n_actions])


def _is_terminal(mdp: MDP, s: int) -> bool:
    own = _outcomes(mdp, s)
    return bool((mdp.terminated[own] & (mdp.next_state[own] == s) & (mdp.reward[own] == 0)).all())


def _arrows(mdp: MDP, s: int) -> list[_Arrow]:
    if _is_terminal(mdp, s):
        return []
    own, arrows = _outcomes(mdp, s), []
    stride = math.ceil((own.stop - own.start) / _MOST_ARROWS)
    for i in range(own.start, own.stop, stride):
        action = int(mdp.offsets.searchsorted(i, side="right") - 1) % mdp.n_actions
        noise = 0 if mdp.reward_std is None else mdp.reward_std[i]
        parts = [f"{100 * mdp.probability[i]:.3g}%"] if mdp.probability[i] < 1 else []
        if mdp.reward[i] or noise:
            parts.append(f"{mdp.reward[i]:+.3g}" + (f" ± {noise:.2g}" if noise else ""))
        colour = _COLOURS[action % len(_COLOURS)]
        target, ends = int(mdp.next_state[i]), bool(mdp.terminated[i])
        arrows.append(_Arrow(target, ends, colour, ", ".join(parts)))
    return arrows


def _unit(z: complex) -> complex:
    return z / abs(z) if abs(z) > 1e-9 else -1j


def _xy(z: complex) -> tuple[float, float]:
    return z.real, z.imag


def _square(centre: complex, half: float) -> pygame.FRect:
    return pygame.FRect(centre.real - half, centre.imag - half, 2 * half, 2 * half)


class _Canvas:
    def __init__(self, n_states: int, places: Floats | None) -> None:
        self.is_ring = places is None
        ring = -np.exp(2j * np.pi * np.arange(n_states) / n_states)
        points = ring if places is None else places @ np.array([1, 1j])
        wide, tall = np.ptp(points.real), np.ptp(points.imag)
        room = (_TALLEST if self.is_ring else _WIDTH) - 2 * _MARGIN, _TALLEST - 2 * _MARGIN
        scale = min(room[0] / max(wide, 1e-9), room[1] / max(tall, 1e-9))
        height = 2 * int(max(tall * scale / 2 + _MARGIN, 180))
        middle = complex(points.real.min() + wide / 2, points.imag.min() + tall / 2)
        self.at = (points - middle) * scale + complex(_WIDTH, height) / 2
        self.gap = abs(self.at[1:] - self.at[0]).min(initial=_WIDTH)
        self.radius = float(np.clip(self.gap * 0.24, 2, 34))
        self.picture = pygame.Surface((_WIDTH, height))
        self.picture.fill(FLOOR)
        self._font = font(18)
        self._taken: list[pygame.FRect] = []

    def path(self, s: int, target: int, k: int, count: int, two_way: bool) -> np.ndarray:
        """The kth of `count` curves. They bow to their left to clear other states and arrows."""
        a, b = self.at[s], self.at[target]
        length = abs(b - a)
        skips = not self.is_ring and length > 1.5 * self.gap
        rank = k + 0.6 if two_way or skips else k - (count - 1) / 2
        bow = rank * min(26, length / 4, 200 / count) + skips * length / 10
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

    def arrow(self, path: np.ndarray, colour: Colour, to_square: bool) -> None:
        if len(path) < 4:
            return
        pygame.draw.aalines(self.picture, colour, False, list(map(_xy, path)))
        back = _unit(path[-4] - path[-1]) * min(9, abs(path[-1] - path[0]) * 0.6)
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
            pygame.draw.aacircle(self.picture, INK, _xy(at), radius, width=1)
        self._taken.append(_square(at, radius * 0.9))
        if radius >= 10:
            text = self._text(name, FLOOR if here or terminal else INK, widest=2 * radius - 5)
            self.picture.blit(text, text.get_frect(center=_xy(at)))

    def label(self, arrow: _Arrow, path: np.ndarray, s: int) -> None:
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
            if box.collidelist(self._taken) < 0:
                self._taken.append(box)
                self.picture.blit(text, box)
                return

    def key(self, words: list[tuple[str, Colour]]) -> None:
        x, y = 12, self.picture.get_height() - 24
        for word, colour in words:
            x += self.picture.blit(self._text(word, colour), (x, y)).width + 12

    def _text(self, text: str, colour: Colour, widest: float = 300) -> pygame.Surface:
        shown = text = "".join(letter if letter.isprintable() else "?" for letter in text[:80])
        while self._font.size(shown)[0] > widest and len(text) > 1:
            text = text[:-1]
            shown = text + "…"
        return self._font.render(shown, True, colour)
