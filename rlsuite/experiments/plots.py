"""The curves: one picture a measure, with one panel an environment."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rlsuite.experiments import statistics
from rlsuite.experiments.design import Design
from rlsuite.experiments.measures import HEADLINE, MEASURES
from rlsuite.experiments.results import Series, Standings
from rlsuite.palette import FAINT, FONT, SERIES, TEXT, UNKNOWN, css, parse

_OPTIMUM = "optimal "  # no agent's label ends in a space
_COLOURS = [css(colour) for colour in parse(SERIES)]
_DASHES = ("-", "-.", ":", (0, (6, 1)))
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": css(UNKNOWN),
    "grid.alpha": 0.65,
    "font.family": [FONT, "sans-serif"],
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], css(TEXT)),
    "figure.constrained_layout.hspace": 0.08,
    "svg.fonttype": "none",
    "svg.hashsalt": "rlsuite",
}


class Plot(NamedTuple):
    name: str
    title: str
    png: bytes
    svg: bytes


def draw_all(design: Design, standings: list[Standings]) -> Iterator[Plot]:
    usual = [*HEADLINE, *(each.measure for each in standings)]
    for measure in dict.fromkeys(usual if design.plots is None else design.plots):
        if panels := [s for s in standings if any(each.has(measure) for each in s.learners)]:
            draw = partial(_learning, design, measure)
            yield _plot(measure, MEASURES[measure].title, panels, draw)
    if design.plots != [] and (panels := [each for each in standings if each.planners]):
        yield _plot("convergence", "convergence of the planners", panels, _convergence)


def _plot(
    name: str, title: str, panels: list[Standings], draw: Callable[[Axes, Standings], None]
) -> Plot:
    across = min(len(panels), 2)
    down = math.ceil(len(panels) / across)
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG uses the reader's fonts
        figure = Figure(layout="constrained")
        lines: dict[str, Any] = {}
        for place, standings in enumerate(panels, 1):
            axes = figure.add_subplot(down, across, place)
            draw(axes, standings)
            axes.set_title(textwrap.fill(standings.env.label, 50), fontsize=11, parse_math=False)
            lines |= {str(line.get_label()): line for line in axes.lines}
        _add_legend(figure, lines, width=2 + 4.2 * across, height=3.5 * down)
        png, svg = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=130)
        figure.set_layout_engine("none")  # laid out once is enough
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return Plot(name, title, png.getvalue(), svg.getvalue())


def _add_legend(figure: Figure, lines: dict[str, Any], width: float, height: float) -> None:
    labels = [textwrap.fill(label, 70) for label in lines]
    longest = min(70, max(map(len, labels), default=1))
    across = max(1, min(len(labels), int(width / (0.7 + 0.08 * longest))))
    rows = math.ceil(sum(1 + label.count("\n") for label in labels) / across)
    figure.set_size_inches(width, height + 0.23 * rows)
    blanks = [" "] * len(labels)  # Matplotlib would hide a label that starts with an underscore
    legend = figure.legend(
        lines.values(), blanks, loc="outside lower center", ncols=across, frameon=False
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def _look(series: Series) -> dict[str, Any]:
    lap, colour = divmod(series.index, len(_COLOURS))
    dashes = _DASHES[lap % len(_DASHES)]
    return {"color": _COLOURS[colour], "linestyle": dashes, "label": series.agent.label}


def _learning(design: Design, measure: str, axes: Axes, standings: Standings) -> None:
    x, drawn = design.stops, []
    for series in standings.learners:
        if series.has(measure):
            found = statistics.estimate(series.scores(measure), design.average, resamples=500)
            value, low, high = np.where(np.isfinite(found), found, np.nan)
            look = _look(series)
            # A point between two gaps has no line to be seen by.
            gaps = np.isnan(np.r_[np.nan, value, np.nan])
            alone = gaps[:-2] & gaps[2:] & ~gaps[1:-1]
            axes.plot(x, value, marker="." if alone.any() else "", markevery=list(alone), **look)
            axes.fill_between(x, low, high, color=look["color"], alpha=0.18, linewidth=0)
            drawn += [low, value, high]
    best = standings.preflight.optimal.get(measure, np.nan)
    if np.isfinite(best):
        axes.axhline(best, color=css(FAINT), linestyle="--", linewidth=1, label=_OPTIMUM)
    if measure in ("return", "length", "policy_loss"):
        _frame_the_rest(axes, np.array(drawn), best, 20 if measure == "policy_loss" else 5)
    axes.set(xlabel=f"{design.unit}s", ylabel=MEASURES[measure].title, xlim=(0, 1.01 * x[-1]))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))


def _frame_the_rest(axes: Axes, curves: np.ndarray, best: float, times: float) -> None:
    """Let the first few points run off the plot, if they span many `times` the others' range."""
    rest = np.append(curves[:, curves.shape[1] // 10 :], best)
    rest = rest[np.isfinite(rest)]
    if len(rest) and (span := np.ptp(rest)) > 1e-9:
        low, high = axes.get_ylim()
        if high - low > times * span:
            above = high - rest.max() > rest.min() - low
            below_by, above_by = (0.1, 1) if above else (1, 0.1)
            axes.set_ylim(rest.min() - below_by * span, rest.max() + above_by * span)


def _convergence(axes: Axes, standings: Standings) -> None:
    for series in standings.planners:
        error = np.maximum(series.curves["value_error"], 1e-9)  # the optimum is known no better
        axes.loglog(series.curves["iteration"], error, marker="o", markevery=[-1], **_look(series))
    right, top = max(axes.get_xlim()[1], 12), max(axes.get_ylim()[1], 1)
    axes.set(xlabel="iterations", ylabel="value error", xlim=(0.8, right), ylim=(3e-10, top))
