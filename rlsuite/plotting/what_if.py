"""The value and the metrics against a setting, for the optimal policy and the default one."""

import collections
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from rlsuite.models.variables import is_number
from rlsuite.palette import TEXT, css
from rlsuite.plotting.style import COLOURS, Figure, add_legend, fit_scale, literal, styled

_MOST_METRICS, _MOST_TICKS = 7, 10


@styled()
def figure_of(cases: Sequence[Any], worth: str) -> Figure:
    """The first setting is on the x axis, and each combination of the others has a colour."""
    key, *others = cases[0].settings
    names = [*dict.fromkeys(name for case in cases for name in case.metrics)][:_MOST_METRICS]
    titles = [worth.capitalize(), "Cost of keeping the default policy", *names]
    across = 2 if len(titles) <= 4 else 3
    down, figure = math.ceil(len(titles) / across), Figure(layout="constrained")
    panels = [figure.add_subplot(down, across, k + 1) for k in range(len(titles))]
    scale = _Scale(key, cases)
    groups, lines = collections.defaultdict(list), dict[str, Artist]()
    for case in sorted(cases, key=scale.place):
        groups["".join(f", {name} = {case.settings[name]}" for name in others)].append(case)
    for k, (label, group) in enumerate(groups.items()):
        for j, (name, figures, marker, dashes) in enumerate(_POLICIES):
            style: dict = {"marker": marker, "linestyle": dashes if scale.is_numeric else "none"}
            x, colour = [*map(scale.place, group)], COLOURS[(k if others else j) % len(COLOURS)]
            for axes, y in zip(
                panels, np.transpose([figures(c, names) for c in group]), strict=True
            ):
                (lines[name + label],) = axes.plot(x, y, color=colour, **style)
    for case in (case for case in cases if case.default_policy_breaks_limit):
        for axes, y in zip(panels, _default(case, []), strict=False):
            (ring,) = axes.plot(scale.place(case), y, "o", ms=13, mfc="none", color=css(TEXT))
            lines["it breaks a limit there"] = ring
    for axes, title in zip(panels, titles, strict=True):
        scale.frame(axes, title)
    add_legend(figure, lines, 4.2 * across, 3 * down)
    return figure


def _optimal(case: Any, names: list[str]) -> list[float]:
    return [case.optimal_value, math.nan, *(case.metrics.get(name, math.nan) for name in names)]


def _default(case: Any, names: list[str]) -> list[float]:
    amounts = (case.default_policy_metrics.get(name, math.nan) for name in names)
    return [case.default_policy_value, case.default_policy_loss, *amounts]


_POLICIES = ("optimal policy", _optimal, "o", "-"), ("default policy", _default, "x", "--")


class _Scale:
    """Numbers lie at their values, and anything else in the order given."""

    def __init__(self, key: str, cases: Sequence[Any]) -> None:
        values = {str(case.settings[key]): case.settings[key] for case in cases}
        self._key, self.is_numeric = key, all(map(is_number, values.values()))
        self._places = values if self.is_numeric else {text: k for k, text in enumerate(values)}

    def place(self, case: Any) -> float:
        return self._places[str(case.settings[self._key])]

    def frame(self, axes: Axes, title: str) -> None:
        axes.set(title=literal(title, 40), xlabel=literal(self._key, 40))
        fit_scale(axes)
        places = [*self._places.values()]
        if self.is_numeric and 0 < 50 * min(places) <= max(places):
            axes.set_xscale("log")
        elif not self.is_numeric or len(places) <= _MOST_TICKS:
            axes.set_xticks(places, [literal(text, 16) for text in self._places])
