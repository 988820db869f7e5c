"""A map for states that are tuples: the first part runs down, and the second across."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlsuite.mdp.labels import arranged, name_of
from rlsuite.viewer.boards.grid_map import CellKind, GridMap
from rlsuite.viewer.drawing import scales

_FEWEST_STATES = 30  # with fewer, a graph shows more
_MOST_PANELS_NAMED = 4


def map_of_parts(states: Sequence[Any]) -> GridMap | None:
    """A panel for each value of the other parts. None if the states have no such shape."""
    if len(states) < _FEWEST_STATES or not (found := arranged(states)):
        return None
    panels, rows, columns = found.panels, found.rows, found.columns
    height, width = len(rows) + 1, len(columns) + 1
    across = min(math.ceil(math.sqrt(1.5 * len(panels) * height / width)), len(panels))
    state_at = np.full((math.ceil(len(panels) / across) * height - 1, across * width - 1), -1)
    for k, panel in enumerate(found.state_at):
        top, left = k // across * height, k % across * width
        state_at[top : top + len(rows), left : left + len(columns)] = panel

    if others := found.others:
        state_at = np.pad(
            state_at, ((0, 2), (0, max(len(others) - state_at.shape[1], 0))), constant_values=-1
        )
        state_at[-1, : len(others)] = others

    fields = getattr(states[found.state_at.max()], "_fields", ("first part", "second part"))
    note = f"Down: {fields[0]}, {_span(rows)}. Across: {fields[1]}, {_span(columns)}."
    if len(panels) > 1:
        rest = [each if each[1:] or not each else each[0] for each in panels]
        listed = "; ".join(map(name_of, rest)) if len(rest) <= _MOST_PANELS_NAMED else _span(rest)
        note += f" Panels: the rest, {listed}."
    if others:
        note += f" Below: {', '.join(f'{name_of(states[s]):.30}' for s in others)}."
    kinds = [CellKind(), CellKind(scales.WALL)]
    return GridMap(state_at, (state_at < 0).astype(np.int64), kinds, [], note)


def _span(values: Sequence[Any]) -> str:
    return f"{name_of(values[0]):.30} to {name_of(values[-1]):.30}"
