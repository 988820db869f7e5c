"""An experiment's curves: each measure as the runs go on, or against a setting."""

import json
import math
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats
from rlsuite.experiments import statistics
from rlsuite.experiments.design import (
    ALL_MEASURES,
    EPISODIC,
    HEADLINE,
    MEASURES,
    TOTALS,
    Design,
    as_typed,
)
from rlsuite.experiments.ranking import Ranking, Series
from rlsuite.experiments.task import Participant
from rlsuite.models.variables import is_number
from rlsuite.palette import FAINT, css
from rlsuite.plotting.style import (
    COLOURS,
    Figure,
    add_legend,
    fit_scale,
    lay_out,
    literal,
    mark_infinite,
    styled,
)
from rlsuite.terminal import counted

_Panel = TypeVar("_Panel")
Figures = Iterator[tuple[str, str, str, Figure]]  # each with its name, title and meaning
# A sweep's lines, by label. Each point has the setting's value, or None where it was not given.
Lines = dict[str, list[tuple[object, Series]]]
# A panel of learning curves, and the setting that names them, if not their labels.
Learners = tuple[Ranking, list[Series], str]

_OPTIMUM = "optimal "  # no agent's label ends in a space
_DASHES = ("-", "-.", ":", (0, (6, 1)))
_MOST_ON_EVEN_SCALE, _MOST_PANELS = 100, 24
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


def curves_of(design: Design, rankings: list[Ranking]) -> Figures:
    usual = [*HEADLINE, *(each.measure for each in rankings)]
    usual = [name for name in usual if name in MEASURES]
    if design.against:
        usual += [*TOTALS] if any(each.planners for each in rankings) else EPISODIC
    for name in dict.fromkeys(usual if design.plots is None else design.plots):
        if not (shown := [each for each in rankings if any(s.shows(name) for s in each.series)]):
            continue
        title, _, meaning = ALL_MEASURES[name]
        worlds = {r.env.label: (r, r.learners, "") for r in shown if r.learners}
        if key := design.against:
            figure = _figure(_sweep_panels(key, shown), partial(_sweep, design, name))
            yield name, f"{title} against {key}", meaning, figure
            worlds = _uncrowded(key, worlds)
        if worlds and name in MEASURES:
            figure = _figure(worlds, partial(_learning, name))
            yield name + "_curves" * bool(key), title, meaning, figure
    for name, (curve, title, axis, meaning) in _OF_PLANNERS.items() if design.plots != [] else ():
        planned = {r.env.label: r for r in rankings if any(s.has(curve) for s in r.planners)}
        if planned:
            yield name, title, meaning, _figure(planned, partial(_convergence, curve, axis))


def _uncrowded(key: str, worlds: dict[str, Learners]) -> dict[str, Learners]:
    """With more agents than colours, those that differ only in `key` get a panel of their own."""
    panels: dict[str, Learners] = {}
    for title, (ranking, learners, _) in worlds.items():
        group_of = _group_labels(key, [series.agent for series in learners])
        is_crowded = len(learners) > len(COLOURS)
        for series in learners:
            own = f"{title}: {group_of[series.agent.label]}" if is_crowded else title
            panels.setdefault(own, (ranking, [], key * is_crowded))[1].append(series)
    return panels if len(panels) <= _MOST_PANELS else worlds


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


def _look(index: int, label: str) -> dict[str, Any]:
    lap, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[lap % len(_DASHES)], "label": label}


def _line(axes: Axes, x: ArrayLike, found: ArrayLike, look: dict) -> Floats:
    """Draws a line in its band, and returns the rows of `found`: the line, and the band's edges."""
    value, low, high = drawn = np.where(np.isfinite(found), found, np.nan)
    mark_infinite(axes, x, np.asarray(found)[0], look["color"])
    # A point between two gaps has no line to be seen by.
    gaps = np.isnan(np.r_[np.nan, value, np.nan])
    alone = gaps[:-2] & gaps[2:] & ~gaps[1:-1]
    marks: dict = {"marker": "." if alone.any() else "", "markevery": list(alone)}
    axes.plot(x, value, **marks | look)
    axes.fill_between(x, low, high, color=look["color"], alpha=0.18, linewidth=0)
    return drawn


def _dots(axes: Axes, x: ArrayLike, found: ArrayLike, look: dict) -> Floats:
    """The same for categories, between which there is nothing to draw."""
    value, low, high = drawn = np.where(np.isfinite(found), found, np.nan)
    mark_infinite(axes, x, np.asarray(found)[0], look["color"])
    axes.plot(x, value, **look)[0].set(linestyle="none", markersize=6)
    axes.vlines(x, low, high, color=look["color"], alpha=0.5)
    return drawn


