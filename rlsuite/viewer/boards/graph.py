"""A finite world that is not a grid, as states and arrows, coloured by a layer."""

import math

import numpy as np
import pygame

from rlsuite.arrays import Floats, Ints
from rlsuite.mdp.model import MDP
from rlsuite.viewer.boards import graph_arrows as graph_picture
from rlsuite.viewer.boards.graph_arrows import COLOURS
from rlsuite.viewer.boards.graph_layout import GraphLayout
from rlsuite.viewer.drawing import scales
from rlsuite.viewer.drawing import text as style
from rlsuite.viewer.drawing.text import write
from rlsuite.viewer.scene import (
    Board,
    Entry,
    Legend,
    Point,
    Scene,
    View,
    draw_agent,
    eased,
    legend_of,
)
from rlsuite.viewer.tables import Layer
from rlsuite.viewer.widgets.bars import draw_bars, has_bars

MOST_STATES = 1000
_MOST_IN_A_LINE = 24


class GraphBoard(Board):
    def __init__(self, mdp: MDP, places: Floats | None) -> None:
        self._mdp, n = mdp, mdp.n_states
        self.action_names = mdp.action_names
        # A long line or a large ring would leave each state a dot, so it is folded into rows.
        if n > _MOST_IN_A_LINE and (places is None or not np.ptp(places, axis=0).all()):
            places = np.column_stack(np.divmod(np.arange(n), math.ceil((1.8 * n) ** 0.5))[::-1])
        self._places = places
        self._is_terminal = [graph_picture.is_terminal(mdp, s) for s in range(n)]
        self._canvas: GraphLayout | None = None
        self._drawn: object = None
        self._origin = 0j

    def name_of_state(self, s: int) -> str:
        return self._mdp.name_of_state(s)

    def state_under(self, point: Point) -> int | None:
        if self._canvas is None:
            return None
        distance = abs(self._canvas.at + self._origin - complex(*point))
        return int(distance.argmin()) if distance.min() <= self._canvas.radius + 2 else None

    def draw(self, surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> Legend:
        mdp, states = self._mdp, np.arange(self._mdp.n_states)
        if view.layer == "q" and has_bars(scene):
            area, bars = self._beside_bars(area)
            draw_bars(surface, bars, scene, view)
        has_policy = view.arrows and scene.tables.policy is not None
        best = scene.tables.actions_at(states) if has_policy else np.full(len(states), -1)
        is_whole = graph_picture.shows_every_arrow(mdp)
        source = int(mdp.start.argmax()) if scene.state is None else scene.state
        canvas = self._arrows(area, states if is_whole else states[[source]], best, view.zoom)
        surface.blit(canvas.picture, area)
        self._origin = complex(*area.topleft)

        paint = scene.tables.paint(view.layer, states)
        is_plain = view.layer == "world" or bool(scene.tables.lacks(view.layer))
        codes = paint.scale.codes(paint.numbers.reshape(len(states), -1))
        if is_plain:
            codes[:] = scales.FLOOR
        at, names_best = canvas.at + self._origin, has_policy and not is_whole and canvas.gap >= 40
        for s in range(mdp.n_states):
            parts = mdp.legal[s] if paint.parts > 1 else [0]
            own = Layer(np.atleast_1d(paint.numbers[s])[parts], paint.scale)
            self._draw_state(surface, s, at[s], canvas.radius, own, codes[s, parts].tolist())
            if names_best and best[s] >= 0 and not self._is_terminal[s]:
                name, below = mdp.name_of_action(best[s]), (at[s].real, at[s].imag + canvas.radius)
                write(surface, f"→{name}", 11 * view.zoom, widest=canvas.gap - 2, midtop=below)
        self._mark(surface, at, canvas.radius, scene)

        keys = [Entry("outline", style.TEXT, "the end")] * any(self._is_terminal)
        if mdp.n_actions <= len(COLOURS):
            keys += [Entry("→", COLOURS[a], self.name_of_action(a)) for a in range(mdp.n_actions)]
        notes = [
            "One stripe for each legal action, in order." * (paint.parts > 1),
            "Under a state is its best action."
            if names_best
            else "Thick arrows are the best action's." * has_policy,
            f"Arrows from state {self.name_of_state(source)} only." * (not is_whole),
        ]
        return legend_of(scene, view, paint, keys, " ".join(notes))

    def _beside_bars(self, area: pygame.Rect) -> tuple[pygame.Rect, pygame.Rect]:
        """A row of states needs the width, and anything else the height."""
        x, y, w, h = area
        if self._places is not None and not np.ptp(self._places[:, 1]):
            return pygame.Rect(x, y, w, h * 0.75), pygame.Rect(
                x + w / 3, y + h * 0.76, w / 3, h * 0.24
            )
        return pygame.Rect(x, y, w * 0.72, h), pygame.Rect(x + w * 0.74, y, w * 0.26, h)

    def _arrows(self, area: pygame.Rect, sources: Ints, best: Ints, zoom: float) -> GraphLayout:
        """Drawn again only when they change."""
        wanted = area.size, sources.tolist(), best[sources].tolist()
        if self._canvas is None or wanted != self._drawn:
            canvas = GraphLayout.filling(area.size, self._mdp.n_states, self._places, zoom)
            labels = graph_picture.draw_arrows(canvas, self._mdp, sources.tolist(), best)[1]
            if len(sources) == self._mdp.n_states:
                graph_picture.draw_labels(canvas, labels)
            self._canvas, self._drawn = canvas, wanted
        return self._canvas

    def _draw_state(
        self, surface: pygame.Surface, s: int, at: complex, r: float, paint: Layer, codes: list[int]
    ) -> None:
        colours, text_colours = (
            scales.palette(paint.scale.ramp),
            scales.text_colours(paint.scale.ramp),
        )
        centre, name = (at.real, at.imag), self._mdp.name_of_state(s)
        if self._is_terminal[s]:
            box = pygame.FRect(at.real - r * 0.85, at.imag - r * 0.85, r * 1.7, r * 1.7)
            pygame.draw.rect(surface, style.WHITE, box)
            pygame.draw.rect(surface, style.TEXT, box, width=2)
            if r >= 11:
                write(surface, name, min(r * 0.7, 18), widest=box.w - 4, center=centre)
            return
        stripe = 2 * r / len(codes)
        for a, code in enumerate(codes):  # each covers those before it, from its left edge on
            if a == 0 or code != codes[a - 1]:
                surface.set_clip((at.real - r + a * stripe, at.imag - r - 1, 2 * r + 2, 2 * r + 3))
                pygame.draw.circle(surface, colours[code], centre, r)
        surface.set_clip(None)
        if len(codes) == 2:
            pygame.draw.line(surface, style.RULE, centre, (at.real, at.imag + r))
        pygame.draw.aacircle(surface, style.TEXT, centre, r + 0.5, width=1)
        numbers = paint.numbers.tolist()
        has_numbers = r >= 17 * len(codes) and not np.isnan(numbers).all()
        if r >= 11:
            colour, y = text_colours[codes[len(codes) // 2]], at.imag - r * 0.42 * has_numbers
            size, widest = max(r * 0.38, 10), r * (1.5 if has_numbers else 1.9)
            write(surface, name, size, colour, bold=r > 20, widest=widest, center=(at.real, y))
        for a, value in enumerate(numbers if has_numbers else ()):
            if not math.isnan(value):
                place = at.real - r + (a + 0.5) * stripe, at.imag + r * 0.25
                text, size = paint.scale.text(value), max(r * 0.4 / len(codes) ** 0.5, 10)
                write(
                    surface, text, size, text_colours[codes[a]], widest=stripe * 0.9, center=place
                )

    def _mark(self, surface: pygame.Surface, at: np.ndarray, radius: float, scene: Scene) -> None:
        rings = dict.fromkeys(scene.highlighted, style.HIGHLIGHT)
        if scene.focus:
            rings[scene.focus.s] = style.AGENT
        for s, colour in rings.items():
            centre = at[s].real, at[s].imag
            pygame.draw.aacircle(surface, colour, centre, radius + 3, width=3)
        if scene.state is not None:
            place = at[scene.state]
            if scene.move:
                place += (at[scene.move.s] - place) * (1 - eased(scene.progress))
            place += radius * (0.8 + 0.8j)  # on the rim, clear of the numbers
            draw_agent(surface, (place.real, place.imag), max(radius * 0.3, 5))
