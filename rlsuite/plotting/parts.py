"""States as points with named parts, such as a player's sum and a dealer's card."""

import ast
import collections
import dataclasses
import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Ints
from rlsuite.envs.description import SpaceLabels, describe
from rlsuite.errors import unknown
from rlsuite.models import labels
from rlsuite.models.mdp import MDP, Geometry

_MOST_CELLS_A_STATE, _LONGEST_NAME = 20, 200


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


def number_of(part: str | int, names: Sequence[str]) -> int:
    """Of a part that is given by its name or by its number."""
    typed = str(part).strip().replace(" ", "_").replace("-", "_")
    for k, name in enumerate(names):
        if typed in (name, str(k)):
            return k
    raise unknown("part of the state", str(part), names)


def named(size: int, known: Sequence[str] | None) -> Sequence[str]:
    if known and len(known) == size:
        return known
    return ["state"] if size == 1 else [f"part_{k}" for k in range(size)]


def points_of_model(mdp: MDP, env: gym.Env | None = None) -> Points:
    """A point for each state. States with no parts to speak of lie in one row."""
    known, places = describe(env).labels if env else SpaceLabels(), _places(mdp, env)
    if places is not None:
        return _points(places.tolist(), ["row", "column"])._replace(axes=(0, 1), is_map=True)
    if known.decode:
        found = _points([*map(known.decode, range(mdp.n_states))], known.parts)
        return found._replace(axes=known.axes, is_map=True)
    states = [_parts_of(state) for state in mdp.states]
    size, count = collections.Counter(map(len, states)).most_common(1)[0]
    if size and count >= 0.8 * len(states):
        first = next(s for s, state in enumerate(states) if len(state) == size)
        found = _points(states, named(size, _fields(mdp.name_of_state(first)) or mdp.state_parts))
        cells = math.prod(len(part.values) for part in found.parts)
        if cells <= max(_MOST_CELLS_A_STATE * len(states), 10_000):
            return found
    row = Part("state", [*map(mdp.name_of_state, range(mdp.n_states))])
    return Points([row], np.arange(mdp.n_states)[:, None])


def _places(mdp: MDP, env: gym.Env | None) -> Ints | None:
    geometry = mdp.geometry if isinstance(mdp.geometry, Geometry) else env and describe(env).layout
    return geometry.positions if geometry else None


def _points(states: Sequence[Sequence[Any]], names: Sequence[str]) -> Points:
    whole = [s for s, state in enumerate(states) if len(state) == len(names)]
    index, parts = np.full((len(states), len(names)), -1), []
    for k, name in enumerate(names):
        index[whole, k], values = labels.ranked([states[s][k] for s in whole])
        if not all(_is_number(value) for value in values):
            values = labels.names_of(values)
        parts.append(Part(name, [*map(labels.plain, values)]))
    return Points(parts, index)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < math.inf


def _parts_of(state: Any) -> tuple[Any, ...]:
    """A table's states are only names, so one such as "(2, 3)" is read back."""
    if isinstance(state, tuple):
        return state
    if _is_number(state):
        return (state,)
    if dataclasses.is_dataclass(state):
        return tuple(getattr(state, f.name) for f in dataclasses.fields(state) if f.repr)
    match node := _parsed(state) if isinstance(state, str) else None:
        case ast.Call(keywords=keywords):
            return tuple(_value(keyword.value) for keyword in keywords)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(map(_value, items))
    return (_value(node),) if node and _is_number(_value(node)) else ()


def _fields(name: str) -> list[str] | None:
    """Those of a name such as "Hand(total=12, soft=0)"."""
    node = _parsed(name)
    return [str(keyword.arg) for keyword in node.keywords] if isinstance(node, ast.Call) else None


def _parsed(text: str) -> ast.expr | None:
    try:
        return ast.parse(text, mode="eval").body if len(text) <= _LONGEST_NAME else None
    except (SyntaxError, ValueError):
        return None


def _value(node: ast.expr) -> Any:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        value = None
    return value if isinstance(value, int | float | str) else ast.unparse(node)