def _learning(measure: str, axes: Axes, panel: Learners) -> None:
    ranking, learners, key = panel
    design, x, drawn = ranking.design, ranking.design.stops, []
    names = {s.index: s.agent.label for s in ranking.learners}
    if key:  # a value has the same look in every panel
        names |= {
            s.index: as_typed(key, s.agent.settings[key])
            for s in ranking.learners
            if key in s.agent.settings
        }
    for series in (series for series in learners if series.has(measure)):
        found = statistics.estimate(series.scores(measure), design.average, resamples=500)
        index = [*dict.fromkeys(names.values())].index(names[series.index]) if key else series.index
        drawn.append(_line(axes, x, found, _look(index, names[series.index])))
    if np.isfinite(best := ranking.contest.optimal.get(measure, np.nan)):
        axes.axhline(best, color=css(FAINT), linestyle="--", linewidth=1, label=_OPTIMUM)
    _frame(axes, design, drawn)
    axes.set(xlabel=f"{design.unit}s", ylabel=MEASURES[measure].title)
    if design.spacing == "log":
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,g}")
    else:
        axes.set_xlim(0, 1.01 * x[-1])
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))


def _sweep(design: Design, measure: str, axes: Axes, lines: Lines) -> None:
    given = {repr(value): value for line in lines.values() for value, _ in line}
    values: list = [value for value in given.values() if value is not None]
    is_numeric = all(map(is_number, values))
    values = sorted(set(values)) if is_numeric else values
    x, drawn = lay_out(axes, values), []
    for index, (label, points) in enumerate(lines.items()):
        found = {
            -1 if value is None else values.index(value): series.estimate(measure)
            for value, series in points
            if series.shows(measure)
        }
        is_tuned = any(series.note for _, series in points)
        look = _look(index, label + " (tuned)" * is_tuned)
        if -1 in found and len(x):  # it lacks the setting, so it is the same all the way across
            drawn.append(_line(axes, x[[0, -1]], np.transpose([found[-1]] * 2), look))
        elif at := sorted(found):
            look |= {"marker": "o", "markersize": 3.5, "markevery": None}
            aside = min(0.08, 0.6 / len(lines)) * (index - (len(lines) - 1) / 2)
            place, draw = (x[at], _line) if is_numeric else (x[at] + aside, _dots)
            drawn.append(draw(axes, place, np.transpose([found[i] for i in at]), look))
    _frame(axes, design, drawn)
    title = ALL_MEASURES[measure].title
    if design.scored == "all" and measure in MEASURES:
        title += f",\nmean over {counted(design.budget, design.unit)}"
    axes.set(xlabel=literal(str(design.against)), ylabel=title)


def _frame(axes: Axes, design: Design, drawn: list[Floats]) -> None:
    if design.y_range:
        axes.set_ylim(design.y_range[0], design.y_range[1])
    else:
        fit_scale(axes, *drawn)


def _convergence(curve: str, title: str, axes: Axes, ranking: Ranking) -> None:
    for series in ranking.planners:
        if curve in series.curves:
            size = np.maximum(series.curves[curve], 1e-9)  # the optimum is known no better
            look = _look(series.index, series.name)
            axes.semilogy(series.curves["iteration"], size, marker="o", markevery=[-1], **look)
    counts = [series.count("iteration") or 1 for series in ranking.planners]
    if max(counts) > _MOST_ON_EVEN_SCALE * min(counts):
        axes.set_xscale("log")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="iterations", ylabel=title, ylim=(3e-10, max(axes.get_ylim()[1], 1)))


def _sweep_panels(key: str, rankings: list[Ranking]) -> dict[str, Lines]:
    """By title. Environments that differ only in `key` share one; such agents share a line."""
    every = [series for ranking in rankings for series in ranking.series]
    agents = {series.index: series.agent for series in every}
    line_of = _group_labels(key, [agents[index] for index in sorted(agents)])
    panel_of = _group_labels(key, [ranking.env for ranking in rankings])
    panels: dict[str, Lines] = {
        title: {label: [] for label in line_of.values()} for title in panel_of.values()
    }
    for series in every:
        value = series.agent.settings.get(key, series.env.settings.get(key))
        panels[panel_of[series.env.label]][line_of[series.agent.label]].append((value, series))
    return panels


def _group_labels(key: str, parts: list[Participant]) -> dict[str, str]:
    """For each part's label, that of its group."""
    groups: dict[str, list[Participant]] = {}
    for part in parts:
        others = {name: value for name, value in part.settings.items() if name != key}
        kind = [part.name, key in part.settings, others]
        groups.setdefault(json.dumps(kind, sort_keys=True, default=str), []).append(part)
    labels: dict[str, str] = {}
    for group in groups.values():
        label = ", ".join(dict.fromkeys(_without(key, part) for part in group))
        label = group[0].label if label in labels.values() else label
        labels |= {part.label: label for part in group}
    return labels


def _without(key: str, part: Participant) -> str:
    told = re.escape(as_typed(key, part.settings.get(key)))
    return re.sub(rf"(?<= ){told}, |,? {told}$", "", part.label, flags=re.IGNORECASE)
