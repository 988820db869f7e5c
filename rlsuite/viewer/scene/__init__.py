"""What one frame shows, and what a board must do to show it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pygame

from rlsuite.palette import AGENT, HIGHLIGHT, UNKNOWN, Colour
from rlsuite.viewer.drawing.camera import Camera
from rlsuite.viewer.drawing.scales import Scale, colours
from rlsuite.viewer.drawing.shapes import Point
from rlsuite.viewer.drawing.text import number
from rlsuite.viewer.scene.curve import Curve
from rlsuite.viewer.scene.tables import TITLES, Layer, Tables

_MOST_ACTIONS_IN_A_KEY = 6


class Caption(NamedTuple):
    """The words under the board."""

    heading: str = ""
    equation: str = ""
    numbers: str = ""
    note: str = ""
    is_alarm: bool = False


class Move(NamedTuple):
    s: int
    a: int | None = None
    s_next: int | None = None


@dataclasses.dataclass
class Scene:
    title: str
    board: Board
    tables: Tables = dataclasses.field(default_factory=Tables)
    status: str = ""
    figures: Sequence[tuple[str, str]] = ()
    curve: Curve | None = None
    caption: Caption | None = None
    state: int | None = None  # where the agent is
    move: Move | None = None  # how it got there
    progress: float = 1.0  # through that move
    focus: Move | None = None  # what the caption is about
    highlighted: Sequence[int] = ()
    highlight_means: str = "also updated"

    @property
    def way_left(self) -> float:
        """The share of its move that the agent has still to go. It starts and stops gently."""
        return 1 - self.progress**2 * (3 - 2 * self.progress)


@dataclasses.dataclass
class View:
    """What the person watching has chosen."""

    layer: str = "values"
    arrows: bool = True
    pointer: Point | None = None
    shows_help: bool = False
    notice: str = ""
    zoom: float = 1.0  # of the lettering, which follows the window's size


class Entry(NamedTuple):
    shape: str  # "square", "outline", "disc", or else a symbol to write
    colour: Colour
    meaning: str


class Legend(NamedTuple):
    title: str
    scale: Scale | None
    keys: list[Entry]
    note: str = ""


class Board(Protocol):
    """Draws a world. This is all that screens, controls and modes know of one."""

    action_names: Sequence[str] | None = None
    directions: Sequence[int] = ()  # each action's index in MOVES, where actions move on a map
    camera: Camera | None = None  # if it can be zoomed and panned
    own_speed: float | None = None  # steps a second, if it shows an environment's own frames

    def draw(self, surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> Legend:
        """Returns what its colours mean."""

    def state_under(self, point: Point) -> int | None: ...

    def refresh(self) -> None:
        """The environment has moved on."""
        return

    def name_of_state(self, s: int) -> str:
        return str(s)

    def name_of_action(self, a: int) -> str:
        return self.action_names[a] if self.action_names else f"action {a}"


def heading_of(board: Board, move: Move, reward: float | None = None) -> str:
    parts = {
        "s": board.name_of_state(move.s),
        "a": None if move.a is None else board.name_of_action(move.a).removeprefix("action "),
        "r": None if reward is None else number(reward, 4),
        "s'": None if move.s_next is None else board.name_of_state(move.s_next),
    }
    return "     ".join(f"{name} = {text:.30}" for name, text in parts.items() if text is not None)


def legend_of(scene: Scene, view: View, layer: Layer, keys: list[Entry], note: str = "") -> Legend:
    """A board's own `keys`, after those that all boards share."""
    shared = [Entry("disc", AGENT, "agent")] * (scene.state is not None)
    if not layer.is_plain and scene.tables.visits is not None:
        shared.append(Entry("square", UNKNOWN, "not visited"))
    if len(scene.highlighted):
        keys = [*keys, Entry("outline", HIGHLIGHT, scene.highlight_means)]
    if layer.is_plain:
        return Legend(TITLES["world"], None, shared + keys, scene.tables.lacks(view.layer) or note)
    if view.layer == "actions":
        last, name = int(layer.scale.high), scene.board.name_of_action
        last = min(last, len(scene.board.action_names or range(last + 1)) - 1)
        if last >= _MOST_ACTIONS_IN_A_KEY:
            scale = layer.scale._replace(names=(name(0), name(last // 2), name(last)))
            return Legend(TITLES["actions"], scale, shared + keys, note)
        codes = enumerate(layer.scale.codes(np.arange(last + 1.0)))
        named = [Entry("square", colours("action")[code], name(a)) for a, code in codes]
        return Legend(TITLES["actions"], None, named + shared + keys, note)
    return Legend(TITLES[view.layer], layer.scale, shared + keys, note)
