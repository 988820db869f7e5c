"""What every figure shares: its look, its legend, its range of numbers and its file."""

import contextlib
import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize, SymLogNorm
from matplotlib.ticker import NullLocator, SymmetricalLogLocator
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats
from rlsuite.io.files import replacing
from rlsuite.models.variables import is_number
from rlsuite.palette import FONT, GREY, RAMPS, SERIES, TEXT, UNKNOWN, css, parse
from rlsuite.plotting.ranges import log_threshold

COLOURS = [css(colour) for colour in parse(SERIES)]
_HUGE = 1e200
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


@contextlib.contextmanager
def styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG uses the reader's fonts
        yield


def literal(text: str, width: float | None = None) -> str:
    """In up to four lines of that `width`. Matplotlib would read $…$ as a formula."""
    text = textwrap.fill(text, int(width), max_lines=4, placeholder="…") if width else text
    return text.replace("$", r"\$")


class Figure(matplotlib.figure.Figure):
    """One that a notebook displays without pyplot."""

    def as_bytes(self, kind: str) -> bytes:
        """`kind` is "png" or "svg"."""
        file = io.BytesIO()
        with styled():
            self.savefig(file, format=kind, dpi=130, metadata={"Date": None})
            self.set_layout_engine("none")  # laid out once is enough
        return file.getvalue()

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(self.as_bytes(path.suffix.lower()[1:]))

    def _repr_png_(self) -> bytes:
        return self.as_bytes("png")


def add_legend(figure: Any, lines: Mapping[str, Artist], width: float, height: float) -> None:
    """Sizes the figure too, or the whole one if it is a part."""
    labels = [textwrap.fill(label, 70) for label in lines]
    longest = min(70, max(map(len, labels), default=1))
    across = max(1, min(len(labels), int(width / (0.7 + 0.08 * longest))))
    rows = math.ceil(sum(1 + label.count("\n") for label in labels) / across)
    figure.figure.set_size_inches(width, height + 0.23 * rows)
    if not lines:
        return
    blanks = [" "] * len(labels)  # Matplotlib would hide a label that starts with an underscore
    legend = figure.legend(
        lines.values(), blanks, loc="outside lower center", ncols=across, frameon=False
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def lay_out(axes: Axes, values: list) -> Floats:
    """Where each of a setting's values goes: on the scale that spreads them most evenly."""
    if all(map(is_number, values)):
        x = np.array(values, np.float64)
        if len(x) > 2 and 0 < 10 * x[0] <= x[-1] and _widest_gap(np.log(x)) < _widest_gap(x):
            axes.set_xscale("log")
        elif 2 < len(x) <= 8 and np.diff(x).min() < np.ptp(x) / 40:  # as are 0.5, 0.99 and 0.999
            return lay_out(axes, [f"{value:g}" for value in x])
        if len(x) <= 6 or (len(x) <= 10 and axes.get_xscale() == "log"):
            axes.set_xticks(x, [f"{value:g}" for value in x])
            axes.minorticks_off()
        return x
    names = [literal(str(value), 24) for value in values]
    slant: dict = {"rotation": 25, "ha": "right"} if len("".join(names)) > 45 else {}
    axes.set_xticks(range(len(values)), names, **slant)
    axes.set_xlim(-0.5, len(values) - 0.5)
    return np.arange(len(values), dtype=np.float64)


def _widest_gap(x: Floats) -> float:
    return float(np.diff(x).max() / np.ptp(x))


def fit_scale(axes: Axes, *more: ArrayLike) -> None:
    """Every point of its lines is in view, by logarithms if need be. So are `more` numbers."""
    lines = (line.get_ydata() for line in axes.lines)
    numbers = np.concatenate([[], *map(np.ravel, (*lines, *more))])
    if knee := log_threshold(numbers):
        largest = np.abs(numbers[np.isfinite(numbers)]).max()
        if largest > _HUGE:  # a margin would overflow
            axes.set_ymargin(0)
        axes.set_yscale("symlog", linthresh=knee, linscale=_zero_room(knee, largest))
        axes.autoscale(axis="y")
        _log_ticks(axes.yaxis, knee, numbers)


def mark_infinite(axes: Axes, x: ArrayLike, y: Floats, colour: str) -> None:
    """As triangles on the edge, since leaving such points out would flatter an agent."""
    for edge, value, marker, key in (1, np.inf, "^", "▲ ∞"), (0, -np.inf, "v", "▼ −∞"):
        if len(at := np.asarray(x)[y == value]):
            on_edge: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            axes.scatter(at, [edge] * len(at), 18, colour, marker=marker, **on_edge)
            axes.update_datalim(np.column_stack([at, at]), updatey=False)
            axes.text(1.01, edge, key, transform=axes.transAxes, va="center", fontsize=9)


def _zero_room(knee: float, largest: float) -> float:
    """In powers of ten: enough for the label of 0 to stand clear of the next."""
    return max(0.5, (math.log10(largest) - math.log10(knee)) / 12)


def _log_ticks(axis: Axis, knee: float, numbers: Floats) -> None:
    ends = np.arcsinh(numbers[np.isfinite(numbers)] / knee)
    subs = (1.0, 2.0, 5.0) if np.ptp(ends) < 3 * math.log(10) else None
    ticks = SymmetricalLogLocator(subs=subs, linthresh=knee, base=10)
    ticks.set_params(numticks=9)
    axis.set_major_locator(ticks)
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda x, _: f"{x:z,g}".replace("-", "−"))


def ramp(name: str, levels: int = 256) -> Colormap:
    return LinearSegmentedColormap.from_list(name, [f"#{c}" for c in RAMPS[name].split()], levels)


def value_colours(values: Floats) -> Any:
    """A scale from the least finite value to the greatest."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
    if high - low <= 1e-12 * abs(high):
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    knee = log_threshold(finite)
    norm = (
        SymLogNorm(knee, _zero_room(knee, max(high, -low)), low, high)
        if knee
        else Normalize(low, high)
    )
    return ScalarMappable(norm, ramp("value"))


def add_key(colours: ScalarMappable, beside: Sequence[Axes], numbers: Floats) -> Colorbar:
    """An end is an arrow if some number there is infinite."""
    beyond = int(np.isneginf(numbers).any()) + 2 * int(np.isposinf(numbers).any())
    extend = ["neither", "min", "max", "both"][beyond]
    key = beside[0].figure.colorbar(colours, ax=[*beside], aspect=25, pad=0.02, extend=extend)
    key.ax.tick_params(labelsize=9)
    key.outline.set(edgecolor=css(GREY))
    if isinstance(colours.norm, SymLogNorm):
        _log_ticks(key.ax.yaxis, colours.norm.linthresh, numbers)
    return key
