"""A map as the viewer needs it: which state lies where, and what each cell looks like."""

import dataclasses
import math
from functools import cached_property

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Ints
from rlsuite.envs.description import SpaceLabels
from rlsuite.envs.grid import MOVES
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import observed_in
from rlsuite.palette import WALL
from rlsuite.plotting.cells import CellKind
from rlsuite.plotting.mosaic import Mosaic, mosaic
from rlsuite.plotting.parts import Points, Selection, points_of_model, points_of_space
from rlsuite.spaces.encoder import Encoder
from rlsuite.viewer.drawing import Point

_MOST_LANDMARKS = 12
_FEWEST_STATES, _MOST_STATES = 30, 200_000  # of a heat map; with fewer, a graph shows more


@dataclasses.dataclass(frozen=True, eq=False)
class GridMap:
    state_at: Ints  # (rows, columns); −1 for a wall
    kind_at: Ints
    kinds: list[CellKind]
    directions: list[int]  # each action's index in MOVES; empty if actions are not moves
    note: str = ""  # how the states are arranged, where that is not plain to see
    axes: Mosaic | None = None  # if it is a heat map
    marked_at: Ints | None = None  # each state's row and column, if it has many cells or none

    @cached_property
    def positions(self) -> Ints:
        if self.marked_at is not None:
            return self.marked_at
        is_open = self.state_at >= 0
        return np.argwhere(is_open)[np.argsort(self.state_at[is_open], kind="stable")]

    @cached_property
    def kinds_used(self) -> list[CellKind]:
        return [self.kinds[k] for k in np.flatnonzero(np.bincount(self.kind_at.ravel()))]

    @cached_property
    def landmarks(self) -> list[tuple[int, int, CellKind]]:
        """Starts and exits, if few, to mark where cells are too small to name."""
        found = []
        for k, kind in enumerate(self.kinds):
            if kind.name in ("start", "exit", "goal"):
                cells = np.argwhere(self.kind_at == k)
                if len(cells) <= _MOST_LANDMARKS:
                    found += [(row, column, kind) for row, column in cells.tolist()]
        return found

    @cached_property
    def ways(self) -> list[Point]:
        """Each action's direction, as x and y."""
        return [(right, down) for down, right in MOVES[self.directions].tolist()]

    def kind(self, row: int, column: int) -> CellKind:
        return self.kinds[self.kind_at[row, column]]


def of_numbers(n_states: int) -> GridMap:
    """States that have no places, in rows like the words of a page."""
    columns = math.ceil(math.sqrt(n_states))
    columns = columns if columns < 10 else 10 * round(columns / 10)
    state_at = np.arange(math.ceil(n_states / columns) * columns).reshape(-1, columns)
    state_at[state_at >= n_states] = -1
    return _map(state_at, None, "A tile for each state, in order.")


def of_parts(mdp: MDP) -> GridMap | None:
    """None if the states have no such shape."""
    # A few parts of an observation make a picture, however few the states are.
    fewest = 0 if observed_in(mdp) and len(mdp.state_parts) <= 4 else _FEWEST_STATES
    if not (mdp.state_names and fewest <= mdp.n_states <= _MOST_STATES):
        return None
    if not (layout := _whole(points := points_of_model(mdp))):
        return None
    state_at, note = layout.point_at, ""
    others = np.flatnonzero((points.places < 0).any(axis=1))
    if len(others):
        width = state_at.shape[1]
        strip = np.pad(others, (0, -len(others) % width), constant_values=-1).reshape(-1, width)
        state_at = np.vstack([strip, np.full((1, width), -1), state_at])
        panels = [panel._replace(top=panel.top + len(strip) + 1) for panel in layout.panels]
        layout = layout._replace(panels=panels)
        note = f"On top: states of another form, such as {mdp.name_of_state(others[0])}."
    return _map(state_at, layout, note)


def of_rows(encoder: Encoder, space: gym.Space, known: SpaceLabels) -> GridMap | None:
    """For a tabular agent. A cluster covers many cells, and is marked at the one nearest to it."""
    if encoder.grows:
        return None
    try:
        points, observations = points_of_space(space, known, encoder, Selection())
    except RlsuiteError:
        return None
    if not (layout := _whole(points)):
        return None
    rows = np.array([*map(encoder.index, observations)])
    state_at = np.append(rows, -1)[layout.point_at]
    if len(rows) == encoder.n == len(np.unique(rows)):
        return _map(state_at, layout)
    if len(middles := encoder.middles(len(rows))) < encoder.n:
        return None
    places = [
        np.abs(column[:, None] - part.values).argmin(axis=1)
        for column, part in zip(middles.T, points.parts, strict=True)
    ]
    nearest = np.ravel_multi_index(places, [len(part.values) for part in points.parts])
    marked_at = _map(layout.point_at, layout).positions[nearest]
    return dataclasses.replace(_map(state_at, layout), marked_at=marked_at)


def _whole(points: Points) -> Mosaic | None:
    """None unless it has two axes, and room for every point that has parts."""
    if len(points.parts) < 2:
        return None
    layout = mosaic(points, Selection())
    return layout if (layout.point_at >= 0).sum() == (points.places[:, 0] >= 0).sum() else None


def _map(state_at: Ints, axes: Mosaic | None, note: str = "") -> GridMap:
    kinds, walls = [CellKind(), CellKind(WALL)], (state_at < 0).astype(np.int64)
    about = f"{axes.note[0].upper()}{axes.note[1:]}. " if axes and axes.note else ""
    return GridMap(state_at, walls, kinds, [], about + note, axes)
