"""An experiment's pictures: one for each measure, with a panel for each environment."""

import math
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from rlsuite.experiments import curves, policy_plots, sweeps
from rlsuite.experiments.design import TOTALS, Design
from rlsuite.experiments.measures import HEADLINE, MEASURES
from rlsuite.experiments.results import Standings
from rlsuite.plotting.style import Figure, add_legend, styled

# Each plot of the planners: the curve that it shows, its title, its y axis and its meaning.
_OF_PLANNERS = {
    "convergence": (
        "value_error",
        "convergence of the planners",
        "value error",
        "The root-mean-square error of the values after each iteration, down to 10⁻⁹. An iteration "
        "of value iteration is a sweep of the states, and one of policy iteration solves a linear "
        "system.",
    ),
    "deltas": (
        "delta",
        "change in each iteration",
        "largest change of a value",
        "The largest change of any state's value in each iteration, down to 10⁻⁹. The first is "
        "measured from zero.",
    ),
}


class Plot(NamedTuple):
    name: str
    title: str
    meaning: str
    png: bytes
    svg: bytes

    @classmethod
    def of(cls, name: str, title: str, meaning: str, figure: Figure) -> "Plot":
        return cls(name, title, meaning, figure.as_bytes("png"), figure.as_bytes("svg"))


def draw_all(design: Design, standings: list[Standings]) -> Iterator[Plot]:
    planned = [(each.env.label, each) for each in standings if each.planners]
    usual = [*HEADLINE, *(each.measure for each in standings)]
    usual += [*TOTALS] if planned and design.against else []
    for name in dict.fromkeys(usual if design.plots is None else design.plots):
        shown = [each for each in standings if any(each.shows(s, name) for s in each.series)]
        if shown:
            yield _of_measure(design, name, shown)
    if design.plots != [] and not design.against:
        for name, (curve, title, axis, meaning) in _OF_PLANNERS.items():
            if panels := [p for p in planned if any(s.has(curve) for s in p[1].planners)]:
                figure = _figure(panels, partial(curves.convergence, curve, axis))
                yield Plot.of(name, title, meaning, figure)
    for drawn in policy_plots.figures(design, standings):
        yield Plot.of(*drawn)


def _of_measure(design: Design, name: str, standings: list[Standings]) -> Plot:
    title, _, meaning = MEASURES.get(name) or (TOTALS[name], 0, "")
    if design.against:
        panels = [(panel.title, panel) for panel in sweeps.panels(design.against, standings)]
        figure = _figure(panels, partial(curves.sweep, design, name))
        return Plot.of(name, f"{title} against {design.against}", meaning, figure)
    worlds = [(each.env.label, each) for each in standings]
    return Plot.of(name, title, meaning, _figure(worlds, partial(curves.learning, design, name)))


def _figure(panels: list[tuple[str, Any]], draw: Callable[[Axes, Any], None]) -> Figure:
    across = min(len(panels), 2)
    down = math.ceil(len(panels) / across)
    with styled():
        figure = Figure(layout="constrained")
        lines: dict[str, Any] = {}
        for place, (title, panel) in enumerate(panels, 1):
            axes = figure.add_subplot(down, across, place)
            draw(axes, panel)
            axes.set_title(textwrap.fill(title, 50), fontsize=11, parse_math=False)
            lines |= {str(line.get_label()): line for line in axes.lines}
        add_legend(figure, lines, width=2 + 4.2 * across, height=3.5 * down)
    return figure
