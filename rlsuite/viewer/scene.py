"""What one frame shows, and what a board must do to show it."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import pygame

from rlsuite.viewer.drawing import text as style
from rlsuite.viewer.drawing.scales import Scale
from rlsuite.viewer.drawing.text import Colour
from rlsuite.viewer.tables import TITLES, Layer, Tables
from rlsuite.viewer.widgets.curve import Curve

Point = tuple[int, int]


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


class Board(abc.ABC):
    """Draws a world."""

    action_names: Sequence[str] | None = None

    @abc.abstractmethod
    def draw(self, surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> Legend:
        """Returns what its colours mean."""

    @abc.abstractmethod
    def state_under(self, point: Point) -> int | None: ...

    def name_of_state(self, s: int) -> str:
        return str(s)

    def name_of_action(self, a: int) -> str:
        return self.action_names[a] if self.action_names else f"action {a}"


def heading_of(board: Board, move: Move, reward: float | None = None) -> str:
    parts = {
        "s": board.name_of_state(move.s),
        "a": None if move.a is None else board.name_of_action(move.a).removeprefix("action "),
        "r": None if reward is None else style.number(reward, 4),
        "s'": None if move.s_next is None else board.name_of_state(move.s_next),
    }
    return "     ".join(f"{name} = {text:.30}" for name, text in parts.items() if text is not None)


def legend_of(scene: Scene, view: View, paint: Layer, keys: list[Entry], note: str = "") -> Legend:
    """A board's own `keys`, after those that all boards share."""
    lack = scene.tables.lacks(view.layer)
    is_plain = lack or view.layer == "world"
    shared = [Entry("disc", style.AGENT, "agent")] * (scene.state is not None)
    if not is_plain and scene.tables.visits is not None:
        shared.append(Entry("square", style.UNKNOWN, "not visited"))
    if len(scene.highlighted):
        keys = [*keys, Entry("outline", style.HIGHLIGHT, scene.highlight_means)]
    if is_plain:
        return Legend(TITLES["world"], None, shared + keys, lack or "")
    return Legend(TITLES[view.layer], paint.scale, shared + keys, note)


def draw_agent(surface: pygame.Surface, at: Sequence[float], radius: float) -> None:
    pygame.draw.aacircle(surface, style.WHITE, at, radius + max(1.5, radius / 7))
    pygame.draw.aacircle(surface, style.AGENT, at, radius)


def eased(progress: float) -> float:
    return progress * progress * (3 - 2 * progress)
