"""A tree's nodes, and what they do in each row: a state or, with a horizon, a state at a step."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models import labels
from rlsuite.models.mdp import MDP, Geometry
from rlsuite.models.variables import is_number, parts_of, visible_variables

STEP = "step"
_MOST_CODES = 9


class Leaf(NamedTuple):
    """The action whose number is `constant` + `sign` · `variable`, or the nearest that there is."""

    constant: int
    sign: int = 0
    variable: int = 0


class Split(NamedTuple):
    """It asks whether the variable is at most `cut` or, if that has categories, is that one."""

    variable: int
    cut: float
    yes: Node
    no: Node


Node = Leaf | Split


def height(node: Node) -> int:
    return 1 + max(height(node.yes), height(node.no)) if isinstance(node, Split) else 0


class Variable(NamedTuple):
    name: str
    values: Floats  # in each row; with `categories`, a place among them
    categories: Sequence[object] = ()
    terms: Sequence[int] = ()  # if it is the sum of other variables

    @property
    def is_whole(self) -> bool:
        return not self.categories and not (self.values % 1).any()


class Rows:
    """Row t·S + s is state s at step t. `given` are variables in place of the model's own."""

    def __init__(
        self, mdp: MDP, given: Mapping[str, Sequence[object]] | None, optimal: Ints
    ) -> None:
        self.mdp, steps = mdp, max(mdp.horizon or 1, 1)
        self.state = np.tile(np.arange(mdp.n_states), steps)
        self.all, self.live = np.arange(len(self.state)), np.flatnonzero(mdp.is_live[self.state])
        columns = visible_variables(mdp) if given is None else _checked(given, mdp.n_states)
        self.variables = [_variable(name, column, steps) for name, column in columns.items()]
        numbers = [
            None if isinstance(a, tuple) else next(iter(parts_of(a)), None) for a in mdp.actions
        ]
        is_numeric = all(map(is_number, numbers)) and not isinstance(mdp.geometry, Geometry)
        self.numbers = np.array(numbers, np.float64) if is_numeric else None
        whole = [k for k, each in enumerate(self.variables) if each.is_whole]
        self.counts = self._are_amounts(optimal, whole)
        if self.counts and whole[1:] and "total" not in columns:  # such as an inventory position
            total = np.sum([self.variables[k].values for k in whole], axis=0)
            self.variables.append(Variable("total", total, terms=whole))
        if steps > 1:
            self.variables.append(Variable(STEP, (self.all // mdp.n_states).astype(float)))
        self.stand_in = _stand_ins(mdp.legal, self.numbers)

    def _are_amounts(self, optimal: Ints, whole: list[int]) -> bool:
        """Whether the actions count in ones. A few numbers may only be codes, as for directions,
        unless the `optimal` action often counts up or down with some variable.
        """
        if self.numbers is None or self.numbers[0] % 1 or {*np.diff(self.numbers)} != {1}:
            return False
        if len(self.numbers) > _MOST_CODES:
            return True
        live = np.flatnonzero(self.mdp.is_live)
        table = np.array([each.values[live] for each in self.variables])
        for k in whole if len(self.numbers) > 2 else ():
            order = np.lexsort(np.roll(table, -k, axis=0))
            is_next = (np.eye(len(table))[k] == np.diff(table[:, order]).T).all(axis=1)
            changes = np.diff(optimal[live[order]]) * is_next
            in_line = (abs(changes[1:]) == 1) & (changes[1:] == changes[:-1])
            if 4 * in_line.sum() > np.count_nonzero(changes):
                return True
        return False

    def holds(self, variable: int, cut: float, rows: Ints) -> Bools:
        _, values, categories, _ = self.variables[variable]
        return values[rows] == cut if categories else values[rows] <= cut

    def walk(
        self, node: Node, rows: Ints, path: tuple[bool, ...] = ()
    ) -> Iterator[tuple[Node, Ints, tuple[bool, ...]]]:
        """Each node, with the rows that reach it and the answers that lead there."""
        yield node, rows, path
        if isinstance(node, Split):
            holds = self.holds(node.variable, node.cut, rows)
            yield from self.walk(node.yes, rows[holds], (*path, True))
            yield from self.walk(node.no, rows[~holds], (*path, False))

    def unclipped(self, leaf: Leaf, rows: Ints) -> Ints:
        if not leaf.sign:
            return np.full(len(rows), leaf.constant)
        return leaf.constant + leaf.sign * self.variables[leaf.variable].values[rows].astype(int)

    def wanted(self, node: Node, rows: Ints) -> Ints:
        """The action that the rules name, which may be illegal."""
        if isinstance(node, Leaf):
            return np.clip(self.unclipped(node, rows), 0, self.mdp.n_actions - 1)
        holds, found = self.holds(node.variable, node.cut, rows), np.empty(len(rows), np.int64)
        found[holds], found[~holds] = (
            self.wanted(node.yes, rows[holds]),
            self.wanted(node.no, rows[~holds]),
        )
        return found

    def actions(self, node: Node, rows: Ints) -> Ints:
        return self.stand_in[self.state[rows], self.wanted(node, rows)]

    def tables(self, node: Node) -> Ints:
        """Its action at each step in each state."""
        return self.actions(node, self.all).reshape(-1, self.mdp.n_states)


def _stand_ins(legal: Bools, numbers: Floats | None) -> Ints:
    """(S, A): each action if it is legal, or else the nearest number that is, or else the first."""
    found = np.where(legal, np.arange(legal.shape[1]), legal.argmax(axis=1)[:, None])
    if numbers is None:
        return found
    for a in np.flatnonzero(~legal.all(axis=0)):
        order, rows = np.argsort(np.abs(numbers - numbers[a]), kind="stable"), ~legal[:, a]
        found[rows, a] = order[legal[rows][:, order].argmax(axis=1)]
    return found


def flat(state: Any) -> tuple:
    """A state's numbers and words, however they are nested."""
    if dataclasses.is_dataclass(state):
        state = [getattr(state, field.name) for field in dataclasses.fields(state)]
    elif isinstance(state, dict):
        state = [state[key] for key in sorted(state, key=str)]
    elif hasattr(state, "tolist"):
        state = state.tolist()
    if isinstance(state, (list, tuple)):
        return tuple(leaf for part in state for leaf in flat(part))
    if isinstance(state, enum.Enum):
        return (f"{type(state).__name__}.{state.name}",)
    if isinstance(state, (set, frozenset)):
        return (", ".join(sorted(map(str, state))),)
    return (state if isinstance(state, (int, float, str, type(None))) else repr(state),)


def _variable(name: str, column: Sequence[object], steps: int) -> Variable:
    places, distinct = labels.ranked(column)
    words = [parts[0] if len(parts := flat(x)) == 1 else labels.name_of(x) for x in distinct]
    if all(map(is_number, words)):
        return Variable(name, np.tile(np.array(words, np.float64)[places], steps))
    return Variable(name, np.tile(np.array(places, np.float64), steps), words)


def _checked(given: Any, n_states: int) -> dict[str, Sequence[object]]:
    """A dict or a pandas frame."""
    columns = {str(name): np.asarray(given[name]) for name in getattr(given, "keys", tuple)()}
    if {column.shape for column in columns.values()} != {(n_states,)} or STEP in columns:
        raise RlsuiteError(
            f"variables must map names other than {STEP!r} to {n_states:,} values, one a state"
        )
    for name, column in columns.items():
        if column.dtype.kind == "f" and not np.isfinite(column).all():
            raise RlsuiteError(f"the variable {name!r} is not finite everywhere; fill it in")
    return {name: column.tolist() for name, column in columns.items()}
