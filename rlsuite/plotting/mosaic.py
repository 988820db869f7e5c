"""The layout of a heat map: two parts of the state as axes, and a panel for each value of the rest.

The panels lie in one array of cells, so a figure and the window each draw them as one picture.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import Bools, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.plotting.parts import Part, Points, number_of


class Cut(NamedTuple):
    """What a user has chosen. A part is given by its name or by its number."""

    x: str | int | None = None
    y: str | int | None = None
    where: Mapping[Any, Any] | None = None  # for any part: a value, or a low and a high one


class Facet(NamedTuple):
    title: str
    top: int
    left: int


class Mosaic(NamedTuple):
    point_at: Ints  # (rows, columns); −1 where there is none
    x: Part
    y: Part  # from the top down
    panels: list[Facet]
    title_rows: int  # the gap above each panel
    note: str  # what the panels' titles mean, and what is the same in all

    def ticks(self, axis: str, every: float) -> list[tuple[float, str]]:
        """Rows or columns to label, with their text, at least `every` cells apart."""
        own = _ticks(self.x if axis == "x" else self.y, every)
        found: list[tuple[float, str]] = []
        for start in sorted({panel.left if axis == "x" else panel.top for panel in self.panels}):
            for place, text in own:
                if not found or start + place - found[-1][0] >= 0.99 * every:
                    found.append((start + place, text))
        return found


def _ticks(part: Part, every: float) -> list[tuple[float, str]]:
    """At round numbers, where the values are evenly spaced."""
    values, count = part.values, len(part.values)
    is_counting = all(type(value) is int for value in values) and max(values) - min(values) < count
    if count > 1 and (part.is_continuous or is_counting):
        first, width = values[0], (values[-1] - values[0]) / (count - 1)
        least = abs(width) * max(every, 1)
        power = 10.0 ** math.floor(math.log10(least))
        rounds = (1, 2, 3, 4, 5, 10) if count < 10 else (1, 2, 5, 10)
        step = next(m * power for m in rounds if m * power >= least)
        low, high = sorted((first - 0.4 * width, values[-1] + 0.4 * width))
        marks = [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
        if marks:
            places = [(mark - first) / width for mark in marks]
            return sorted(zip(places, Part("", marks).texts, strict=True))
    return [(k, text) for k, text in enumerate(part.texts) if k % math.ceil(every) == 0]


def ranges_of(cut: Cut, names: Sequence[str]) -> dict[int, tuple[Any, Any]]:
    """The low and the high end of each part that is limited."""
    found = {}
    for part, given in (cut.where or {}).items():
        ends = tuple(given) if isinstance(given, list | tuple) else (given, given)
        if len(ends) != 2:
            raise RlsuiteError(f"where {part} is {given}; give one value, or two as in [12, 21]")
        if all(isinstance(end, int | float) for end in ends):
            ends = min(ends), max(ends)
        found[number_of(part, names)] = ends
    return found


def two_axes(
    cut: Cut, names: Sequence[str], sizes: Sequence[int], preferred: Sequence[int]
) -> tuple[int, int]:
    """The parts that run up and across: by default, those with the most values."""
    y, x = (None if part is None else number_of(part, names) for part in (cut.y, cut.x))
    if len(names) == 1:
        return 0, 0
    if x == y and x is not None:
        raise RlsuiteError(f"x and y are both {names[x]}; choose two different parts")
    usual = [k for k in preferred if sizes[k] > 1]
    largest = sorted(range(len(names)), key=lambda k: -sizes[k])
    free = [k for k in dict.fromkeys(usual + largest) if k not in (x, y)]
    if x is None and y is None and len(usual) < 2:
        free = sorted(free[:2])
    y = free.pop(0) if y is None else y
    return y, free[0] if x is None else x


def selected(points: Points, cut: Cut) -> Bools:
    """The points that have parts, and lie where the user asked."""
    kept = (points.places >= 0).all(axis=1)
    for k, (low, high) in ranges_of(cut, [part.name for part in points.parts]).items():
        part = points.parts[k]
        if not (part.is_numeric and all(isinstance(end, int | float) for end in (low, high))):
            wanted = np.array([str(value) in (str(low), str(high)) for value in part.values])
        elif part.is_continuous and low == high:
            wanted = np.arange(len(part.values)) == np.abs(np.subtract(part.values, low)).argmin()
        else:
            wanted = np.array([low <= value <= high for value in part.values])
        kept &= wanted[points.places[:, k]]
        if not kept.any():
            asked, texts = low if low == high else [low, high], part.texts
            raise RlsuiteError(
                f"no state has {part.name} = {asked}; it runs from {texts[0]} to {texts[-1]}"
            )
    return kept


def mosaic(points: Points, cut: Cut, shown: Bools | None = None, most: int = 400) -> Mosaic:
    """Only rows, columns and panels with a point that is `shown`. Of too many, the fullest."""
    kept = selected(points, cut)
    wanted = kept if shown is None or not (kept & shown).any() else kept & shown
    used = [np.unique(column) for column in points.places[wanted].T]
    names = [part.name for part in points.parts]
    # The axes do not depend on what was visited, so that all agents' pictures are alike.
    limited = ranges_of(cut, names)
    sizes = [len(used[k] if k in limited else part.values) for k, part in enumerate(points.parts)]
    y, x = two_axes(cut, names, sizes, points.axes)
    rows, columns = (np.arange(used[k][0], used[k][-1] + 1) for k in (y, x))
    rest = [k for k in range(len(names)) if k not in (x, y)]
    facets, counts = np.unique(points.places[wanted][:, rest], axis=0, return_counts=True)
    n_facets, facets = len(facets), facets[np.sort(np.argsort(-counts, kind="stable")[:most])]
    varying = [k for k in rest if len(used[k]) > 1]

    # The gap above a panel holds its title.
    above = math.ceil(len(rows) * min(len(facets), 9) / 63) * bool(varying)
    height, width = len(rows) + above, len(columns) + math.ceil(len(columns) / 12)
    across = min(math.ceil(math.sqrt(1.2 * len(facets) * height / width)), len(facets))
    slots = np.arange(len(facets))
    if len(varying) == 2 and math.prod(len(used[k]) for k in varying) <= most:
        down, over = (np.searchsorted(used[k], facets[:, rest.index(k)]) for k in varying)
        across = len(used[varying[1]])
        slots = down * across + over
    point_at = np.full(
        ((slots.max() // across + 1) * height, (across - 1) * width + len(columns)), -1
    )

    rows = rows if points.is_map and y == 0 else rows[::-1]
    inside = kept & np.isin(points.places[:, y], rows) & np.isin(points.places[:, x], columns)
    texts, panels = {k: points.parts[k].texts for k in rest}, []
    for slot, facet in zip(slots.tolist(), facets, strict=True):
        top, left = slot // across * height + above, slot % across * width
        here = np.flatnonzero(inside & (points.places[:, rest] == facet).all(axis=1))
        at = points.places[here]
        point_at[top + abs(at[:, y] - rows[0]), left + at[:, x] - columns[0]] = here
        title = ", ".join(texts[k][facet[rest.index(k)]] for k in varying)
        lead = f"{points.parts[varying[0]].title} = " if len(varying) == 1 else ""
        panels.append(Facet(lead + title, top, left))

    notes = [f"{points.parts[k].title} = {texts[k][used[k][0]]}" for k in rest if k not in varying]
    if len(varying) > 1:
        notes.insert(0, f"panels: {', '.join(points.parts[k].title for k in varying)}")
    if n_facets > most:
        notes.append(f"the fullest {most} of {n_facets:,} panels")
    return Mosaic(
        point_at,
        _only(points.parts[x], columns),
        _only(points.parts[y], rows),
        panels,
        above,
        "; ".join(notes),
    )


def _only(part: Part, places: Ints) -> Part:
    return part._replace(values=[part.values[k] for k in places.tolist()])
