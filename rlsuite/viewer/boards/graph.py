"""A finite world that is not a grid, as states and arrows, coloured by a layer."""

import math
from typing import Any

import numpy as np
import pygame

from rlsuite.arrays import Floats
from rlsuite.models.mdp import MDP
from rlsuite.palette import AGENT, BACKGROUND, HIGHLIGHT, RULE, TEXT, WHITE
from rlsuite.viewer.boards import graph_arrows as arrows
from rlsuite.viewer.boards.graph_layout import GraphLayout, folded, xy
from rlsuite.viewer.drawing import scales
from rlsuite.viewer.drawing.shapes import Point, cut, draw_agent
from rlsuite.viewer.drawing.text import write
from rlsuite.viewer.scene import Board, Entry, Legend, Scene, View, legend_of
from rlsuite.viewer.widgets.bars import draw_bars, has_bars

MOST_STATES = 1000


class GraphBoard(Board):
    def __init__(self, mdp: MDP, places: Floats | None) -> None:
        self._mdp, self._places = mdp, folded(mdp.n_states, places)
        self.action_names = mdp.action_names
        self._is_terminal = arrows.terminal_states(mdp)
        self._is_whole = len(mdp.next_state) <= arrows.MOST_ARROWS
        self._at = np.zeros(0, complex)  # each state's place on the screen
        self._drawn: object = None

    def name_of_state(self, s: int) -> str:
        return self._mdp.name_of_state(s)

    def state_under(self, point: Point) -> int | None:
        distance = abs(self._at - complex(*point))
        is_near = len(distance) and distance.min() <= self._layout.radius + 2
        return int(distance.argmin()) if is_near else None

    def draw(self, surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> Legend:
        mdp, states = self._mdp, np.arange(self._mdp.n_states)
        if view.layer == "q" and has_bars(scene):
            draw_bars(surface, self._cut_for_bars(area), scene, view)
        has_policy = view.arrows and scene.tables.policy is not None
        # With no best action, a state's many arrows would only hide the values.
        best: list[Any] = [None if view.layer == "world" else -1] * mdp.n_states
        if has_policy:
            best = scene.tables.actions_at(states).tolist()
        source = int(mdp.start.argmax()) if scene.state is None else scene.state
        sources = range(mdp.n_states) if self._is_whole else [source]
        self._draw_arrows(surface, area, {s: best[s] for s in sources}, view.zoom)

        layer, layout = scene.tables.layer(view.layer, states), self._layout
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

        keys = [Entry("outline", TEXT, "the end")] * any(self._is_terminal)
        if mdp.n_actions <= len(arrows.COLOURS):
            colours = enumerate(arrows.COLOURS[: mdp.n_actions])
            keys += [Entry("→", colour, self.name_of_action(a)) for a, colour in colours]
        note = "One stripe for each legal action, in order. " * is_split
        if names_best:
            note += "Under a state is its best action. "
        elif has_policy:
            note += "Thick arrows are the best action's. "
        if not self._is_whole:
            note += f"Arrows from state {self.name_of_state(source)} only."
        return legend_of(scene, view, layer, keys, note)

    def _cut_for_bars(self, area: pygame.Rect) -> pygame.Rect:
        """A row of states needs the width, and anything else the height."""
        if self._places is not None and not np.ptp(self._places[:, 1]):
            return cut(area, bottom=area.h / 4).scale_by(1 / 3, 0.96)
        return cut(area, right=area.w * 0.28).scale_by(0.92, 1)

    def _draw_arrows(
        self, surface: pygame.Surface, area: pygame.Rect, best: dict[int, int | None], zoom: float
    ) -> None:
        """Their picture is made again only when they change."""
        if self._drawn != (area.size, best):
            self._drawn, self._picture = (area.size, best), pygame.Surface(area.size)
            self._picture.fill(BACKGROUND)
            self._layout = GraphLayout(area.size, self._mdp.n_states, self._places, zoom)
            live = {s: a for s, a in best.items() if not self._is_terminal[s]}
            found = arrows.arrows_of(self._mdp, self._layout, live)
            arrows.draw_arrows(self._picture, found)
            if len(best) == self._mdp.n_states:
                arrows.draw_labels(self._picture, found, self._layout, round(13 * zoom))
        surface.blit(self._picture, area)
        self._at = self._layout.at + complex(*area.topleft)

    def _draw_state(
        self, surface: pygame.Surface, s: int, scale: scales.Scale, row: Floats, codes: np.ndarray
    ) -> None:
        colours, on_top = scales.colours(scale.ramp), scales.text_colours(scale.ramp)
        at, r, name = self._at[s], self._layout.radius, self.name_of_state(s)
        if self._is_terminal[s]:
            box = arrows.square(at, r * 0.85)
            pygame.draw.rect(surface, WHITE, box)
            pygame.draw.rect(surface, TEXT, box, width=2)
            if r >= 11:
                write(surface, name, min(r * 0.7, 18), widest=box.w - 4, center=xy(at))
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
            write(surface, name, size, colour, bold=r > 20, widest=widest, center=(at.real, y))
        for a, value in enumerate(row.tolist() if has_numbers else ()):
            if not math.isnan(value):
                place = at.real - r + (a + 0.5) * stripe, at.imag + r * 0.25
                text, size = scale.text(value), max(r * 0.4 / len(codes) ** 0.5, 10)
                write(surface, text, size, on_top[codes[a]], widest=stripe * 0.9, center=place)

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
