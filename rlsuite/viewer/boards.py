"""Chooses how a world is drawn."""

import dataclasses
import io
from functools import cached_property
from typing import Any

import numpy as np
import pygame

from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.envs.capturing import DRAWN_MODES
from rlsuite.envs.description import WorldDescription
from rlsuite.errors import one_line
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import as_shown, observed_in
from rlsuite.palette import FAINT, RULE, TEXT
from rlsuite.plotting.cells import cells_of
from rlsuite.viewer import grid_map
from rlsuite.viewer.drawing import Point, cut, page_of, wrapped, write, write_title
from rlsuite.viewer.graph import MOST_STATES, GraphBoard
from rlsuite.viewer.grid import GridBoard
from rlsuite.viewer.scene import Board, Camera, Legend, LegendEntry, Move, Scene, View
from rlsuite.viewer.screen import draw_bars, has_bars
from rlsuite.viewer.window import on_main_thread


class Stage:
    """A world as it is shown: its board and, if it hides its state, the belief by its model."""

    def __init__(
        self, world: WorldDescription, mdp: MDP | None, agent: object, camera: Camera | None
    ) -> None:
        """`camera` is that of the stage which this one replaces."""
        self._world, self._model = world, world.own_model
        self._seen = observed_in(mdp)
        self.board = board_in(world, mdp and as_shown(mdp)[0], agent)
        self.board.camera = camera or self.board.camera
        self._pomdp = world.pomdp if mdp else None
        if self._pomdp:
            world.core.track_belief()

    @property
    def is_outdated(self) -> bool:
        """Whether the world has changed since."""
        return self._world.own_model is not self._model

    def place(self, s: int) -> int:
        """The board's number for a state. States that look alike share one."""
        return int(self._seen.shown[s] if self._seen else s)

    def move(self, s: int, action: Any, s_next: int) -> Move:
        a = self._seen.actions.index(action) if self._seen else int(action)
        return Move(self.place(s), a, self.place(s_next))

    def add_belief(self, scene: Scene, is_placed: bool = True) -> None:
        """Unless it `is_placed`, the agent is shown waiting for the next episode."""
        if pomdp := self._pomdp:
            core = self._world.core
            belief, seen = (core.belief, core.seen) if is_placed else (pomdp.start, pomdp.blank)
            scene.tables = dataclasses.replace(scene.tables, belief=belief)
            if pomdp.n_observations > 1:
                scene.figures.append(("observed", pomdp.name_of_observation(seen)))


