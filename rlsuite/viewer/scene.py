"""What one frame shows, and what a board must do to show it."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pygame

from rlsuite.arrays import Floats
from rlsuite.models.mdp import MDP
from rlsuite.palette import AGENT, HIGHLIGHT, UNKNOWN, Colour
from rlsuite.plotting.learned import ShownTables
from rlsuite.viewer.drawing import Point, number
from rlsuite.viewer.scales import TITLES, Layer, Scale, colours

_MOST_POINTS, _MOST_ACTIONS_IN_A_KEY, _LARGEST_CELL = 512, 6, 320
WHOLE_PIXELS_FROM = 6  # a cell this large can be split among its actions


class Curve:
    """A learning curve, which takes the same memory and time to draw however long it grows.

    Each point is the mean of `width` values, and `width` doubles when there are too many.
    """

    def __init__(self, title: str, unit: str, smooths: bool = True) -> None:
        self.title, self.unit, self.smooths = title, unit, smooths
        self.count, self.width = 0, 1
        self._sums = np.zeros(_MOST_POINTS)

    def extend(self, values: Sequence[float] | Floats) -> None:
        first, self.count = self.count, self.count + len(values)
        while self.count > self.width * _MOST_POINTS:
            halved = self._sums.reshape(-1, 2).sum(axis=1)
            self._sums, self.width = np.append(halved, np.zeros_like(halved)), 2 * self.width
        self._sums += np.bincount(np.arange(first, self.count) // self.width, values, _MOST_POINTS)

    def points(self) -> tuple[Floats, Floats, Floats]:
        """Where each point ends, its mean, and a running mean."""
        ends = np.minimum(np.arange(0, self.count, self.width) + self.width, self.count)
        sums, sizes = self._sums[: len(ends)], np.diff(ends, prepend=0)
        window = np.ones(1 + len(ends) // 12 if self.smooths else 1)
        total, weight = (np.convolve(each, window)[: len(ends)] for each in (sums, sizes))
        return ends, sums / sizes, total / weight


class EpisodeCurves:
    def __init__(self) -> None:
        self._returns = Curve("Return of each episode", "episode")
        self._lengths = Curve("Steps in each episode", "episode")

    def of(self, returns: Sequence[float], lengths: Sequence[int]) -> Curve:
        """Where every episode returns the same, as in many mazes, their lengths say more."""
        for curve, values in (self._returns, returns), (self._lengths, lengths):
            curve.extend(np.array(values[curve.count :], np.float64))
        is_flat = len(returns) > 1 and np.ptp(self._returns.points()[1]) < 1e-9
        return self._lengths if is_flat else self._returns


class Camera:
    """How far a map is zoomed in, and on what."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.cells = pygame.Vector2(shape[1], shape[0])
        self._area = pygame.Rect(0, 0, 1, 1)
        self.follows = False
        self.reset()

    def reset(self) -> None:
        self.zoom, self.centre = 1.0, self.cells / 2

    @property
    def _fitted(self) -> float:
        return min(self._area.w / self.cells.x, self._area.h / self.cells.y, _LARGEST_CELL)

    @property
    def size(self) -> float:
        """Of a cell, in pixels."""
        size = min(self._fitted * self.zoom, _LARGEST_CELL)
        return float(int(size)) if size >= WHOLE_PIXELS_FROM else size

    def frame(self, area: pygame.Rect) -> tuple[float, Point]:
        """The size of a cell, and the pixel at the map's top left corner."""
        self._area = area
        for axis in (0, 1):
            half = min(area.size[axis] / self.size, self.cells[axis]) / 2
            self.centre[axis] = min(max(self.centre[axis], half), self.cells[axis] - half)
        corner = area.center - self.centre * self.size
        return self.size, (round(corner.x), round(corner.y))

    def magnify(self, factor: float, point: Point | None = None) -> None:
        """What is under `point` stays there."""
        offset = pygame.Vector2(point or self._area.center) - self._area.center
        held = self.centre + offset / self.size
        self.zoom = min(max(self.zoom * factor, 1.0), _LARGEST_CELL / self._fitted)
        self.centre = held - offset / self.size

    def pan(self, pixels: Point) -> None:
        self.centre -= pygame.Vector2(pixels) / self.size
        self.follows = False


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
    tables: ShownTables = dataclasses.field(default_factory=ShownTables)
    status: str = ""
    figures: list[tuple[str, str]] = dataclasses.field(default_factory=list)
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

    def legend(self, view: View, layer: Layer, own: list[LegendEntry], note: str) -> Legend:
        """A board's `own` keys, among those that all boards share."""
        keys = [LegendEntry("disc", AGENT, "agent")] * (self.state is not None)
        if not layer.is_plain and self.tables.visits is not None:
            keys.append(LegendEntry("square", UNKNOWN, "not visited"))
        keys += own
        if len(self.highlighted):
            keys.append(LegendEntry("outline", HIGHLIGHT, self.highlight_means))
        if layer.is_plain:
            return Legend(TITLES["world"], None, keys, self.tables.lacks(view.layer) or note)
        if view.layer != "actions":
            return Legend(TITLES[view.layer], layer.scale, keys, note)
        last, name = int(layer.scale.high), self.board.name_of_action
        last = min(last, len(self.board.action_names or range(last + 1)) - 1)
        if last >= _MOST_ACTIONS_IN_A_KEY:
            scale = layer.scale._replace(names=(name(0), name(last // 2), name(last)))
            return Legend(TITLES["actions"], scale, keys, note)
        codes = enumerate(layer.scale.codes(np.arange(last + 1.0)))
        named = [LegendEntry("square", colours("action")[code], name(a)) for a, code in codes]
        return Legend(TITLES["actions"], None, named + keys, note)


@dataclasses.dataclass
class View:
    """What the person watching has chosen."""

    layer: str = "values"
    arrows: bool = True
    pointer: Point | None = None
    shows_help: bool = False
    notice: str = ""
    zoom: float = 1.0  # of the lettering, which follows the window's size


class LegendEntry(NamedTuple):
    shape: str  # "square", "outline", "disc", or else a symbol to write
    colour: Colour
    meaning: str


class Legend(NamedTuple):
    title: str
    scale: Scale | None
    keys: list[LegendEntry]
    note: str = ""


class Board(abc.ABC):
    """Draws a world. This is all that screens and modes know of one."""

    mdp: MDP | None = None  # if it names the states
    action_names: Sequence[str] | None = None
    directions: Sequence[int] = ()  # each action's index in MOVES, where actions move on a map
    camera: Camera | None = None  # if it can be zoomed and panned
    own_speed: float | None = None  # steps a second, if it shows an environment's own frames
    is_stale = False  # for those frames: whether the environment has moved on since the last

    @abc.abstractmethod
    def draw(self, surface: pygame.Surface, area: pygame.Rect, scene: Scene, view: View) -> Legend:
        """Returns what its colours mean."""

    @abc.abstractmethod
    def state_under(self, point: Point) -> int | None: ...

    def name_of_state(self, s: int) -> str:
        return self.mdp.name_of_state(s) if self.mdp else str(s)

    def name_of_action(self, a: int) -> str:
        return self.action_names[a] if self.action_names else f"action {a}"

    def heading(self, move: Move, reward: float | None = None) -> str:
        parts = {
            "s": self.name_of_state(move.s),
            "a": None if move.a is None else self.name_of_action(move.a).removeprefix("action "),
            "r": None if reward is None else number(reward, 4),
            "s'": None if move.s_next is None else self.name_of_state(move.s_next),
        }
        return "     ".join(f"{k} = {text}" for k, text in parts.items() if text is not None)
