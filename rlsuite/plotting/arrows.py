"""A policy on a grid: arrows over a heat map of its values, with the start and the exits marked."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from rlsuite.envs.grid import MOVES
from rlsuite.palette import AGENT, GOOD, GREY, TEXT, UNKNOWN, WALL, WHITE, css
from rlsuite.plotting.cells import CellKind
from rlsuite.plotting.parts import Selection
from rlsuite.plotting.policy_map import PolicyMap
from rlsuite.plotting.style import add_key, add_legend, literal, value_colours

# The smallest cells, in inches, that hold each thing.
_ARROWS_FROM, _LETTERS_FROM, _NUMBERS_FROM = 0.07, 0.16, 0.42
_LARGEST_CELL, _LANDMARK = 0.85, 0.14
_MOST_LANDMARKS, _MOST_VECTORS = 100, 1500


def draw(figure: Any, maps: Sequence[tuple[str, PolicyMap]], selection: Selection) -> None:
    """A panel for each labelled map. They share one scale."""
    grids = [_Grid(found, selection) for _, found in maps]
    rows, columns = np.max([grid.values.shape for grid in grids], axis=0).tolist()
    across = min(len(maps), 3 if columns <= min(rows, 8) else 2 if columns <= 30 else 1)
    down = math.ceil(len(maps) / across)
    width = min(max(3.2, 0.55 * max(rows, columns)), 10 / across)
    cell = min(width / columns, 9 / rows, _LARGEST_CELL)
    values = np.concatenate([grid.values[~grid.is_named] for grid in grids])
    colours, keys = value_colours(values), dict[str, Artist]()
    for place, ((label, _), grid) in enumerate(zip(maps, grids, strict=True), 1):
        axes = figure.add_subplot(down, across, place)
        keys |= grid.paint(axes, colours, cell)
        title = label or ("Policy and values" if np.isfinite(values).any() else "Policy")
        axes.set_title(literal(title, 12 * max(cell * columns, 2.5)), fontsize=11)
    if np.isfinite(values).any():
        add_key(colours, figure.axes, values).set_label("value")
    size = across * (max(cell * columns, 2) + 0.7) + 1.1, down * (max(cell * rows, 1) + 1.15)
    add_legend(figure, keys, *size)


class _Grid:
    """Arrays with an entry for each cell that was selected."""

    def __init__(self, found: PolicyMap, selection: Selection) -> None:
        assert found.cells
        parts, places = found.points.parts, found.points.places
        at = np.array([np.take(part.values, places[:, k]) for k, part in enumerate(parts)])
        self.kinds, kind_at = found.cells.kinds, found.cells.kind_at
        values, actions = np.full((2, *kind_at.shape), np.nan)
        values[*at], actions[*at] = found.values, found.actions
        kept = at[:, selection.keeps(found.points)]
        first, last = (
            (kept.min(1), kept.max(1))
            if selection.where
            else ((0, 0), np.subtract(kind_at.shape, 1))
        )
        order = selection.axes([part.name for part in parts], (2, 2), (0, 1))
        self.kind_at, self.values, self.actions = (
            each[first[0] : last[0] + 1, first[1] : last[1] + 1].transpose(order)
            for each in (kind_at, values, actions)
        )
        self.names, (self.top, self.left) = [parts[k].name for k in order], np.take(first, order)
        self.moves = MOVES[found.cells.directions][:, order]
        self.is_wall = np.array([kind.background == WALL for kind in self.kinds])[self.kind_at]
        self.is_named = (
            self.is_wall | np.array([k.ignores_action for k in self.kinds])[self.kind_at]
        )

    def paint(self, axes: Axes, colours: ScalarMappable, cell: float) -> dict[str, Artist]:
        """Returns what the legend must explain. `cell` is the side of one, in inches."""
        fill = np.array([kind.background for kind in self.kinds], np.uint8)[self.kind_at]
        has_value = ~np.isnan(self.values) & ~self.is_named
        is_unknown = np.isnan(self.actions) & ~has_value & ~self.is_named
        fill[is_unknown] = UNKNOWN
        values = np.clip(self.values[has_value], *colours.get_clim())
        fill[has_value] = colours.to_rgba(values, bytes=True)[:, :3]
        rows, columns = self.values.shape
        x, y = self.left - 0.5 + np.arange(columns + 1), self.top - 0.5 + np.arange(rows + 1)
        axes.imshow(
            fill, extent=(x[0], x[-1], y[-1], y[0]), interpolation="none" if cell > 0.01 else None
        )
        if cell >= _LETTERS_FROM:
            axes.hlines(y, x[0], x[-1], css(WHITE), lw=0.4)
            axes.vlines(x, y[0], y[-1], css(WHITE), lw=0.4)
        inks = np.where(fill @ (0.3, 0.59, 0.11) > 118, css(TEXT), css(WHITE))
        note = self._point(axes, inks, cell)
        if cell >= _LETTERS_FROM:
            self._write(axes, inks, cell)
        for axis, name in zip((axes.yaxis, axes.xaxis), self.names, strict=True):
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
            axis.set_label_text(name + note * (axis is axes.xaxis))
        axes.grid(False)
        axes.spines[:].set(visible=True, color=css(GREY))
        keys = self._mark(axes, cell)
        return keys | ({"not visited": Patch(color=css(UNKNOWN))} if is_unknown.any() else {})

    def _point(self, axes: Axes, inks: np.ndarray, cell: float) -> str:
        """Where cells are too small, a sample of arrows that cross no wall. Returns any note."""
        stride = 1 if cell >= _ARROWS_FROM else math.ceil(2.5 * _ARROWS_FROM / cell)
        is_shown = np.zeros_like(self.is_named)
        top, left = np.minimum(is_shown.shape, stride) // 2
        is_shown[top::stride, left::stride] = True
        is_shown &= ~(np.isnan(self.actions) | self.is_named)
        rows, columns = np.nonzero(is_shown & ~ndimage.maximum_filter(self.is_wall, stride))
        moves = self.moves[self.actions[rows, columns].astype(int)]
        length, lift = (0.4, 0.08) if cell >= _NUMBERS_FROM else (0.72 * stride, 0)
        down, right = length * moves.T / np.hypot(*moves.T)
        arrows = self.left + columns, self.top + rows - lift, right, down
        if len(rows):
            look: dict = {
                "width": length / 6,
                "headwidth": 3.6,
                "headlength": 3,
                "headaxislength": 3,
            }
            look |= dict.fromkeys(("units", "scale_units", "angles"), "xy") | {"scale": 1}
            drawn = axes.quiver(*arrows, color=inks[rows, columns].tolist(), pivot="mid", **look)
            drawn.set_rasterized(len(rows) > _MOST_VECTORS)
        return "\n(to see every arrow, choose fewer rows and columns with --where)" * (stride > 1)

    def _write(self, axes: Axes, inks: np.ndarray, cell: float) -> None:
        is_roomy, points = cell >= _NUMBERS_FROM, 72 * cell
        for row, column in np.argwhere(~self.is_wall).tolist():
            kind, value = self.kinds[self.kind_at[row, column]], self.values[row, column]
            value = math.nan if kind.is_idle or kind.name == "exit" else float(value)
            lines = [(kind.letter, 0.0, 0.6)] * kind.ignores_action
            if is_roomy and kind.ignores_action:
                lines = [(f"{kind.name}\n{kind.reward}".strip(), -0.1 * (value == value), 0.22)]
            elif is_roomy:
                lines = [(f"{kind.words} {kind.wind}".strip(), -0.37, 0.17)]
            lines += [(_brief(value), 0.31, 0.22)] * (is_roomy and not math.isnan(value))
            for text, down, share in (line for line in lines if line[0]):
                at, size = (self.left + column, self.top + row + down), min(share * points, 11)
                look: dict = {
                    "ha": "center",
                    "va": "center_baseline" if "\n" not in text else "center",
                }
                axes.text(
                    *at, literal(text), size=size, c=inks[row, column], in_layout=False, **look
                )

    def _mark(self, axes: Axes, cell: float) -> dict[str, Artist]:
        """Frames each start, and each goal that would be too small to find."""
        keys, side = dict[str, Artist](), max(0.94, _LANDMARK / cell)
        for k in np.unique(self.kind_at).tolist():
            kind, look = self.kinds[k], dict[str, Any]()
            if kind.name == "start":
                look = {"fill": False, "edgecolor": css(AGENT), "linewidth": 2}
            elif kind.ignores_action or kind.background == WALL:
                look = {"facecolor": css(kind.background), "edgecolor": css(TEXT), "linewidth": 0.6}
            if look:
                keys[_meaning(kind)] = Patch(**look)
            is_framed = kind.name == "start" or (look and kind.background == GOOD and side > 1)
            cells = np.argwhere(self.kind_at == k).tolist() if is_framed else []
            for row, column in cells if len(cells) <= _MOST_LANDMARKS else ():
                corner = self.left + column - side / 2, self.top + row - side / 2
                axes.add_artist(Rectangle(corner, side, side, zorder=3, clip_on=False, **look))
        return keys


def _meaning(kind: CellKind) -> str:
    if kind.name == "exit":
        return "goal" if kind.background == GOOD else "bad exit"
    return "teleport" if kind.name.startswith("to ") else kind.name or "wall"


def _brief(value: float) -> str:
    text = f"{value:z.2f}" if 0.1 <= abs(value) < 10 else f"{value:z.{2 if abs(value) < 1 else 3}g}"
    return text.replace("e-0", "e-").replace("e+0", "e").replace("-", "−").replace("inf", "∞")
