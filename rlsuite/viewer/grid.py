"""A grid, coloured by a layer."""

import numpy as np
import pygame

from rlsuite.envs.grid import ACTIONS
from rlsuite.models.mdp import MDP
from rlsuite.palette import AGENT, BACKGROUND, FAINT, HIGHLIGHT, TEXT, WALL, WHITE
from rlsuite.plotting.mosaic import Mosaic
from rlsuite.viewer import scales
from rlsuite.viewer.drawing import SMALLEST, Point, draw_agent, label, put, width_of, write
from rlsuite.viewer.grid_cells import CellDetails, Viewport
from rlsuite.viewer.grid_map import GridMap
from rlsuite.viewer.scales import Layer
from rlsuite.viewer.scene import Board, Camera, Legend, LegendEntry, Scene, View, legend_of


def room_inside(area: pygame.Rect, layout: Mosaic, zoom: float) -> pygame.Rect:
    """What is left of `area` for the cells."""
    left = max(width_of(text, 12 * zoom) for _, text in layout.ticks("y", 1)) + 26 * zoom
    left, below = min(left, area.w / 3), min(38 * zoom, area.h / 3)
    return pygame.Rect(area.x + left, area.y, area.w - left, area.h - below)


def draw_axes(surface: pygame.Surface, viewport: Viewport, layout: Mosaic, zoom: float) -> None:
    box, cell, size = viewport.box, viewport.size, 12 * zoom
    longest = max(width_of(text, size) for _, text in layout.ticks("x", 1))
    for column, text in layout.ticks("x", (longest + size * 0.7) / cell):
        if box.left <= (x := viewport.box_of(0, column).centerx) <= box.right:
            pygame.draw.line(surface, FAINT, (x, box.bottom), (x, box.bottom + 3 * zoom))
            write(surface, text, size, FAINT, midtop=(x, box.bottom + 4 * zoom))
    edge = box.left
    for row, text in layout.ticks("y", size * 1.3 / cell):
        if box.top <= (y := viewport.box_of(row, 0).centery) <= box.bottom:
            pygame.draw.line(surface, FAINT, (box.left - 3 * zoom, y), (box.left, y))
            at = box.left - 5 * zoom, y
            edge = min(edge, write(surface, text, size, FAINT, midright=at).left)
    at = box.centerx, box.bottom + 20 * zoom
    write(surface, layout.x.title, 14 * zoom, widest=max(box.w, 150 * zoom), midtop=at)
    name = label(layout.y.title, round(14 * zoom), TEXT, False, int(max(box.h, 150 * zoom)))
    name = pygame.transform.rotate(name, 90)
    put(surface, name, name.get_rect(midright=(edge - 3 * zoom, box.centery)))

    width, size = len(layout.x.values) * cell, min(size, layout.title_rows * cell * 0.8)
    for title, top, left in layout.panels if size >= SMALLEST else ():
        corner = viewport.box_of(top, left)
        at = corner.x + width / 2, corner.y - 1
        if box.collidepoint(at[0], at[1] - size) and width_of(title, SMALLEST) <= width:
            write(surface, title, size, widest=width, midbottom=at)


_MOST_HIGHLIGHTED = 4000


