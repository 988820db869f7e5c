"""A policy and its values as text: on the map where there is one, and otherwise as a table."""

import itertools
import operator
import textwrap
from collections.abc import Callable

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.description import Layout, describe
from rlsuite.models import labels
from rlsuite.models.graphs import mix_rows, steps_to
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import as_shown, hidden_in, observed_in
from rlsuite.plotting.learned import action_texts, listed_states
from rlsuite.plotting.parts import Selection
from rlsuite.terminal import columns, legible_map

_PAGE_WIDTH = 100
_MOST_MAP_ROWS = 60
_MOST_TABLE_ROWS = 120
_SAMPLE_ROWS = 12


def policy_text(env: gym.Env, mdp: MDP, policy: Ints, values: Floats | None) -> str:
    """`values` is NaN where nothing is known, and `policy` is −1 where it is a matter of chance."""
    layout = describe(env).layout
    if layout is None:
        shown, rows = as_shown(mdp)
        return _table(shown, policy[rows], None if values is None else values[rows])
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
    if hidden := ", ".join(hidden_in(mdp)):
        return f"The Q-values depend on {hidden}, which is hidden; --json gives them by state."
    mdp, kept = as_shown(mdp)
    layout = describe(env).layout
    states = np.arange(mdp.n_states) if layout else listed_states(mdp, _MOST_TABLE_ROWS)
    names = [*map(mdp.name_of_state, states.tolist())]
    if layout:
        names = [str(place) for place in np.argwhere(layout.state_at >= 0).tolist()]
    actions = [mdp.name_of_action(a) for a in range(mdp.n_actions)]
    if layout and not mdp.action_names:
        actions = [*legible_map(layout.arrows)]
    texts = [[f"{x:z.4f}" for x in row] for row in q[kept[states]].tolist()]
    cells = np.where(mdp.legal[states], texts, "-")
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
    states, rest = listed_states(mdp, _MOST_TABLE_ROWS), ""
    kind = "observation" if observed_in(mdp) else "state"
    if len(states) > _MOST_TABLE_ROWS:
        if mdp.n_states <= _MOST_TABLE_ROWS * _PAGE_WIDTH and (panels := _panels(mdp, policy)):
            return panels
        rest = f"\n... and {len(states) - _SAMPLE_ROWS:,} more {kind}s"
        if observed_in(mdp):
            is_taken = (np.arange(mdp.n_actions) == policy[:, None]) | (policy[:, None] < 0)
            steps = steps_to(mix_rows(mdp.transitions, is_taken).T, mdp.start > 0)
            states = states[np.argsort(steps[states], kind="stable")]
            rest += ", which the policy meets no sooner; `rlsuite export RUN` lists them all"
        states = states[:_SAMPLE_ROWS]
    number = (lambda s: "") if values is None else _formatter(values)
    rows = [(kind.capitalize(), "Action", "" if values is None else "Value")]
    actions = zip(states.tolist(), action_texts(policy, states, mdp, None), strict=True)
    rows += [(mdp.name_of_state(s), action, number(s)) for s, action in actions]
    return columns(rows, indent="") + rest


def _panels(mdp: MDP, policy: Ints) -> str | None:
    """For states that are tuples, if it fits: the action by their first part and their second."""
    states, names, is_named = mdp.states, mdp.state_parts, mdp.is_observed
    if is_named and names[2:]:  # the parts with most values come first
        sizes = [len(set(column)) for column in zip(*states, strict=True)]
        axes = Selection().axes(names, sizes, ())
        pick = operator.itemgetter(*dict.fromkeys([*axes, *range(len(names))]))
        states, names = [*map(pick, states)], pick(names)
    found = labels.arranged(states)
    if not found or (found.state_at >= 0).any(axis=2).sum() > _MOST_MAP_ROWS * (1 + 9 * is_named):
        return None
    actions, panels = action_texts(policy, range(mdp.n_states), mdp, None), []
    for rest, panel in zip(found.panels, found.state_at.tolist(), strict=True):
        rows = [["", *labels.names_of(found.columns)]]
        for name, row in zip(labels.names_of(found.rows), panel, strict=True):
            rows += [[name, *("" if s < 0 else actions[s] for s in row)]] * (max(row) >= 0)
        parts = ", ".join(
            map(str, rest) if is_named else ["row", "column", *map(labels.name_of, rest)]
        )
        titles = [f"({parts})"] * bool(rest) if is_named else [f"Action in state ({parts})"]
        panels.append(["", *titles, *columns(rows, indent="").splitlines()])
    lines = [line for panel in panels for line in panel][1:]
    if is_named:
        down, across, *others = names
        each = f", with a panel for each ({', '.join(others)})" * bool(others)
        title = f"Action by {down} (rows) and {across} (columns){each}"
        lines = [*textwrap.wrap(title, _PAGE_WIDTH), *_side_by_side(panels)]
    lines += [f"Action in state {mdp.name_of_state(s)}: {actions[s]}" for s in found.others]
    is_long = is_named and len(lines) > _MOST_TABLE_ROWS
    return None if is_long or max(map(len, lines)) > _PAGE_WIDTH else "\n".join(lines)


def _side_by_side(panels: list[list[str]]) -> list[str]:
    width = 4 + max(len(line) for panel in panels for line in panel)
    across = max(_PAGE_WIDTH // width, 1)
    return [
        "".join(part.ljust(width) for part in parts).rstrip()
        for first in range(0, len(panels), across)
        for parts in itertools.zip_longest(*panels[first : first + across], fillvalue="")
    ]
