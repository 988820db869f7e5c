"""The value and the metrics against a setting, for the optimal policy and the default one."""

import collections
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist

from rlsuite.models.variables import is_number
from rlsuite.palette import TEXT, css
from rlsuite.plotting.style import COLOURS, Figure, add_legend, fit_scale, lay_out, literal, styled

_MOST_METRICS = 7


@styled()
def figure_of(cases: Sequence[Any], worth: str) -> Figure:
    """The first setting is on the x axis, and each combination of the others has a colour."""
    key, *others = cases[0].settings
    names = [*dict.fromkeys(name for case in cases for name in case.metrics)][:_MOST_METRICS]
    titles = [worth.capitalize(), "Cost of keeping the default policy", *names]
    across = 2 if len(titles) <= 4 else 3
    down, figure = math.ceil(len(titles) / across), Figure(layout="constrained")
    panels = [figure.add_subplot(down, across, k + 1) for k in range(len(titles))]
    values = [*{str(case.settings[key]): case.settings[key] for case in cases}.values()]
    values = sorted(values) if (is_numeric := all(map(is_number, values))) else values
    x, *_ = (lay_out(axes, values) for axes in panels)
    places = dict(zip(map(str, values), x, strict=True))

    def place(case: Any) -> float:
        return places[str(case.settings[key])]

    groups, lines = collections.defaultdict(list), dict[str, Artist]()
    for case in sorted(cases, key=place):
        groups["".join(f", {name} = {case.settings[name]}" for name in others)].append(case)
    for k, (label, group) in enumerate(groups.items()):
        for j, (name, figures, marker, dashes) in enumerate(_POLICIES):
            style: dict = {"marker": marker, "linestyle": dashes if is_numeric else "none"}
            x, colour = np.array([*map(place, group)]), COLOURS[(k if others else j) % len(COLOURS)]
            for axes, y in zip(
                panels, np.transpose([figures(c, names) for c in group]), strict=True
            ):
                (lines[name + label],) = axes.plot(x, y, color=colour, **style)
    for case in (case for case in cases if case.default_policy_breaks_limit):
        for axes, y in zip(panels, _default(case, []), strict=False):
            (ring,) = axes.plot(place(case), y, "o", ms=13, mfc="none", color=css(TEXT))
            lines["it breaks a limit there"] = ring
    for axes, title in zip(panels, titles, strict=True):
        axes.set(title=literal(title, 40), xlabel=literal(key, 40))
        fit_scale(axes)
    add_legend(figure, lines, 4.2 * across, 3 * down)
    return figure


def _optimal(case: Any, names: list[str]) -> list[float]:
    return [case.optimal_value, math.nan, *(case.metrics.get(name, math.nan) for name in names)]


def _default(case: Any, names: list[str]) -> list[float]:
    amounts = (case.default_policy_metrics.get(name, math.nan) for name in names)
    return [case.default_policy_value, case.default_policy_loss, *amounts]


_POLICIES = ("optimal policy", _optimal, "o", "-"), ("default policy", _default, "x", "--")