class GridBoard(Board):
    def __init__(self, grid_map: GridMap, mdp: MDP | None = None) -> None:
        """`mdp` names the states and actions, where they are not cells and moves."""
        self.grid_map, self.directions, self.mdp = grid_map, grid_map.directions, mdp
        self.camera: Camera = Camera(grid_map.state_at.shape)
        self.action_names = mdp.action_names if mdp else [ACTIONS[each] for each in self.directions]
        self.viewport: Viewport | None = None
        self._framing: object = None

    def name_of_state(self, s: int) -> str:
        is_cell = bool(self.directions)
        return str(self.grid_map.positions[s].tolist()) if is_cell else super().name_of_state(s)

    def cell_under(self, point: Point) -> Point | None:
        if not (self.viewport and self.viewport.box.collidepoint(point)):
            return None
        x, y = (pygame.Vector2(point) - self.viewport.corner) / self.viewport.size
        return int(y), int(x)

    def state_under(self, point: Point) -> int | None:
        cell, grid_map = self.cell_under(point), self.grid_map
        if cell is None or grid_map.kinds[grid_map.kind_at[cell]].background == scales.WALL:
            return None
        return int(grid_map.state_at[cell])

    def draw(self, surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> Legend:
        agent, axes = self._agent_place(scene), self.grid_map.axes
        area = room_inside(area, axes, view.zoom) if axes else area
        if agent and self.camera.follows:
            self.camera.centre = pygame.Vector2(agent[1] + 0.5, agent[0] + 0.5)
        framing = self.grid_map, area.copy(), *self.camera.frame(area)
        if self.viewport is None or framing != self._framing:
            self.viewport, self._framing = Viewport(*framing), framing
        viewport, tables = self.viewport, scene.tables

        is_coarse = view.layer == "q" and not viewport.can_split and not tables.lacks("q")
        layer = scales.layer_of(tables, "values" if is_coarse else view.layer, viewport.states)
        layer.numbers[viewport.idle] = np.nan
        codes = self._fill(surface, viewport, layer)
        if axes:
            draw_axes(surface, viewport, axes, view.zoom)
        else:
            pygame.draw.rect(surface, FAINT, viewport.box.inflate(2, 2), width=1)

        details = CellDetails(surface, viewport, layer, codes, view.zoom, not tables.n_states)
        surface.set_clip(viewport.box)
        has_arrows = view.arrows and tables.policy is not None and details.draw_arrows(tables)
        names_best = view.arrows and details.draw_actions(tables, scene.board.name_of_action)
        details.draw_words()
        self._outline(surface, viewport, scene, view.zoom)
        surface.set_clip(area.inflate(20 * view.zoom, 20 * view.zoom))
        details.draw_landmarks()
        if agent:
            # It steps into a corner of an exit, whose name fills the middle.
            aside = details.has_words * self._is_on_label(scene) * (1 - scene.way_left)
            radius = details.agent_radius + aside * (viewport.size * 0.11 - details.agent_radius)
            box = viewport.box_of(agent[0] - 0.34 * aside, agent[1] - 0.34 * aside)
            at = box.move(0, -details.lift * (1 - aside)).center
            draw_agent(surface, at, max(radius, 5 * view.zoom))
        surface.set_clip(None)

        keys = [LegendEntry("→", TEXT, "best action")] * has_arrows + self._keys(details)
        note = "Each cell names its best action." * names_best
        if view.layer == "q":
            shape = "triangle" if self.directions else "stripe"
            note = "Showing each cell's best." if is_coarse else f"One {shape} for each action."
        if self.directions and not layer.is_plain and (is_coarse or not details.has_arrows):
            note += " Zoom in for more."
        return legend_of(scene, view, layer, keys, f"{note} {self.grid_map.note}".strip())

    def _fill(self, surface: pygame.Surface, viewport: Viewport, layer: Layer) -> np.ndarray:
        """Colour every pixel with one look-up. Returns the open cells' colours, (n, parts)."""
        codes, background = layer.scale.codes(layer.numbers), viewport.background
        parts = codes.shape[1]
        if parts > 1:
            held = np.flatnonzero(viewport.ignores_action)
            codes[held] = layer.scale.codes(np.fmax.reduce(layer.numbers[held], axis=1))[:, None]
        may_show = layer.is_plain | (background != scales.FLOOR)
        codes = np.where((codes == scales.UNKNOWN) & may_show, background, codes)

        table = np.full((viewport.n_cells, parts + 2), scales.WALL, np.uint8)
        table[viewport.open, :-2] = codes
        if viewport.can_split:
            table[viewport.open, -2] = np.where(viewport.ignores_action, codes[:, 0], scales.LINE)
            table[viewport.open, -1] = scales.LINE
        pixels = table.ravel().take(viewport.index(parts))
        picture = pygame.image.frombuffer(pixels.data, viewport.box.size, "P")
        picture.set_palette(scales.colours(layer.scale.ramp))
        if not self.directions:  # what looks like a wall is only where no state lies
            picture.set_palette_at(scales.WALL, BACKGROUND)
        surface.blit(picture, viewport.box)
        return codes

    def _is_on_label(self, scene: Scene) -> bool:
        row, column = self.grid_map.positions[scene.state]
        return self.grid_map.kinds[self.grid_map.kind_at[row, column]].ignores_action

    def _agent_place(self, scene: Scene) -> tuple[float, float] | None:
        """Its row and column, part of the way through a move."""
        if scene.state is None:
            return None
        place, move = self.grid_map.positions[scene.state].astype(float), scene.move
        if move and scene.progress < 1 and self.directions:
            place += (self.grid_map.positions[move.s] - place) * scene.way_left
            if move.s == scene.state and move.a is not None:  # it bumped, so show the attempt
                reach = 0.5 - abs(scene.progress - 0.5)
                place += np.array(self.grid_map.direction(move.a)[::-1]) * reach * 0.5
        return place[0], place[1]

    def _outline(
        self, surface: pygame.Surface, viewport: Viewport, scene: Scene, zoom: float
    ) -> None:
        width = round(min(max(viewport.size / 16, 1), 5 * zoom))

        def box_of(s: int) -> pygame.FRect:
            grown = max(4 - viewport.size, 0)
            return viewport.box_of(*self.grid_map.positions[s].tolist()).inflate(grown, grown)

        thin = max(width * 2 // 3, min(width, 2))
        for s in np.unique(scene.highlighted)[:_MOST_HIGHLIGHTED].tolist():
            pygame.draw.rect(surface, HIGHLIGHT, box_of(s).inflate(1 - width, 1 - width), thin)
        if not scene.focus:
            return
        s, _, s_next = scene.focus
        for state, name in {s_next: "s'", s: "s = s'" if s == s_next else "s"}.items():
            if state is not None:
                box = box_of(state)
                pygame.draw.rect(surface, AGENT, box, width)
                if viewport.size >= 30:
                    size = min(viewport.size * 0.17, 20 * zoom) if viewport.size >= 56 else 9
                    name = name if viewport.size >= 120 else name.partition(" ")[0]
                    tag = pygame.FRect(0, 0, width_of(name, size, True) + 4, size * 1.25)
                    tag.topright = box.topright
                    pygame.draw.rect(surface, AGENT, tag)
                    write(surface, name, size, WHITE, bold=True, center=tag.center)

    def _keys(self, details: CellDetails) -> list[LegendEntry]:
        if not self.directions:
            return []
        kinds = self.grid_map.kinds_used
        keys = [LegendEntry("square", WALL, "wall")] * any(
            k.background == scales.WALL for k in kinds
        )
        has_both_exits = len({k.background for k in kinds if k.name == "exit"}) > 1
        for code, plain, worth in (scales.GOOD, "reward", "good"), (scales.BAD, "penalty", "bad"):
            names = {k.name if k.ignores_action else plain for k in kinds if k.background == code}
            if names and details.shows(code):
                names = {f"{worth} exit" if n == "exit" and has_both_exits else n for n in names}
                keys.append(
                    LegendEntry("square", scales.colours()[code], ", ".join(sorted(names)[:2]))
                )
        if not details.has_words:
            marked = {kind.name for *_, kind in self.grid_map.landmarks}
            keys = [key for key in keys if key.meaning not in marked]
            keys += [LegendEntry(name[0].upper(), TEXT, name) for name in sorted(marked)]
        if any(kind.wind for kind in kinds) and details.has_words:
            keys.append(LegendEntry("⇡", TEXT, "wind, and strength"))
        return keys
