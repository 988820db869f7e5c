"""A policy and its values as text: on the map where there is one, and otherwise as a table."""

from collections.abc import Callable

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.description import Layout, describe
from rlsuite.models import labels
from rlsuite.models.mdp import MDP
from rlsuite.plotting.learned import action_texts
from rlsuite.terminal import columns, legible_map

_PAGE_WIDTH = 100
_MOST_MAP_ROWS = 60
_MOST_TABLE_ROWS = 120
_SAMPLE_ROWS = 12


def policy_text(env: gym.Env, mdp: MDP, policy: Ints, values: Floats | None) -> str:
    """`values` is NaN where nothing is known, and `policy` is −1 where it is a matter of chance."""
    layout = describe(env).layout
    if layout is None:
        return _table(mdp, policy, values)
    height, width = layout.state_at.shape
    if height > _MOST_MAP_ROWS or 2 * width > _PAGE_WIDTH:
        return f"The {height}×{width} map is too large to print."
    actions = action_texts(policy, range(mdp.n_states), mdp, layout)
    arrows = ["Policy", *_map(layout, actions.__getitem__)]
    if values is None:
        return "\n".join(arrows)
    numbers = ["Values", *_map(layout, _formatter(values))]
    beside = columns(zip(arrows, numbers, strict=True), indent="", gap=4)
    if max(map(len, beside.splitlines())) <= _PAGE_WIDTH:
        return beside
    return "\n".join([*arrows, "", *numbers] if len(numbers[1]) <= _PAGE_WIDTH else arrows)


def q_text(env: gym.Env, mdp: MDP, q: Floats) -> str:
    """A row for every state. On a map, that is named [row, column] from the top left."""
    names = [mdp.name_of_state(s) for s in range(mdp.n_states)]
    if layout := describe(env).layout:
        names = [str(place) for place in np.argwhere(layout.state_at >= 0).tolist()]
    actions = [mdp.name_of_action(a) for a in range(mdp.n_actions)]
    if layout and not mdp.action_names:
        actions = [*legible_map(layout.arrows)]
    cells = np.where(mdp.legal, [[f"{x:z.4f}" for x in row] for row in q.tolist()], "-")
    rows = zip(["Q-values", *names], [actions, *cells.tolist()], strict=True)
    align = ["left", *["right"] * mdp.n_actions]
    return columns([[name, *row] for name, row in rows], indent="", align=align)


def _formatter(values: Floats) -> Callable[[int], str]:
    """Three decimal places, or two beside a value of 10 or more: enough to check by hand."""
    places = 3 if np.abs(values[np.isfinite(values)]).max(initial=0) < 10 else 2
    return lambda s: "?" if np.isnan(values[s]) else f"{values[s]:z.{places}f}"


def _map(layout: Layout, show: Callable[[int], str]) -> list[str]:
    cells = [["#" if s < 0 else show(s) for s in row] for row in layout.state_at.tolist()]
    text = columns(cells, indent="", gap=1, align=["right"] * len(cells[0]))
    return legible_map(text).splitlines()


def _table(mdp: MDP, policy: Ints, values: Floats | None) -> str:
    shown = mdp.n_states if mdp.n_states <= _MOST_TABLE_ROWS else _SAMPLE_ROWS
    number = (lambda s: "") if values is None else _formatter(values)
    if shown < mdp.n_states and (panels := _panels(mdp, policy)):
        return panels
    rows = [("State", "Action", "" if values is None else "Value")]
    actions = enumerate(action_texts(policy, range(shown), mdp, None))
    rows += [(mdp.name_of_state(s), action, number(s)) for s, action in actions]
    rest = f"\n... and {mdp.n_states - shown:,} more states" if shown < mdp.n_states else ""
    return columns(rows, indent="") + rest


def _panels(mdp: MDP, policy: Ints) -> str | None:
    """For states that are tuples, if it fits: the action by their first part and their second."""
    found = labels.arranged(mdp.states)
    if not found or (found.state_at >= 0).any(axis=2).sum() > _MOST_MAP_ROWS:
        return None
    actions, lines = action_texts(policy, range(mdp.n_states), mdp, None), []
    for rest, panel in zip(found.panels, found.state_at.tolist(), strict=True):
        rows = [["", *labels.names_of(found.columns)]]
        for name, row in zip(labels.names_of(found.rows), panel, strict=True):
            rows += [[name, *("" if s < 0 else actions[s] for s in row)]] * (max(row) >= 0)
        parts = ", ".join(["row", "column", *map(labels.name_of, rest)])
        lines += ["", f"Action in state ({parts})", *columns(rows, indent="").splitlines()]
    lines += [f"Action in state {mdp.name_of_state(s)}: {actions[s]}" for s in found.others]
    return "\n".join(lines[1:]) if max(map(len, lines)) <= _PAGE_WIDTH else None
