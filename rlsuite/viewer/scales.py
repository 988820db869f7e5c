"""The layers that colour a board, and their scales.

A colour is a byte: a level on a scale's ramp, or one of a few fixed ones.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from rlsuite import palette
from rlsuite.arrays import Floats, Ints
from rlsuite.plotting.learned import ShownTables
from rlsuite.viewer.drawing import count, number

TITLES = {
    "values": "Value of each state",
    "q": "Q-value of each action",
    "actions": "Best action in each state",
    "visits": "Visits to each state",
    "error": "Value minus the exact value",
    "belief": "Belief: chance of each state",
    "world": "The world",
}
# In a larger world the exact values dwarf what has been learned for most of a run.
_MOST_STATES_ON_EXACT_SCALE = 2000
LEVELS = 240
UNKNOWN, WALL, FLOOR, LINE = range(LEVELS, LEVELS + 4)
_FIXED = (palette.UNKNOWN, palette.WALL, palette.WHITE, palette.GREY, palette.GOOD, palette.BAD)


def code_of(colour: palette.Colour) -> int:
    return LEVELS + _FIXED.index(colour)


@functools.cache
def colours(ramp: str = "value") -> list[palette.Colour]:
    """The colour of each byte."""
    stops = np.array(palette.parse(palette.RAMPS[ramp]))
    at = np.linspace(0, len(stops) - 1, LEVELS)
    red, green, blue = (np.interp(at, range(len(stops)), c).astype(int).tolist() for c in stops.T)
    return [*zip(red, green, blue, strict=True), *_FIXED]


@functools.cache
def text_colours(ramp: str) -> list[palette.Colour]:
    """What can be read on each of those colours."""
    lightness = np.array(colours(ramp)) @ (0.3, 0.59, 0.11)
    return [palette.TEXT if each > 118 else palette.WHITE for each in lightness]


class Scale(NamedTuple):
    ramp: str = "value"
    low: float = 0.0
    high: float = 1.0
    is_clipped: bool = False  # whether some numbers lie below `low`
    names: tuple[str, ...] = ()  # of its ends and its middle, where those are not numbers

    def codes(self, numbers: Floats) -> np.ndarray:
        """NaN is UNKNOWN, and a number beyond an end takes that end's colour."""
        low, high = self.low, self.high
        if self.ramp == "count":
            numbers, low, high = np.log(numbers), math.log(low), math.log(high)
        levels = np.clip((numbers - low) * ((LEVELS - 1) / (high - low)), 0, LEVELS - 1)
        return np.fmin(levels, UNKNOWN).astype(np.uint8)

    def ticks(self) -> list[str]:
        """What to write at the ends and the middle."""
        if self.names:
            return list(self.names)
        if self.ramp == "count":
            return [count(self.low), count(self.high**0.5), count(self.high)]
        low, middle, high = map(number, (self.low, (self.low + self.high) / 2, self.high))
        if self.ramp == "error":
            return [f"{low} too low", "exact", f"too high +{high}"]
        return [low + " or less" * self.is_clipped, middle, high]

    def text(self, value: float) -> str:
        """Short enough for a cell, with as many places as its neighbours."""
        if self.ramp in ("count", "action"):
            return count(value) if self.ramp == "count" else ""
        if self.ramp == "probability":
            return f"{value:.0%}" if value >= 0.005 else "<1%" if value else ""
        largest = max(abs(self.low), abs(self.high))
        if not (math.isfinite(value) and 0.05 <= largest < 1e5):
            return number(value, 2)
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


class Layer(NamedTuple):
    numbers: Floats  # a copy: (n, 1), or (n, A) for the Q layer; NaN where nothing is known
    scale: Scale
    is_plain: bool = False  # whether it has no numbers, and leaves the world its own colours


def layer_of(tables: ShownTables, layer: str, states: Ints) -> Layer:
    if layer == "world" or tables.lacks(layer):
        return Layer(np.full((len(states), 1), np.nan), Scale(), is_plain=True)
    if layer == "belief":
        assert tables.belief is not None
        most = next(top for top in (0.02, 0.2, 1.0) if tables.belief.max() <= top + 1e-9)
        return Layer(tables.belief.take(states)[:, None], Scale("probability", 0, most))
    if layer == "actions":
        assert tables.policy is not None
        table, actions = tables.policy if tables.q is None else tables.q, tables.actions_at(states)
        last = table.shape[1] - 1 if table.ndim == 2 else int(table.max())
        numbers = np.where(actions < 0, np.nan, actions)[:, None]
        return Layer(numbers, Scale("action", 0, max(last, 1)))
    if layer == "visits":
        assert tables.visits is not None
        visits = tables.visits.take(states)[:, None]
        hundreds = math.ceil(math.log10(visits.max(initial=2)) / 2)
        return Layer(np.where(visits > 0, visits, np.nan), Scale("count", 1, 100.0**hundreds))
    values = tables.values_at(states)
    if layer == "error":
        assert tables.exact is not None
        with np.errstate(invalid="ignore"):
            errors = values - tables.exact.take(states)
        # The floor keeps rounding from being painted as a large error.
        floor = 0.01 * max(*map(abs, rounded_out(*extent(values))))
        limit = rounded_out(0, max(extent(np.abs(errors))[1], floor))[1]
        return Layer(errors[:, None], Scale("error", -limit, limit))
    numbers = tables.q_at(states) if layer == "q" else values[:, None]
    # Q shares the scale of V, or one terrible action would leave all the rest one colour.
    low, high = extent(numbers if len(states) == 1 else values)
    if tables.exact is not None and len(tables.exact) <= _MOST_STATES_ON_EXACT_SCALE:
        low, high = extent(np.append(tables.exact, [low, high]))
    low, high = rounded_out(low, high)
    is_clipped = layer == "q" and bool((numbers < low - 1e-6 * (high - low)).any())
    return Layer(numbers, Scale("value", low, high, is_clipped))
