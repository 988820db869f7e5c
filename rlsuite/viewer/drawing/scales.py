"""Numbers as colours. A colour is a byte: a level on a scale's ramp, or one of a few fixed ones."""

import functools
import math
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.viewer.drawing import text as style
from rlsuite.viewer.drawing.text import Colour

LEVELS = 240
UNKNOWN, WALL, FLOOR, GOOD, BAD, LINE = range(LEVELS, LEVELS + 6)
_FIXED = (style.UNKNOWN, style.WALL, style.WHITE, style.GOOD, style.BAD, (168, 172, 178))

# Viridis without its darkest end, and ColorBrewer's PRGn and YlGnBu: all colour-blind-safe.
RAMPS = {
    "value": "453781 39568c 2d708e 238a8d 20a386 3dbc74 75d054 bade28 fde725",
    "error": "762a83 af8dc3 e7d4e8 ffffff d9f0d3 7fbf7b 1b7837",
    "count": "ffffcc c7e9b4 7fcdbb 41b6c4 2c7fb8 253494",
}


@functools.cache
def palette(ramp: str) -> list[Colour]:
    stops = np.array([list(bytes.fromhex(stop)) for stop in RAMPS[ramp].split()])
    at = np.linspace(0, len(stops) - 1, LEVELS)
    red, green, blue = (np.interp(at, range(len(stops)), c).astype(int).tolist() for c in stops.T)
    return [*zip(red, green, blue, strict=True), *_FIXED]


@functools.cache
def text_colours(ramp: str) -> list[Colour]:
    """What can be read on each colour of the palette."""
    return [
        style.TEXT if 0.3 * r + 0.59 * g + 0.11 * b > 118 else style.WHITE
        for r, g, b in palette(ramp)
    ]


class Scale(NamedTuple):
    ramp: str = "value"
    low: float = 0.0
    high: float = 1.0
    is_clipped: bool = False  # whether some numbers lie below `low`

    def codes(self, numbers: Floats) -> np.ndarray:
        """NaN is UNKNOWN, and a number beyond an end takes that end's colour."""
        low, high = self.low, self.high
        if self.ramp == "count":
            numbers, low, high = np.log(numbers), math.log(low), math.log(high)
        levels = np.clip((numbers - low) * ((LEVELS - 1) / (high - low)), 0, LEVELS - 1)
        return np.fmin(levels, UNKNOWN).astype(np.uint8)

    def ticks(self) -> list[float]:
        """The ends and the middle."""
        is_log = self.ramp == "count"
        return [self.low, self.high**0.5 if is_log else (self.low + self.high) / 2, self.high]

    def text(self, value: float) -> str:
        """Short enough for a cell, with as many places as its neighbours."""
        if self.ramp == "count":
            return style.count(value)
        largest = max(abs(self.low), abs(self.high))
        if not (math.isfinite(value) and 0.05 <= largest < 1e5):
            return style.number(value, 2)
        largest = max(largest, abs(value))
        places = 2 if largest < 10 else 1 if largest < 100 else 0
        return f"{value:z.{places}f}".replace("-", "−")


def extent(numbers: Floats) -> tuple[float, float]:
    """The least and the greatest that are finite; (∞, −∞) if there are none."""
    low = np.fmin.reduce(numbers, axis=None, initial=np.inf)
    high = np.fmax.reduce(numbers, axis=None, initial=-np.inf)
    if low == -np.inf or high == np.inf:
        return extent(numbers[np.isfinite(numbers)])
    return float(low), float(high)


def rounded_out(low: float, high: float) -> tuple[float, float]:
    """Round numbers around a range, so that a scale holds still while its numbers drift."""
    if low > high:
        return 0.0, 1.0
    if high - low <= 1e-9 * max(abs(low), abs(high), 1e-200):
        low, high = min(low, 0.0), max(high, 0.0) if abs(low) > 1e-200 else 1.0
    power = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = next(power * k for k in (1, 2, 5, 10) if power * k >= (high - low) / 6)
    return math.floor(low / step + 1e-6) * step, math.ceil(high / step - 1e-6) * step