class FrameBoard(Board):
    """Another library's environment: its own picture, beside whatever tables the agent keeps."""

    def __init__(self, world: WorldDescription, mdp: MDP | None, agent: object) -> None:
        """Without a model, the tiles are the rows of the `agent`'s tables."""
        self.mdp, self._env, self._labels = mdp, world.env, world.labels
        self._encoder = agent.encoder if isinstance(agent, TabularAgent) else None
        self.action_names = (mdp and mdp.action_names) or self._labels.actions or None
        self.own_speed = min(max(world.env.metadata.get("render_fps") or 4, 1), 60)
        self._picture: pygame.Surface | None = None
        self._message = "Starting…"
        self.tiles: GridBoard | None = None
        self._tiled: object = None
        self._is_blank = False

    @cached_property
    def _plain(self) -> Board:
        """For an environment with a model, if its `render` turns out to give nothing."""
        assert self.mdp
        return board_of(self.mdp)

    def state_under(self, point: Point) -> int | None:
        board = self._plain if self._is_blank else self.tiles
        return board.state_under(point) if board else None

    def draw(self, surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> Legend:
        if self.is_stale:
            self.is_stale, self._picture = False, self._render()
            self._is_blank = bool(self.mdp) and self._picture is None
        if self._is_blank:
            legend = self._plain.draw(surface, area, scene, view)
            return legend._replace(note=f"{self._message:.160} {legend.note}")
        zoom, n_states = view.zoom, scene.tables.n_states
        has_tiles = n_states > 1 and view.layer != "world"
        with_bars = has_bars(scene) and view.layer != "world"
        if has_tiles or with_bars:
            side = cut(area, right=area.w * (0.55 if has_tiles else 0.3))
            cut(area, right=18 * zoom)
        if with_bars and has_tiles:
            draw_bars(surface, cut(area, bottom=min(area.h * 0.42, 160 * zoom)), scene, view)
            cut(area, bottom=9 * zoom)
        self._draw_picture(surface, area, zoom)
        if with_bars and not has_tiles:
            draw_bars(surface, cut(side.move(0, side.h // 3), top=side.h // 2), scene, view)
        best = [LegendEntry("square", TEXT, "best action")] * (with_bars and view.arrows)
        if not has_tiles:
            lack = scene.tables.lacks(view.layer) if view.layer != "values" else None
            return Legend("In the bars" * bool(best), None, best, lack or "")
        # Tables may grow, and cells are placed only after some steps.
        now = n_states, not (self._encoder and self._encoder.warmup)
        if self.tiles is None or self._tiled != now:
            self._tiled = now
            self.tiles = GridBoard(self._heat_map() or grid_map.of_numbers(n_states), self.mdp)
        if not self.tiles.grid_map.axes:
            write_title(surface, side, f"All {n_states:,} states", 15 * zoom, gap=6 * zoom)
        self.camera = self.tiles.camera
        legend = self.tiles.draw(surface, side, scene, view)
        return legend._replace(keys=legend.keys + best)

    def _heat_map(self) -> grid_map.GridMap | None:
        if self.mdp:
            return grid_map.of_parts(self.mdp)
        space = self._env.observation_space
        return grid_map.of_rows(self._encoder, space, self._labels) if self._encoder else None

    def _draw_picture(self, surface: pygame.Surface, area: pygame.Rect, zoom: float) -> None:
        if self._picture is None:
            for k, line in enumerate(wrapped(self._message, 16 * zoom, area.w * 0.8)[:6]):
                at = area.centerx, area.centery + 24 * zoom * (k - 1)
                write(surface, line, 16 * zoom, FAINT, widest=area.w, center=at)
            return
        box = self._picture.get_rect().fit(area)
        surface.blit(pygame.transform.smoothscale(self._picture, box.size), box)
        pygame.draw.rect(surface, RULE, box, width=1)

    def _render(self) -> pygame.Surface | None:
        """An environment that cannot draw itself is no reason to lose a run."""
        self._message = "This environment draws no pictures."
        if self._env.render_mode not in DRAWN_MODES:
            return None
        try:
            # Gymnasium's environments use pygame's display, even to draw in memory.
            drawn: Any = on_main_thread(self._env.render)
            if isinstance(drawn, str | io.StringIO):
                return page_of(drawn if isinstance(drawn, str) else drawn.getvalue())
            if drawn is None:
                return None
            frame = np.ascontiguousarray(np.asarray(drawn)[:, :, :3], np.uint8)
        except Exception as error:
            self._message = f"This environment could not draw itself. {one_line(error)}"
            return None
        return pygame.image.frombytes(frame.tobytes(), (frame.shape[1], frame.shape[0]), "RGB")


def board_in(world: WorldDescription, mdp: MDP | None, agent: object = None) -> Board:
    """Without a model, states may not be what they seem, so the environment draws itself."""
    draws_itself = world.env.render_mode in DRAWN_MODES and not (world.own_model or world.layout)
    return FrameBoard(world, mdp, agent) if mdp is None or draws_itself else board_of(mdp)


def board_of(mdp: MDP) -> Board:
    geometry = mdp.geometry
    if cells := cells_of(mdp):
        return GridBoard(grid_map.GridMap(*cells))
    if geometry is None and (parts := grid_map.of_parts(mdp)):
        return GridBoard(parts, mdp)
    if mdp.n_states <= MOST_STATES:
        return GraphBoard(mdp, geometry if isinstance(geometry, np.ndarray) else None)
    return GridBoard(grid_map.of_numbers(mdp.n_states), mdp)
