"""A saved run's picture: its policy, its learning curves, and how far its table moved."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from rlsuite.arrays import Floats
from rlsuite.plotting import heat_maps
from rlsuite.plotting.parts import Selection
from rlsuite.plotting.style import COLOURS, Figure, fit_scale, mark_infinite, styled
from rlsuite.runs.changes import Changes
from rlsuite.runs.history import History
from rlsuite.terminal import counted

_MOST_POINTS = 200
_WIDTH, _HEIGHT = 3.9, 3.0  # of a panel, in inches
_TITLES = {"eval_return": "Return of the learned policy"}


class Panel(NamedTuple):
    title: str
    unit: str
    x: np.ndarray
    lines: dict[str, Floats]


def panels_of(history: History, changes: Changes, unit: str) -> list[Panel]:
    """Those that the run has data for, against the `unit` of its budget."""
    found, count = [], history.episodes
    at = np.cumsum(history.lengths) if unit == "step" else np.arange(1, count + 1)
    if count:
        width = math.ceil(count / _MOST_POINTS)
        firsts = np.arange(0, count, width)
        sizes, label = np.diff(firsts, append=count), f"mean of {counted(width, 'episode')}"
        for title, each in ("Return", history.returns), ("Steps per episode", history.lengths):
            means = {label if width > 1 else "": np.add.reduceat(each, firsts) / sizes}
            found.append(Panel(title, unit, at[firsts + sizes - 1], means))
    if np.isfinite(changes.rows)[..., 2:].any():
        episodes, steps, largest, mean = np.transpose(changes.rows)
        title, x = (
            f"Change in {changes.of} since the point before",
            steps if unit == "step" else episodes,
        )
        found.append(Panel(title, unit, x, {"largest": largest, "mean": mean}))
    measured = history.evaluations
    for name in (name for name in [*measured][1:] if np.isfinite(measured[name]).any()):
        title = _TITLES.get(name, name.replace("_", " ").capitalize())
        found.append(Panel(title, unit, at[measured["episode"] - 1], {"": measured[name]}))
    return found


@styled()
def figure_of(
    panels: Sequence[Panel], tiles: Sequence[heat_maps.Tile], selection: Selection
) -> Figure:
    """Either `panels` or `tiles` may be empty."""
    if not panels:
        return heat_maps.figure_of(tiles, selection)
    figure, width, height = Figure(layout="constrained"), 0.0, 0.0
    below: Any = figure
    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down = math.ceil(len(panels) / across)
    if tiles:
        grid = figure.add_gridspec(2, 3, hspace=0, wspace=0)
        heat_maps.draw(figure.add_subfigure(grid[0, 1]), tiles, selection)
        below, (width, height) = figure.add_subfigure(grid[1, :]), figure.get_size_inches()
        margin = max(_WIDTH * across - width, 0.01) / 2
        grid.set_height_ratios([height, _HEIGHT * down])
        grid.set_width_ratios([margin, width, margin])
    figure.set_size_inches(max(width, _WIDTH * across), height + _HEIGHT * down)
    for place, (title, unit, x, lines) in enumerate(panels, 1):
        axes = below.add_subplot(down, across, place)
        for (label, y), colour in zip(lines.items(), COLOURS, strict=False):
            mark_infinite(axes, x, y, colour)
            y = np.where(np.isfinite(y), y, np.nan)
            axes.plot(
                x, y, "." * (len(x) <= 30 or bool(np.isnan(y).any())) + "-", c=colour, label=label
            )
        fit_scale(axes)
        axes.set_title(title, fontsize=11)
        axes.set_xlabel(f"{unit}s")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 2.5, 5, 10]))
        if any(lines):
            axes.legend(fontsize=9)
    if tiles:  # one pass leaves a map of fixed proportions too little room for its title
        figure.draw_without_rendering()
    return figure
