"""The distribution of a policy's return, with its mean and its worst episodes marked."""

import math

import numpy as np

from rlsuite.evaluation.risk import Returns
from rlsuite.palette import TEXT, css
from rlsuite.plotting.style import COLOURS, Figure, styled

_MOST_BARS, _TAIL = 70, 1e-4


@styled()
def figure_of(returns: Returns, mean: float, level: float) -> Figure:
    figure = Figure((8, 4), layout="constrained")
    axes, q, cvar = figure.subplots(), returns.quantile(level), returns.cvar(level)
    low, high = min(returns.quantile(_TAIL), cvar), max(returns.quantile(1 - _TAIL), mean)
    values, probabilities = returns.values, returns.probabilities
    shown = (low <= values) & (values <= high)
    # On a lattice each bar must span as many of its points, or the bars would form a comb.
    gap = np.diff(values[shown]).min(initial=(high - low) or 1.0)
    width = gap * math.ceil((high - low) / gap / _MOST_BARS or 1)
    bar = np.floor((values[shown] - q - gap / 2) / width).astype(int)
    heights = np.bincount(bar - bar.min(), probabilities[shown])
    bars = bar.min() + np.arange(len(heights))
    colours = np.where(bars < 0, COLOURS[1], COLOURS[0]).tolist()
    axes.bar(q + gap / 2 + width * (bars + 0.5), heights, 0.9 * width, color=colours, zorder=2)
    share = f"{100 * level:g}%"
    marks = {"mean": mean, f"{share} quantile": q, f"mean of the worst {share} (CVaR)": cvar}
    for (name, x), style in zip(marks.items(), ("-", "--", ":"), strict=True):
        axes.axvline(
            x, color=css(TEXT), linestyle=style, lw=1.2, label=f"{name}: {x:z.6g}", zorder=3
        )
    beyond = probabilities[~shown].sum()
    note = f"\n(returns beyond the axis have probability {beyond:.1g} in all)" if beyond else ""
    axes.set(title="Distribution of the return", xlabel=f"return{note}", ylabel="probability")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
