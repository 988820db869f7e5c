"""Figures of policies and their values: arrows, heat maps or, for a state of one part, curves."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.palette import GREY, UNKNOWN, css
from rlsuite.plotting import arrows
from rlsuite.plotting.mosaic import Mosaic, mosaic
from rlsuite.plotting.parts import Selection
from rlsuite.plotting.policy_map import PolicyMap
from rlsuite.plotting.style import (
    COLOURS,
    Figure,
    add_key,
    add_legend,
    fit_scale,
    literal,
    ramp,
    styled,
    value_colours,
)

_MOST_PANELS, _MOST_LEVELS = 36, 21
_TIED = "other optimal actions"


def plot_policy(
    policy: object,
    env: gym.Env | MDP | None = None,
    *,
    x: str | int | None = None,
    y: str | int | None = None,
    where: Mapping[Any, Any] | None = None,
) -> Figure:
    """A Matplotlib figure of a policy and its values.

    policy: an agent, a solution, an (S,) or (S, A) array, a dict or a function of the state.
    env: the environment or its model, which names the parts of the state.
    x, y: the parts on the axes, by name or number. The others get a panel for each value.
    where: for any part, the one value to show, or a low and a high one.
    """
    if not isinstance(env, gym.Env | MDP | None):
        raise RlsuiteError(f"env is {env!r:.60}; pass one environment, or its MDP")
    if not isinstance(where, Mapping | None):
        raise RlsuiteError(f"where is {where!r:.60}; write it like {{'player_sum': [12, 21]}}")
    selection = Selection(x, y, where)
    return figure_of(tiles_of("", PolicyMap.of(policy, env, selection)), selection)


class Tile(NamedTuple):
    label: str
    found: PolicyMap
    shows: str  # "actions" or "values"

    @property
    def numbers(self) -> Floats:
        return self.found.actions if self.shows == "actions" else self.found.values


def tiles_of(label: str, found: PolicyMap) -> list[Tile]:
    return [Tile(label, found, "actions"), Tile(label, found, "values")]


@styled()
def figure_of(tiles: Sequence[Tile], selection: Selection, across: int = 2) -> Figure:
    draw(figure := Figure(layout="constrained"), tiles, selection, across)
    return figure


def draw(figure: Any, tiles: Sequence[Tile], selection: Selection, across: int = 2) -> None:
    """On a figure or a part of one. All tiles of one kind share a colour scale."""
    if horizon := tiles[0].found.horizon:
        figure.suptitle(f"At the first step of {horizon:,}")
    if all(tile.found.cells for tile in tiles):
        return arrows.draw(figure, [t[:2] for t in tiles if t.shows == "actions"], selection)
    if len(tiles[0].found.points.parts) == 1:
        return _curves(figure, tiles, selection)
    if not any(np.isfinite(tile.numbers).any() for tile in tiles if tile.shows == "values"):
        across = min(len(tiles) // 2, 3)
        tiles = [tile for tile in tiles if tile.shows == "actions"]
    layouts = [
        mosaic(tile.found.points, selection, tile.found.is_known, _MOST_PANELS) for tile in tiles
    ]
    shown = [np.append(t.numbers, np.nan)[m.point_at] for t, m in zip(tiles, layouts, strict=True)]
    largest = max(layouts, key=lambda layout: layout.point_at.size)
    rows, columns = largest.point_at.shape
    width = 2.8 if len(largest.panels) == 1 else 3.8 if len(largest.panels) <= 9 else 5.2
    size = width, width * float(np.clip(rows / columns, 0.4, 1 if largest.panels[1:] else 1.2))
    down = math.ceil(len(tiles) / across)
    figure.figure.set_size_inches(across * (size[0] + 1.6), down * (size[1] + 1))
    for place, (tile, layout) in enumerate(zip(tiles, layouts, strict=True)):
        alike = [c.ravel() for t, c in zip(tiles, shown, strict=True) if t.shows == tile.shows]
        axes = figure.add_subplot(down, across, place + 1)
        _paint(axes, tile, shown[place], np.concatenate(alike))
        _frame(axes, layout, size)


def _paint(axes: Axes, tile: Tile, cells: Floats, alike: Floats) -> None:
    """`alike` holds the numbers of every tile that shares its scale."""
    names, ticks = tile.found.action_names, None
    colours = value_colours(alike)
    if tile.shows == "actions" and names:
        colours = ScalarMappable(
            Normalize(-0.5, len(names) - 0.5), ListedColormap(COLOURS[: len(names)])
        )
    elif tile.shows == "actions":
        low, high = np.nan_to_num([np.fmin.reduce(alike), np.fmax.reduce(alike)])
        name, levels = "action" if low < 0 < high else "count", 256
        low, high = (min(low, -high), max(high, -low)) if name == "action" else (low, high)
        if not np.nan_to_num(alike % 1).any() and 0 < high - low < _MOST_LEVELS:
            levels, low, high = int(high - low) + 1, low - 0.5, high + 0.5
            ticks = MaxNLocator(11, integer=True)
        colours = ScalarMappable(Normalize(low, high), ramp(name, levels))
    cells = np.clip(cells, *colours.get_clim())  # ∞ would be left blank
    image = axes.imshow(
        cells, colours.cmap, colours.norm, aspect="auto", interpolation="none", zorder=2
    )
    key = add_key(image, [axes], alike)
    if ticks:
        key.set_ticks(ticks)
    if tile.shows == "actions" and names:
        key.set_ticks(range(len(names)), labels=[literal(name, 20) for name in names])
    what = "policy" if tile.shows == "actions" else "values"
    title = f"{tile.label}: {what}" if tile.label else what.capitalize()
    axes.set_title(literal(title, 44), fontsize=11)


def _frame(axes: Axes, layout: Mosaic, inches: tuple[float, float]) -> None:
    rows, columns = layout.point_at.shape
    size = 9 if len(layout.panels) <= 9 else 7
    longest = max(len(text) for _, text in layout.ticks("x", 1))
    room = {
        "x": (0.07 + 0.008 * size * longest) * columns / inches[0],
        "y": 0.018 * size * rows / inches[1],
    }
    for name, axis, part in ("x", axes.xaxis, layout.x), ("y", axes.yaxis, layout.y):
        places, texts = zip(*layout.ticks(name, room[name]), strict=True)
        axis.set_ticks(places, [*map(literal, texts)], fontsize=size)
        note = f"\n({layout.note:.90})" if layout.note and name == "x" else ""
        axis.set_label_text(literal(f"{part.title:.40}{note}"))
    width, height = len(layout.x.values), len(layout.y.values)
    for title, top, left in layout.panels:
        corner = left - 0.5, top - 0.5
        axes.add_patch(Rectangle(corner, width, height, color=css(UNKNOWN), linewidth=0))
        edge = Rectangle(corner, width, height, fill=False, color=css(GREY))
        axes.add_patch(edge).set(zorder=3, clip_on=False)
        text = literal(f"{title:.40}")
        axes.text(corner[0] + width / 2, corner[1], text, ha="center", va="bottom", size=size - 1)
    axes.grid(False)
    axes.spines[:].set_visible(False)


def _curves(figure: Any, tiles: Sequence[Tile], selection: Selection) -> None:
    figure.figure.set_size_inches(10, 3.8)
    labels = list(dict.fromkeys(tile.label for tile in tiles))
    by_kind = dict(zip(("actions", "values"), figure.subplots(1, 2), strict=True))
    lines = {}
    for tile in tiles:
        axes, points, k = by_kind[tile.shows], tile.found.points, labels.index(tile.label)
        (part,) = points.parts
        selection.axes([part.name], [len(part.values)], ())  # refuses a part that there is not
        kept = np.flatnonzero(selection.keeps(points))
        kept = kept[np.argsort(points.places[kept, 0])]
        x = places = points.places[kept, 0]
        if part.is_numeric:
            x = np.take(part.values, places)
            ticks = MaxNLocator(8, integer=not part.is_continuous, steps=[1, 2, 2.5, 5, 10])
            axes.xaxis.set_major_locator(ticks)
        else:
            some = places[:: math.ceil(len(places) / 15)]
            texts = [literal(str(part.values[at]), 36) for at in some]
            axes.set_xticks(some, texts, rotation=35, ha="right")
        ties = [(at, a) for at, a in tile.found.ties if at in places]
        if tile.shows == "actions" and ties and _TIED not in lines:
            across = [part.values[at] if part.is_numeric else at for at, _ in ties]
            (lines[_TIED],) = axes.plot(across, [a for _, a in ties], ".", color=css(GREY))
        marker, colour = "." if len(x) <= 40 else "", COLOURS[k % len(COLOURS)]
        style, width = "default", 1.4
        if tile.shows == "actions":
            # Each is thinner than the last, so that policies which agree can all be seen.
            later = sum(t.shows == "actions" and labels.index(t.label) > k for t in tiles)
            style, width = "steps-mid", width + min(later, 4)
            axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
            if names := tile.found.action_names:
                axes.set_yticks(range(len(names)), [literal(name, 20) for name in names])
        y = tile.numbers[kept]
        look: dict = {"marker": marker, "drawstyle": style, "lw": width}
        if not part.is_numeric:  # nothing lies between two names
            look = {"marker": "o", "linestyle": "none", "ms": 2.5 * width + 2 * (len(x) <= 40)}
        (lines[tile.label],) = axes.plot(x, y, c=colour, **look)
        title, ylabel = ("Policy", "action") if tile.shows == "actions" else ("Values", "value")
        axes.set(title=title, xlabel=literal(part.title, 40), ylabel=ylabel)
    values = np.concatenate([np.asarray(line.get_ydata()) for line in by_kind["values"].lines])
    fit_scale(by_kind["values"])
    if np.isnan(values).all():
        by_kind["values"].remove()
        by_kind["actions"].set_subplotspec(figure.add_gridspec()[0])
    if len(lines) > 1:
        add_legend(figure, {k: lines[k] for k in [*labels, _TIED] if k and k in lines}, 10, 3.8)
