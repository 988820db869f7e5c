"""A finite world that is not a grid, as states and arrows, coloured by a layer."""

import itertools
import math
import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pygame

from rlsuite import palette
from rlsuite.arrays import Floats, rows_of_entries
from rlsuite.models.mdp import MDP
from rlsuite.palette import AGENT, BACKGROUND, HIGHLIGHT, RULE, TEXT, WALL, WHITE, Colour
from rlsuite.viewer import scales
from rlsuite.viewer.drawing import (
    SMALLEST,
    Point,
    cut,
    draw_agent,
    label,
    put,
    width_of,
    wrapped,
    write,
)
from rlsuite.viewer.scene import Board, Legend, LegendEntry, Scene, View
from rlsuite.viewer.screen import draw_bars, has_bars

# Darker than in a plot, since these lines are thin and their labels small.
COLOURS = [(r * 6 // 7, g * 6 // 7, b * 6 // 7) for r, g, b in palette.parse(palette.SERIES)]
MOST_STATES, _MOST_IN_A_LINE = 1000, 24
# Past these the picture shows less: no labels, and only the agent's arrows.
_MOST_LABELS, _MOST_ARROWS = 32, 120
_EVERY_ACTION = -2  # in place of a state's best one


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
    """Where the states and arrows lie. A point is a complex number, x + iy."""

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


class Arrow(NamedTuple):
    """One outcome, labelled with its probability and its reward."""

    path: np.ndarray
    colour: Colour
    is_thick: bool
    loops_at: complex | None  # its state, if it leads back there
    is_spoke: bool  # whether it stays in its state and ends the episode
    words: str


def short_name(name: str) -> str:
    """A node has room for only the values of a state such as "S(wear=2, spare=1)"."""
    return re.sub(r"^\w+|\w+=", "", name) if re.match(r"\w+\(\w+=", name) else name


def terminal_states(mdp: MDP) -> list[bool]:
    source = rows_of_entries(mdp.offsets) // mdp.n_actions
    goes_on = ~mdp.terminated | (mdp.next_state != source) | (mdp.reward != 0)
    return (np.bincount(source[goes_on], minlength=mdp.n_states) == 0).tolist()


def arrows_of(mdp: MDP, layout: GraphLayout, best: dict[int, int]) -> list[Arrow]:
    """From each state in `best`. Of a state's many, only its best action's, and none for −1."""
    bundles, arrows = defaultdict(list), []
    for s, a in best.items():
        own = mdp.offsets[s * mdp.n_actions :][: mdp.n_actions + 1].tolist()
        outcomes = range(own[0], own[-1])
        if a != _EVERY_ACTION and len(outcomes) > _MOST_LABELS:
            outcomes = range(own[a], own[a + 1]) if a >= 0 else range(0)
        for i in outcomes[:: math.ceil(len(outcomes) / _MOST_ARROWS) or 1]:
            bundles[s, int(mdp.next_state[i])].append(i)
    for (s, target), bundle in bundles.items():
        words = [_words(mdp, i) for i in bundle]
        if len(bundle) > 3 and len(set(words)) == 1:
            words[:-1] = [""] * (len(bundle) - 1)
        for k, i in enumerate(bundle):
            a = int(mdp.offsets.searchsorted(i, side="right") - 1) % mdp.n_actions
            if s == target:
                home, ends = layout.at[s], bool(mdp.terminated[i])
                path = layout.return_path(s, k, len(bundle), ends)
            else:
                home, ends = None, False
                path = layout.path(s, target, k, len(bundle), two_way=(target, s) in bundles)
            colour = COLOURS[a % len(COLOURS)]
            arrows.append(Arrow(path, colour, a == best[s], home, ends, words[k]))
    return [arrow for arrow in arrows if len(arrow.path) >= 4]


def _words(mdp: MDP, i: int) -> str:
    noise = 0 if mdp.reward_std is None else mdp.reward_std[i]
    parts = [f"{100 * mdp.probability[i]:.3g}%"] if mdp.probability[i] < 1 else []
    if mdp.reward[i] or noise:
        parts.append(f"{mdp.reward[i]:+.3g}" + (f" ± {noise:.2g}" if noise else ""))
    return ", ".join(parts)


def draw_arrows(surface: pygame.Surface, arrows: list[Arrow]) -> None:
    for path, colour, is_thick, _, is_spoke, _ in arrows:
        pygame.draw.aalines(surface, colour, False, list(map(xy, path)))
        if is_thick:
            pygame.draw.lines(surface, colour, False, list(map(xy, path[:-2])), width=4)
        back = unit(path[-4] - path[-1]) * min(9 + 6 * is_thick, abs(path[-1] - path[0]) * 0.6)
        head = path[-1] + back * np.array([0, 1 + 0.4j, 1 - 0.4j])
        pygame.draw.polygon(surface, colour, list(map(xy, head)))
        if is_spoke:
            pygame.draw.rect(surface, WALL, square(path[-1] - back / 2, 4))


def square(centre: complex, half: float) -> pygame.FRect:
    return pygame.FRect(centre.real - half, centre.imag - half, 2 * half, 2 * half)


def draw_labels(
    surface: pygame.Surface, arrows: list[Arrow], layout: GraphLayout, size: int
) -> None:
    """Each beside its arrow, at the first free spot. With none free, it is left out."""
    arrows = [arrow for arrow in arrows if arrow.words]
    if len(arrows) > _MOST_LABELS or layout.radius <= 20:
        return
    taken = [square(at, layout.radius * 0.9) for at in layout.at]
    for path, colour, _, home, is_spoke, words in arrows:
        text, half = label(words, size, colour, False, 300), len(path) // 2
        spots = [(path[i], -1j * unit(path[-1] - path[0])) for i in (half, half // 2, -half // 2)]
        if home is not None:
            tip = path[-1 if is_spoke else half]
            spots = [(tip, unit(tip - home))]
        gaps = 20 if is_spoke else 10, layout.radius + 9  # close by, or else clear of the states
        for air, (spot, way) in itertools.product(gaps, spots):
            clear = way * (abs(way.real) * text.get_width() / 2 + air)
            box = text.get_frect(center=xy(spot + clear)).clamp(surface.get_rect())
            if box.collidelist(taken) < 0:
                taken.append(box)
                surface.blit(text, box)
                break


class GraphBoard(Board):
    mdp: MDP

    def __init__(self, mdp: MDP, places: Floats | None) -> None:
        self.mdp, self._places = mdp, folded(mdp.n_states, places)
        self.action_names = mdp.action_names
        self._is_terminal = terminal_states(mdp)
        self._is_whole = len(mdp.next_state) <= _MOST_ARROWS
        self._at = np.zeros(0, complex)  # each state's place on the screen
        self._drawn: object = None

    def state_under(self, point: Point) -> int | None:
        distance = abs(self._at - complex(*point))
        is_near = len(distance) and distance.min() <= self._layout.radius + 2
        return int(distance.argmin()) if is_near else None

    def draw(self, surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> Legend:
        mdp, states = self.mdp, np.arange(self.mdp.n_states)
        if view.layer == "q" and has_bars(scene):
            draw_bars(surface, self._cut_for_bars(area), scene, view)
        has_policy = view.arrows and scene.tables.policy is not None
        # With no best action, a state's many arrows would only hide the values.
        best = np.full(mdp.n_states, _EVERY_ACTION if view.layer == "world" else -1)
        best = (scene.tables.actions_at(states) if has_policy else best).tolist()
        source = int(mdp.start.argmax()) if scene.state is None else scene.state
        sources = range(mdp.n_states) if self._is_whole else [source]
        self._draw_arrows(surface, area, {s: best[s] for s in sources}, view.zoom)

        layer, layout = scales.layer_of(scene.tables, view.layer, states), self._layout
        is_split = layer.numbers.shape[1] > 1
        codes = layer.scale.codes(layer.numbers)
        if layer.is_plain:
            codes[:] = scales.FLOOR
        names_best = has_policy and not self._is_whole and layout.gap >= 40
        for s, at in enumerate(self._at):
            parts = mdp.legal[s] if is_split else [0]
            self._draw_state(surface, s, layer.scale, layer.numbers[s, parts], codes[s, parts])
            if names_best and best[s] >= 0 and not self._is_terminal[s]:
                name, below = mdp.name_of_action(best[s]), xy(at + 1j * layout.radius)
                write(surface, f"→{name}", 11 * view.zoom, widest=layout.gap - 2, midtop=below)
        self._mark(surface, scene)

        keys = [LegendEntry("outline", TEXT, "the end")] * any(self._is_terminal)
        if mdp.n_actions <= len(COLOURS):
            colours = enumerate(COLOURS[: mdp.n_actions])
            keys += [LegendEntry("→", colour, self.name_of_action(a)) for a, colour in colours]
        note = "One stripe for each legal action, in order. " * is_split
        if names_best:
            note += "Under a state is its best action. "
        elif has_policy:
            note += "Thick arrows are the best action's. "
        if not self._is_whole:
            note += f"Arrows from state {self.name_of_state(source)} only."
        return scene.legend(view, layer, keys, note)

    def _cut_for_bars(self, area: pygame.Rect) -> pygame.Rect:
        """A row of states needs the width, and anything else the height."""
        if self._places is not None and not np.ptp(self._places[:, 1]):
            return cut(area, bottom=area.h / 4).scale_by(1 / 3, 0.96)
        return cut(area, right=area.w * 0.28).scale_by(0.92, 1)

    def _draw_arrows(
        self, surface: pygame.Surface, area: pygame.Rect, best: dict[int, int], zoom: float
    ) -> None:
        """Their picture is made again only when they change."""
        if self._drawn != (area.size, best):
            self._drawn, self._picture = (area.size, best), pygame.Surface(area.size)
            self._picture.fill(BACKGROUND)
            self._layout = GraphLayout(area.size, self.mdp.n_states, self._places, zoom)
            live = {s: a for s, a in best.items() if not self._is_terminal[s]}
            found = arrows_of(self.mdp, self._layout, live)
            draw_arrows(self._picture, found)
            if len(best) == self.mdp.n_states:
                draw_labels(self._picture, found, self._layout, round(13 * zoom))
        surface.blit(self._picture, area)
        self._at = self._layout.at + complex(*area.topleft)

    def _draw_state(
        self, surface: pygame.Surface, s: int, scale: scales.Scale, row: Floats, codes: np.ndarray
    ) -> None:
        colours, on_top = scales.colours(scale.ramp), scales.text_colours(scale.ramp)
        at, r, name = self._at[s], self._layout.radius, short_name(self.name_of_state(s))
        if self._is_terminal[s]:
            box = square(at, r * 0.85)
            pygame.draw.rect(surface, WHITE, box)
            pygame.draw.rect(surface, TEXT, box, width=2)
            if r >= 11:
                self._name(surface, at, name, min(r * 0.7, 18), TEXT, box.w - 4, at.imag)
            return
        stripe = 2 * r / len(codes)
        for a, code in enumerate(codes):  # each covers those before it, from its left edge on
            if a == 0 or code != codes[a - 1]:
                surface.set_clip((at.real - r + a * stripe, at.imag - r - 1, 2 * r + 2, 2 * r + 3))
                pygame.draw.circle(surface, colours[code], xy(at), r)
        surface.set_clip(None)
        if len(codes) == 2:
            pygame.draw.line(surface, RULE, xy(at), xy(at + 1j * r))
        pygame.draw.aacircle(surface, TEXT, xy(at), r + 0.5, width=1)
        has_numbers = r >= 17 * len(codes) and not np.isnan(row).all()
        if r >= 11:
            colour, y = on_top[codes[len(codes) // 2]], at.imag - r * 0.42 * has_numbers
            size, widest = max(r * 0.38, 10), r * (1.5 if has_numbers else 1.9)
            if name.startswith("(") and width_of(name, size) > widest:
                name = name.removeprefix("(").removesuffix(")")
            self._name(surface, at, name, size, colour, widest, y, bold=r > 20)
        for a, value in enumerate(row.tolist() if has_numbers else ()):
            if not math.isnan(value):
                place = at.real - r + (a + 0.5) * stripe, at.imag + r * 0.25
                text, size = scale.text(value), max(r * 0.4 / len(codes) ** 0.5, 10)
                write(surface, text, size, on_top[codes[a]], widest=stripe * 0.9, center=place)

    def _name(
        self,
        surface: pygame.Surface,
        at: complex,
        name: str,
        size: float,
        colour: Colour,
        widest: float,
        y: float,
        bold: bool = False,
    ) -> None:
        """In the state, or if it is too long for that, beside it where there is room."""
        radius, gap = self._layout.radius, self._layout.gap
        small, room = max(min(radius * 0.3, 13), SMALLEST), min(gap - 6, 5 * radius)
        lines = wrapped(name, small, room)
        fits = width_of(name, max(size * 0.6, small), bold) <= widest
        if fits or 1.2 * small * len(lines) > gap - 2 * radius:
            write(surface, name, size, colour, bold=bold, widest=widest, center=(at.real, y))
            return
        is_below = self._is_whole and at.imag > self._at.imag.mean() + radius  # away from arrows
        top = at.imag + radius + 4 if is_below else at.imag - radius - 5 - 1.2 * small * len(lines)
        for k, line in enumerate(lines):
            text = label(line, round(small), TEXT, False, int(room))
            box = text.get_rect(midtop=(at.real, top + 1.2 * small * k))
            surface.fill(BACKGROUND, box := box.clamp(surface.get_rect()))  # over any arrow
            put(surface, text, box)

    def _mark(self, surface: pygame.Surface, scene: Scene) -> None:
        at, radius = self._at, self._layout.radius
        rings = dict.fromkeys(scene.highlighted, HIGHLIGHT)
        if scene.focus:
            rings[scene.focus.s] = AGENT
        for s, colour in rings.items():
            pygame.draw.aacircle(surface, colour, xy(at[s]), radius + 3, width=3)
        if scene.state is not None:
            place = at[scene.state]
            if scene.move:
                place += (at[scene.move.s] - place) * scene.way_left
            # On the rim, clear of the numbers.
            draw_agent(surface, xy(place + radius * (0.8 + 0.8j)), max(radius * 0.3, 5))
