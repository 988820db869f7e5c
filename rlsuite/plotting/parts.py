"""States as points with named parts, such as a player's sum and a dealer's card.

They are those of a model or, lacking one, a sample of the observation space.
"""

import collections
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite.approx.features import Scaled
from rlsuite.approx.scaler import bounded
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.envs.description import SpaceLabels
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.models import labels
from rlsuite.models.mdp import MDP, Geometry
from rlsuite.models.variables import fields_in, is_number, parts_of
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.encoder import Encoder
from rlsuite.spaces.features import FeatureEncoder

_MOST_CELLS_A_STATE, _MOST_PARTS, _MOST_POINTS = 20, 32, 50_000
_SIDE, _SLICES = 21, 3  # the values tried along an axis, and of another part
_MAP = ["row", "column"]


class Part(NamedTuple):
    name: str
    values: list[Any]  # in order: numbers, or else text
    is_continuous: bool = False  # whether each value is the middle of a range

    @property
    def title(self) -> str:
        return self.name.replace("_", " ")

    @property
    def is_numeric(self) -> bool:
        return not any(isinstance(value, str) for value in self.values)

    @property
    def texts(self) -> list[str]:
        if not self.is_numeric:
            return [f"{value!s:.20}" for value in self.values]
        values = self.values
        if self.is_continuous and values[1:]:
            places = 1 - math.floor(math.log10(abs(values[1] - values[0]) or 1))
            values = [round(value, places) for value in values]
        elif self.is_continuous:
            values = [float(f"{round(value, 7):.3g}") for value in values]
        return [f"{value:z.9g}".replace("-", "−") for value in values]


class Points(NamedTuple):
    parts: list[Part]
    places: Ints  # (points, parts): the place of each value in its part's; −1 if it has no parts
    axes: Sequence[int] = ()  # the parts that run up and across, if the world has a preference
    is_map: bool = False  # whether rows run down


class Selection(NamedTuple):
    """What a user has chosen to see. A part is given by its name or by its number."""

    x: str | int | None = None
    y: str | int | None = None
    where: Mapping[Any, Any] | None = None  # for any part: a value, or a low and a high one

    def ranges(self, names: Sequence[str]) -> dict[int, tuple[Any, Any]]:
        """The low and the high end of each part that is limited."""
        found = {}
        for part, given in (self.where or {}).items():
            ends = tuple(given) if isinstance(given, list | tuple) else (given, given)
            if len(ends) != 2:
                raise RlsuiteError(
                    f"where {part} is {given}; give one value, or two as in [12, 21]"
                )
            found[number_of(part, names)] = (min(ends), max(ends)) if _is_range(ends) else ends
        return found

    def axes(self, names: Sequence[str], sizes: Sequence[int], usual: Sequence[int]) -> list[int]:
        """The parts that run up and across: by default the `usual`, or those with most values."""
        y, x = (None if part is None else number_of(part, names) for part in (self.y, self.x))
        if len(names) == 1:
            return [0, 0]
        if x == y and x is not None:
            raise RlsuiteError(f"x and y are both {names[x]}; choose two different parts")
        usual = [k for k in usual if sizes[k] > 1]
        largest = sorted(range(len(names)), key=lambda k: -sizes[k])
        free = [k for k in dict.fromkeys(usual + largest) if k not in (x, y)]
        if x is None and y is None and len(usual) < 2:
            return sorted(free[:2])
        return [free.pop(0) if part is None else part for part in (y, x)]

    def keeps(self, points: Points) -> Bools:
        """The points that have parts, and lie where the user asked."""
        kept = (points.places >= 0).all(axis=1)
        for k, (low, high) in self.ranges([part.name for part in points.parts]).items():
            part = points.parts[k]
            if not (part.is_numeric and _is_range((low, high))):
                wanted = np.array([str(value) in (str(low), str(high)) for value in part.values])
            elif part.is_continuous and low == high:
                distance = np.abs(np.subtract(part.values, low))
                wanted = np.arange(len(distance)) == distance.argmin()
            else:
                wanted = np.array([low <= value <= high for value in part.values])
            kept &= wanted[points.places[:, k]]
            if not kept.any():
                asked, texts = low if low == high else [low, high], part.texts
                raise RlsuiteError(
                    f"no state has {part.name} = {asked}; it runs from {texts[0]} to {texts[-1]}"
                )
        return kept


def _is_range(ends: Sequence[object]) -> bool:
    return all(isinstance(end, int | float) for end in ends)


def number_of(part: str | int, names: Sequence[str]) -> int:
    """Of a part that is given by its name or by its number."""
    typed = str(part).strip().replace(" ", "_").replace("-", "_")
    for k, name in enumerate(names):
        if typed in (name, str(k)):
            return k
    raise unknown("part of the state", str(part), names)


