"""The value and the metrics against a setting, for the optimal policy and the default one."""

import collections
import math
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist

from rlsuite.models.variables import is_number
from rlsuite.palette import TEXT, css
from rlsuite.plotting.style import COLOURS, Figure, add_legend, literal, styled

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
    values = [*{str(case.settings[key]): case.settings[key] for case in cases}.values()]
    is_scale = all(map(is_number, values))
    place = {str(x): x if is_scale else k for k, x in enumerate(values)}
    groups, lines = collections.defaultdict(list), dict[str, Artist]()
    for case in sorted(cases, key=lambda case: place[str(case.settings[key])]):
        groups["".join(f", {name} = {case.settings[name]}" for name in others)].append(case)
    for k, (label, group) in enumerate(groups.items()):
        x = [place[str(case.settings[key])] for case in group]
        optimal = [[c.optimal_value, math.nan, *_amounts(c.metrics, names)] for c in group]
        default = [
            [
                c.default_policy_value,
                c.default_policy_loss,
                *_amounts(c.default_policy_metrics, names),
            ]
            for c in group
        ]
        kinds = ("optimal policy", optimal, "o", "-", 0), ("default policy", default, "x", "--", 1)
        for name, rows, marker, dashes, alone in kinds:
            style: dict = {"marker": marker, "linestyle": dashes if is_scale else "none"}
            colour = COLOURS[(k if others else alone) % len(COLOURS)]
            for axes, y in zip(panels, zip(*rows, strict=True), strict=True):
                (lines[name + label],) = axes.plot(x, y, color=colour, **style)
    if broken := [case for case in cases if case.default_policy_breaks_limit]:
        x = [place[str(case.settings[key])] for case in broken]
        ring: dict = {"markersize": 13, "fillstyle": "none", "color": css(TEXT)}
        panels[0].plot(x, [case.default_policy_value for case in broken], "o", **ring)
        (line,) = panels[1].plot(x, [case.default_policy_loss for case in broken], "o", **ring)
        lines["it breaks a limit there"] = line
    for axes, title in zip(panels, titles, strict=True):
        axes.set(title=literal(f"{title:.40}"), xlabel=literal(f"{key:.40}"))
        if is_scale and min(values) > 0 and max(values) >= 50 * min(values):
            axes.set_xscale("log")
        elif not is_scale or len(values) <= _MOST_TICKS:
            axes.set_xticks([*place.values()], [literal(f"{text:.16}") for text in place])
    add_legend(figure, lines, 4.2 * across, 3 * down)
    return figure


def _amounts(metrics: dict[str, float], names: list[str]) -> list[float]:
    return [metrics.get(name, math.nan) for name in names]
