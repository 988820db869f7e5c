"""An experiment's pictures: one for each measure, and heat maps of the policies."""

import math
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from rlsuite.errors import RlsuiteError
from rlsuite.experiments import curves
from rlsuite.experiments.design import HEADLINE, MEASURES, TOTALS, Design
from rlsuite.experiments.folder import slug
from rlsuite.experiments.ranking import Ranking
from rlsuite.plotting.heat_maps import Tile, figure_of, tiles_of
from rlsuite.plotting.parts import Points, Selection, number_of
from rlsuite.plotting.policy_map import PolicyMap
from rlsuite.plotting.style import Figure, add_legend, styled

_Panel = TypeVar("_Panel")
_MOST_METHODS, _FEWEST_IN_A_ROW = 8, 10
_FINAL = (
    "An agent's is from its median run, with the values that it learned. Grey is a state that was "
    "not visited or does not exist."
)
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


def draw_all(design: Design, rankings: list[Ranking]) -> Iterator[Plot]:
    planned = {each.env.label: each for each in rankings if each.planners}
    usual = [*HEADLINE, *(each.measure for each in rankings)]
    usual += [*TOTALS] if planned and design.against else []
    for name in dict.fromkeys(usual if design.plots is None else design.plots):
        if shown := [each for each in rankings if any(s.shows(name) for s in each.series)]:
            yield _of_measure(design, name, shown)
    if design.plots != [] and not design.against:
        for name, (curve, title, axis, meaning) in _OF_PLANNERS.items():
            if panels := {
                k: v for k, v in planned.items() if any(s.has(curve) for s in v.planners)
            }:
                figure = _figure(panels, partial(curves.convergence, curve, axis))
                yield Plot.of(name, title, meaning, figure)
    yield from _heat_maps(design, rankings)


def _of_measure(design: Design, name: str, rankings: list[Ranking]) -> Plot:
    title, _, meaning = MEASURES.get(name) or (TOTALS[name], 0, "")
    if design.against:
        panels = curves.sweep_panels(design.against, rankings)
        figure = _figure(panels, partial(curves.sweep, design, name))
        return Plot.of(name, f"{title} against {design.against}", meaning, figure)
    worlds = {each.env.label: each for each in rankings}
    return Plot.of(name, title, meaning, _figure(worlds, partial(curves.learning, design, name)))


def _figure(panels: dict[str, _Panel], draw: Callable[[Axes, _Panel], None]) -> Figure:
    across = min(len(panels), 2)
    down = math.ceil(len(panels) / across)
    with styled():
        figure = Figure(layout="constrained")
        lines: dict[str, Line2D] = {}
        for place, (title, panel) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(down, across, place)
            draw(axes, panel)
            axes.set_title(textwrap.fill(title, 50), fontsize=11, parse_math=False)
            lines |= {str(line.get_label()): line for line in axes.lines}
        add_legend(figure, lines, width=2 + 4.2 * across, height=3.5 * down)
    return figure


def _heat_maps(design: Design, rankings: list[Ranking]) -> Iterator[Plot]:
    """Unless they are asked for, only where the report's table would say little."""
    asked = design.plots or ()
    by_default = design.plots is None and not design.against
    if not (by_default or "policy" in asked or "progress" in asked):
        return
    finals = [_finals(each) for each in rankings]
    worlds = [maps[0][1].points for maps in finals if maps]
    for part in design.x, design.y, *(design.where or ()):
        if part is not None and not any(_has(points, part) for points in worlds):
            number_of(part, [each.name for points in worlds for each in points.parts])  # raises
    for e, (each, maps) in enumerate(zip(rankings, finals, strict=True), 1):
        if not maps:
            continue
        points, world = maps[0][1].points, f"{e}-{slug(each.env.label)}"
        selection = _selection_for(design, points)
        if "policy" in asked or (by_default and _is_worth_drawing(points)):
            figure = figure_of([tile for pair in maps for tile in tiles_of(*pair)], selection)
            title = f"policies and values in {each.env.label}"
            yield Plot.of(f"policy-{world}", title, _FINAL, figure)
        for series in each.planners if "progress" in asked else ():
            if stages := series.median_run()[1].get("stages"):
                tiles = _progress({k: PolicyMap.from_data(data) for k, data in stages})
                title = f"iterations of {series.name} in {each.env.label}"
                name = f"progress-{world}-{series.index + 1}"
                yield Plot.of(name, title, "", figure_of(tiles, selection, 3))


def _finals(ranking: Ranking) -> list[tuple[str, PolicyMap]]:
    """The optimum, where it is known and no planner stands for it, and then each method."""
    found, optimal = [], None
    for series in (ranking.planners + ranking.ranked)[:_MOST_METHODS]:
        record = series.median_run()[1]
        if (data := record.get("map")) and data["actions"]:
            found.append((series.name, PolicyMap.from_data(data)))
            optimal = optimal or record.get("optimal_map")
    if optimal and not (ranking.planners or ranking.design.fresh_worlds):
        found.insert(0, ("optimal", PolicyMap.from_data(optimal)))
    sizes = [len(each.points.parts) for _, each in found]  # one figure has one kind of picture
    return [pair for pair, size in zip(found, sizes, strict=True) if size == sizes[0]]


def _progress(stages: dict[int, PolicyMap]) -> list[Tile]:
    """On a heat map, each policy and the last values. On a curve, the other way about."""
    *_, (last, final) = stages.items()
    every, once = ("actions", "values") if final.points.parts[1:] else ("values", "actions")
    tiles = [Tile(f"iteration {k:,}", found, every) for k, found in stages.items()]
    return [*tiles, Tile(f"iteration {last:,}", final, once)]


def _is_worth_drawing(points: Points) -> bool:
    first, *more = points.parts
    is_row = first.is_numeric and len(first.values) >= _FEWEST_IN_A_ROW
    return not points.is_map if more else is_row


def _has(points: Points, part: str | int) -> bool:
    try:
        number_of(part, [each.name for each in points.parts])
    except RlsuiteError:
        return False
    return True


def _selection_for(design: Design, points: Points) -> Selection:
    """A world takes those of the choices that name its own parts."""
    x, y = (None if k is None or not _has(points, k) else k for k in (design.x, design.y))
    return Selection(x, y, {k: v for k, v in (design.where or {}).items() if _has(points, k)})