def _named(size: int, known: Sequence[str] | None) -> Sequence[str]:
    if known and len(known) == size:
        return known
    return ["state"] if size == 1 else [f"part_{k}" for k in range(size)]


def points_of_space(
    space: gym.Space, known: SpaceLabels, encoder: Encoder, selection: Selection
) -> tuple[Points, list[object]]:
    """With their observations: every cell of a grid or element of a small space, or a sample."""
    seen = Coordinates(space)
    if seen.size > _MOST_PARTS:
        raise RlsuiteError(
            f"an observation has {seen.size:,} numbers, and a picture takes up to {_MOST_PARTS}"
        )
    encoder.check_ready()
    names, middles = _named(seen.size, known.parts), encoder.middles(2000)
    if (grid := encoder.axes()) and encoder.n <= _MOST_POINTS:
        parts = [Part(name, axis.tolist(), True) for name, axis in zip(names, grid, strict=True)]
    elif not len(middles) and seen.count <= _MOST_POINTS:
        limits = zip(names, seen.low, seen.high, strict=True)
        parts = [Part(name, list(range(int(low), int(high) + 1))) for name, low, high in limits]
    else:
        low, high = (middles.min(0), middles.max(0)) if middles[1:].size else _span(seen, encoder)
        for k, ends in selection.ranges(names).items():
            if not (_is_range(ends) and np.isfinite(ends).all()):
                raise RlsuiteError(
                    f"{names[k]} is a number, so give it one, or a range such as [0, 1]"
                )
            low[k], high[k] = ends
        axes = selection.axes(names, np.where(low < high, 2, 1).tolist(), known.axes)
        slices = _SLICES if (low < high).sum() <= 4 else 1
        parts = [
            _sampled(name, low[k], high[k], _SIDE if k in axes else slices, seen.whole)
            for k, name in enumerate(names)
        ]
    index = np.indices([len(part.values) for part in parts]).reshape(len(parts), -1).T
    at = np.column_stack([np.take(part.values, index[:, k]) for k, part in enumerate(parts)])
    return Points(parts, index, known.axes), [seen.element(x) for x in at]


def _span(seen: Coordinates, encoder: Encoder) -> tuple[Floats, Floats]:
    """The space's bounds, or where it has none, three of its usual deviations."""
    centre, spread = np.zeros(1), np.ones(1)
    if isinstance(encoder, FeatureEncoder) and isinstance(encoder.features, Scaled):
        centre, spread = encoder.features.scaler.centre, encoder.features.scaler.spread
    is_bounded = bounded(seen.low, seen.high)
    low, high = (np.clip(centre + k * spread, seen.low, seen.high) for k in (-3, 3))
    return np.where(is_bounded, seen.low, low), np.where(is_bounded, seen.high, high)


def _sampled(name: str, low: float, high: float, count: int, is_whole: bool) -> Part:
    """An axis spans the range. A few slices keep near its middle, where an agent has been most."""
    values = (low + high) / 2 + (high - low) / max(count, 6) * (np.arange(count) - count // 2)
    values = values.round().astype(int) if is_whole else values
    return Part(name, np.unique(values).tolist(), not is_whole)


def points_of_model(mdp: MDP) -> Points:
    """A point for each state. States with no parts to speak of lie in one row."""
    if isinstance(mdp.geometry, Geometry):
        return _points(mdp.geometry.positions.tolist(), _MAP)
    states = [parts_of(state) for state in mdp.states]
    size, count = collections.Counter(map(len, states)).most_common(1)[0]
    if size and count >= 0.8 * len(states):
        first = next(s for s, state in enumerate(states) if len(state) == size)
        found = _points(
            states, _named(size, fields_in(mdp.name_of_state(first)) or mdp.state_parts)
        )
        cells = math.prod(len(part.values) for part in found.parts)
        if cells <= max(_MOST_CELLS_A_STATE * len(states), 10_000):
            return found
    row = Part("state", [*map(mdp.name_of_state, range(mdp.n_states))])
    return Points([row], np.arange(mdp.n_states)[:, None])


def _points(states: Sequence[Sequence[object]], names: Sequence[str]) -> Points:
    whole = [s for s, state in enumerate(states) if len(state) == len(names)]
    index, parts = np.full((len(states), len(names)), -1), []
    for k, name in enumerate(names):
        index[whole, k], values = labels.ranked([states[s][k] for s in whole])
        shown = values if all(map(is_number, values)) else labels.names_of(values)
        parts.append(Part(name, [*map(labels.plain, shown)]))
    return Points(parts, index, (0, 1), True) if [*names[:2]] == _MAP else Points(parts, index)
