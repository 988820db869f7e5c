"""A grid, coloured by a layer."""

import numpy as np
import pygame

from rlsuite.envs.grid.model import ACTIONS
from rlsuite.viewer import scales, style
from rlsuite.viewer.camera import Camera, Sight
from rlsuite.viewer.cell_details import Details
from rlsuite.viewer.chart import Chart
from rlsuite.viewer.layers import Paint
from rlsuite.viewer.scene import (
    Board,
    Key,
    Legend,
    Point,
    Scene,
    View,
    draw_agent,
    eased,
    legend_of,
)

_MOST_LIT = 4000


class GridBoard(Board):
    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.camera = Camera(chart.state_at.shape)
        self.action_names = [ACTIONS[direction] for direction in chart.directions]
        self.sight: Sight | None = None
        self._framing: object = None

    def name_of_state(self, s: int) -> str:
        if not self.chart.directions:
            return super().name_of_state(s)
        return str(self.chart.positions[s].tolist())

    def cell_under(self, point: Point) -> Point | None:
        return self.sight.cell_under(point) if self.sight else None

    def state_under(self, point: Point) -> int | None:
        cell = self.cell_under(point)
        if cell is None or self.chart.kinds[self.chart.kind_at[cell]].ground == scales.WALL:
            return None
        return int(self.chart.state_at[cell])

    def draw(self, surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> Legend:
        agent = self._agent_place(scene)
        if agent and self.camera.follows:
            self.camera.centre = pygame.Vector2(agent[1] + 0.5, agent[0] + 0.5)
        framing = self.chart, area.copy(), *self.camera.frame(area)
        if self.sight is None or framing != self._framing:
            self.sight, self._framing = Sight(*framing), framing
        sight, tables = self.sight, scene.tables

        is_coarse = view.layer == "q" and not sight.can_split and not tables.lacks("q")
        paint = tables.paint("values" if is_coarse else view.layer, sight.states)
        paint.numbers[sight.idle] = np.nan
        is_plain = view.layer == "world" or bool(tables.lacks(view.layer))
        codes = self._fill(surface, sight, paint, is_plain)
        pygame.draw.rect(surface, style.FAINT, sight.box.inflate(2, 2), width=1)

        details = Details(surface, sight, paint, codes, view.zoom)
        surface.set_clip(sight.box)
        has_arrows = view.arrows and tables.policy is not None and details.draw_arrows(tables)
        details.draw_words()
        self._outline(surface, sight, scene, view.zoom)
        surface.set_clip(area.inflate(20 * view.zoom, 20 * view.zoom))
        details.draw_landmarks()
        if agent:
            radius = max(details.agent_radius, 5 * view.zoom)
            draw_agent(surface, sight.box_of(*agent).move(0, -details.lift).center, radius)
        surface.set_clip(None)

        keys = [Key("→", style.INK, "best action")] * has_arrows + self._keys(details)
        note = ""
        if view.layer == "q":
            shape = "triangle" if self.chart.directions else "stripe"
            note = "Showing each cell's best." if is_coarse else f"One {shape} for each action."
        if self.chart.directions and (is_coarse or not details.has_arrows):
            note += " Zoom in for more."
        return legend_of(scene, view, paint, keys, note)

    def _fill(self, surface: pygame.Surface, sight: Sight, paint: Paint, plain: bool) -> np.ndarray:
        """Colour every pixel with one look-up. Returns the open cells' colours, (n, parts)."""
        codes = paint.scale.codes(paint.numbers.reshape(len(sight.states), paint.parts))
        ground = sight.ground[sight.open][:, None]
        if paint.parts > 1:
            held = np.flatnonzero(sight.is_held)
            codes[held] = paint.scale.codes(np.fmax.reduce(paint.numbers[held], axis=1))[:, None]
        shows_ground = (codes == scales.UNKNOWN) & (plain | (ground != scales.FLOOR))
        codes = np.where(shows_ground, ground, codes)

        table = np.full((len(sight.ground), paint.parts + 2), scales.WALL, np.uint8)
        table[sight.open, :-2] = codes
        if sight.can_split:
            table[sight.open, -2] = np.where(sight.is_held, codes[:, 0], scales.LINE)
            table[sight.open, -1] = scales.LINE
        pixels = table.ravel().take(sight.index(paint.parts))
        picture = pygame.image.frombuffer(pixels.data, sight.box.size, "P")
        picture.set_palette(scales.palette(paint.scale.ramp))
        if not self.chart.directions:  # what looks like a wall only fills out the last row
            picture.set_palette_at(scales.WALL, style.PAPER)
        surface.blit(picture, sight.box)
        return codes

    def _agent_place(self, scene: Scene) -> tuple[float, float] | None:
        """Its row and column, part of the way through a move."""
        if scene.state is None:
            return None
        place, move = self.chart.positions[scene.state].astype(float), scene.move
        if move and scene.progress < 1 and self.chart.directions:
            place += (self.chart.positions[move.s] - place) * (1 - eased(scene.progress))
            if move.s == scene.state and move.a is not None:  # it bumped, so show the attempt
                reach = 0.5 - abs(scene.progress - 0.5)
                place += np.array(self.chart.direction(move.a)[::-1]) * reach * 0.5
        return place[0], place[1]

    def _outline(self, surface: pygame.Surface, sight: Sight, scene: Scene, zoom: float) -> None:
        width = round(min(max(sight.size / 16, 1), 5 * zoom))

        def box_of(s: int) -> pygame.FRect:
            grown = max(4 - sight.size, 0)
            return sight.box_of(*self.chart.positions[s].tolist()).inflate(grown, grown)

        if len(scene.lit):
            thin = max(width * 2 // 3, min(width, 2))
            for s in np.unique(scene.lit)[:_MOST_LIT].tolist():
                pygame.draw.rect(surface, style.LIT, box_of(s).inflate(1 - width, 1 - width), thin)
        if not scene.focus:
            return
        s, _, s_next = scene.focus
        for state, name in {s_next: "s'", s: "s = s'" if s == s_next else "s"}.items():
            if state is not None:
                box = box_of(state)
                pygame.draw.rect(surface, style.AGENT, box, width)
                if sight.size >= 30:
                    size = min(sight.size * 0.17, 20 * zoom) if sight.size >= 56 else 9
                    name = name if sight.size >= 120 else name.partition(" ")[0]
                    tag = pygame.FRect(0, 0, style.width_of(name, size, True) + 4, size * 1.25)
                    tag.topright = box.topright
                    pygame.draw.rect(surface, style.AGENT, tag)
                    style.write(surface, name, size, style.WHITE, bold=True, center=tag.center)

    def _keys(self, details: Details) -> list[Key]:
        if not self.chart.directions:
            return []
        kinds = self.chart.kinds_used
        keys = [Key("square", style.WALL, "wall")] * any(k.ground == scales.WALL for k in kinds)
        for ground, colour in (scales.GOOD, style.GOOD), (scales.BAD, style.BAD):
            plain = "reward" if ground == scales.GOOD else "penalty"
            names = {k.name if k.is_held else plain for k in kinds if k.ground == ground}
            if names and details.shows(ground):
                good = "good " if ground == scales.GOOD else "bad "
                alike = len({k.ground for k in kinds if k.name == "exit"}) > 1
                names = {good + n if n == "exit" and alike else n for n in names}
                keys.append(Key("square", colour, ", ".join(sorted(names)[:2])))
        if not details.has_words:
            marked = {kind.name for *_, kind in self.chart.landmarks}
            keys = [key for key in keys if key.meaning not in marked]
            keys += [Key(name[0].upper(), style.INK, name) for name in sorted(marked)]
        if any(kind.wind for kind in kinds) and details.has_words:
            keys.append(Key("⇡", style.INK, "wind, and strength"))
        return keys
