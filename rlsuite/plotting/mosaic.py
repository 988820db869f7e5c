"""The layout of a heat map: two parts of the state as axes, and a panel for each value of the rest.

The panels lie in one array of cells, so a figure and the window each draw them as one picture.
"""

import math
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Bools, Ints
from rlsuite.plotting.parts import Part, Points, Selection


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


def mosaic(
    points: Points, selection: Selection, shown: Bools | bool = True, most: int = 400
) -> Mosaic:
    """Cropped to the points `shown`, but a map stays whole. Of too many panels, the fullest."""
    kept = selection.keeps(points)
    wanted = kept & shown if (kept & shown).any() else kept
    used = [np.unique(column) for column in points.places[wanted].T]
    names = [part.name for part in points.parts]
    # The axes do not depend on what was visited, so that all agents' pictures are alike.
    limited = selection.ranges(names)
    sizes = [len(used[k] if k in limited else part.values) for k, part in enumerate(points.parts)]
    y, x = selection.axes(names, sizes, points.axes)
    framed = points.places[kept if points.is_map else wanted]
    rows, columns = (np.arange(framed[:, k].min(), framed[:, k].max() + 1) for k in (y, x))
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
    shape = (slots.max() // across + 1) * height, (across - 1) * width + len(columns)
    point_at = np.full(shape, -1)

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
    x_part, y_part = (
        points.parts[k]._replace(values=[points.parts[k].values[at] for at in places.tolist()])
        for k, places in ((x, columns), (y, rows))
    )
    return Mosaic(point_at, x_part, y_part, panels, above, "; ".join(notes))
