"""Heat maps of states that have parts: those of a model, or the rows of an agent's tables."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.plotting.known import names_in
from rlsuite.plotting.mosaic import Cut, Mosaic, mosaic
from rlsuite.plotting.parts import Points, points_of_model
from rlsuite.plotting.probing import probe
from rlsuite.viewer.boards.grid_map import CellKind, GridMap
from rlsuite.viewer.drawing import scales

_FEWEST_STATES = 30  # with fewer, a graph shows more
_MOST_STATES = 200_000


def map_of_parts(mdp: MDP, env: gym.Env | None = None) -> GridMap | None:
    """None if the states have no such shape."""
    has_parts = mdp.state_names or (env and names_in(env).decodes)
    if not (has_parts and _FEWEST_STATES <= mdp.n_states <= _MOST_STATES):
        return None
    points = points_of_model(mdp, env)
    if not (layout := _whole(points)):
        return None
    state_at, note = layout.point_at, ""
    others = np.flatnonzero((points.places < 0).any(axis=1))
    if len(others):
        width = state_at.shape[1]
        strip = np.pad(others, (0, -len(others) % width), constant_values=-1).reshape(-1, width)
        state_at = np.vstack([strip, np.full((1, width), -1), state_at])
        panels = [panel._replace(top=panel.top + len(strip) + 1) for panel in layout.panels]
        layout = layout._replace(panels=panels)
        note = f"On top: states of another form, such as {mdp.name_of_state(others[0]):.30}."
    return _map(state_at, layout, note)


def map_of_rows(agent: Any, env: gym.Env) -> GridMap | None:
    """For a tabular agent. A cluster covers many cells, and is marked at the one nearest to it."""
    if agent._met:
        return None
    try:
        points, observations = probe(agent, env, Cut())
    except RlsuiteError:
        return None
    if not (layout := _whole(points)):
        return None
    rows = np.array([agent._states.index(obs) for obs in observations])
    state_at = np.append(rows, -1)[layout.point_at]
    if len(rows) == agent.n_states == len(np.unique(rows)):
        return _map(state_at, layout)
    if not agent._cells or agent.n_states > len(rows):
        return None
    middles = np.array([agent._cells.middle(row) for row in range(agent.n_states)])
    places = [
        np.abs(column[:, None] - part.values).argmin(axis=1)
        for column, part in zip(middles.T, points.parts, strict=True)
    ]
    nearest = np.ravel_multi_index(places, [len(part.values) for part in points.parts])
    return _map(state_at, layout, marked_at=_map(layout.point_at, layout).positions[nearest])


def _whole(points: Points) -> Mosaic | None:
    """None unless it has two axes, and room for every point that has parts."""
    if len(points.parts) < 2:
        return None
    layout = mosaic(points, Cut())
    return layout if (layout.point_at >= 0).sum() == (points.places[:, 0] >= 0).sum() else None


def _map(state_at: Ints, layout: Mosaic, note: str = "", marked_at: Ints | None = None) -> GridMap:
    kinds, walls = [CellKind(), CellKind(scales.WALL)], (state_at < 0).astype(np.int64)
    about = f"{layout.note[0].upper()}{layout.note[1:]}. " if layout.note else ""
    return GridMap(state_at, walls, kinds, [], about + note, layout, marked_at)
