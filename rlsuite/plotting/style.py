"""What every figure shares: its look, its legend, its range of numbers and its file."""

import contextlib
import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from numpy.typing import ArrayLike

from rlsuite.io.files import replacing
from rlsuite.palette import FONT, SERIES, TEXT, UNKNOWN, css, parse

COLOURS = [css(colour) for colour in parse(SERIES)]
_FAR = 5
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


def literal(text: str) -> str:
    """Matplotlib would read what lies between dollar signs as a formula."""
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


def add_legend(figure: Figure, lines: Mapping[str, Artist], width: float, height: float) -> None:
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


def usual_range(numbers: ArrayLike, share: float) -> tuple[float, float]:
    """The least and the greatest finite number, leaving out outliers. NaN if there are none.

    Outliers are at most a `share` of the numbers at either end, and a gap parts them from the rest
    that is five times as wide as the rest's whole range.
    """
    ordered = np.sort(np.asarray(numbers, np.float64), axis=None)
    ordered = ordered[np.isfinite(ordered)]
    if not len(ordered):
        return np.nan, np.nan
    most = int(share * len(ordered))
    return -_top(-ordered[::-1][most:], most), _top(ordered[most:], most)


def _top(ordered: np.ndarray, most: int) -> float:
    """The last number before the first wide gap among the `most` greatest."""
    spans, gaps = ordered[:-1] - ordered[0], np.diff(ordered)
    is_wide = (spans > 1e-9 * np.abs(ordered[:-1])) & (gaps / _FAR > spans)
    is_wide[: max(len(is_wide) - most, 0)] = False
    return float(ordered[is_wide.argmax() if is_wide.any() else -1])
