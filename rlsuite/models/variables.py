"""The variables that a model's states are made of, with the user's own names for them."""

import ast
import dataclasses
import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from rlsuite.models import labels
from rlsuite.models.mdp import MDP, Geometry
from rlsuite.models.observed import hidden_in
from rlsuite.models.packed import Packed

_LONGEST_NAME = 200


def visible_variables(mdp: MDP) -> dict[str, Sequence[object]]:
    """A column for each one that an agent is shown. A terminal state may hold anything."""
    if isinstance(mdp.geometry, Geometry):
        return dict(zip(("row", "column"), mdp.geometry.positions.T.tolist(), strict=True))
    first, states = int(mdp.is_live.argmax()), mdp.states
    if mdp.is_observed:
        found = mdp.variables()
        return dict([*found.items()][: len(found) - len(hidden_in(mdp))])
    if not isinstance(states, Packed):
        # One such as "won" would hide the form that all the others share.
        states = [states[s] for s in np.where(mdp.is_live, np.arange(len(states)), first).tolist()]
        if mdp.observation and {*map(type, states)} == {tuple}:  # some may have a hidden mark added
            size = min(map(len, states))
            states = [state[:size] for state in states]
    parts = fields_in(mdp.name_of_state(first)) or mdp.state_parts
    if isinstance(states[0], str) and {*map(len, rows := [*map(parts_of, states)])} == {
        len(rows[0]) or 1
    }:
        states = [row if row[1:] else row[0] for row in rows]
    return _flattened(labels.variables_of(states, parts))


def _flattened(columns: dict[str, Sequence[object]]) -> dict[str, Sequence[object]]:
    found: dict[str, Sequence[object]] = {}
    for name, column in columns.items():
        is_nested = isinstance(column[0], tuple) or dataclasses.is_dataclass(column[0])
        inner = labels.variables_of(column, [name]) if is_nested else {name: column}
        if inner.keys() != {name}:
            inner = _flattened(
                {f"{name}_{key.removeprefix(f'{name}_')}": x for key, x in inner.items()}
            )
        found |= inner
    return found


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < math.inf


def parts_of(state: object) -> tuple[object, ...]:
    """A table's states are only names, so one such as "(2, 3)" is read back."""
    if isinstance(state, tuple):
        return state
    if is_number(state):
        return (state,)
    if dataclasses.is_dataclass(state):
        return tuple(getattr(state, f.name) for f in dataclasses.fields(state) if f.repr)
    match node := _parsed(state) if isinstance(state, str) else None:
        case ast.Call(keywords=keywords):
            return tuple(_value(keyword.value) for keyword in keywords)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(map(_value, items))
    return (_value(node),) if node and is_number(_value(node)) else ()


def fields_in(name: str) -> list[str] | None:
    """Those of a name such as "Hand(total=12, soft=0)"."""
    node = _parsed(name)
    return [str(keyword.arg) for keyword in node.keywords] if isinstance(node, ast.Call) else None


def _parsed(text: str) -> ast.expr | None:
    try:
        return ast.parse(text, mode="eval").body if len(text) <= _LONGEST_NAME else None
    except (SyntaxError, ValueError):
        return None


def _value(node: ast.expr) -> float | str:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        value = None
    return value if isinstance(value, int | float | str) else ast.unparse(node)
