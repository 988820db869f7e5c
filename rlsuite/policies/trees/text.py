"""A tree in words: as if and else to read, and as a Python file to run."""

import ast
import contextlib
import inspect
import itertools
import keyword
import re
import textwrap
from collections.abc import Iterator

import numpy as np

from rlsuite.arrays import Ints
from rlsuite.errors import RlsuiteError
from rlsuite.policies.trees.nodes import STEP, Leaf, Node, Rows, Split, flat
from rlsuite.terminal import printable

# No text of a user's is put into it but as an identifier, or by `ascii`, which makes a literal.
_FILE = '''\
"""A rule that rlsuite found. It needs no other package.

predict gives the action for a state, at a step that counts from 0.
"""

import dataclasses
import enum


def rule({parameters}):
{rules}


def predict(state, {step}):
    parts = flat(state)
    if {key} in EXCEPTIONS:
        return EXCEPTIONS[{key}]
    return rule({arguments})


def predict_batch(states, {step}):
    return [predict(state, step) for state in states]


{flat}

# Where the rule names an action that is not allowed, the one to take.
EXCEPTIONS = {exceptions}
{lookup}'''


class Wording:
    """With `is_code`, each name is an identifier and each value a literal."""

    def __init__(self, rows: Rows, root: Node, is_code: bool = False) -> None:
        self._rows, self._root, self._is_code = rows, root, is_code
        self.names = [each.name for each in rows.variables]
        self.names = _identifiers(self.names) if is_code else [*map(printable, self.names)]
        nodes = (node for node, *_ in rows.walk(root, rows.live))
        self.used = {node.variable for node in nodes if isinstance(node, Split) or node.sign}

    @property
    def definitions(self) -> list[str]:
        sums = {k: terms for k in self.used if (terms := self._rows.variables[k].terms)}
        return [f"{self.names[k]} = {' + '.join(self.names[i] for i in sums[k])}" for k in sums]

    def lines(self, verb: str) -> list[str]:
        return [*self.definitions, *self._lines(self._root, self._rows.live, verb, "if")]

    def _lines(self, node: Node, rows: Ints, verb: str, word: str) -> Iterator[str]:
        if isinstance(node, Leaf):
            formula, meaning = self.leaf(node, rows)
            meaning = ", ".join(filter(None, [meaning, self.otherwise(node, rows)]))
            yield f"{verb} {formula}" + f"  # {meaning}" * bool(meaning)
            return
        holds = self._rows.holds(node.variable, node.cut, rows)
        yield f"{word} {self.test(node)}:"
        yield from (f"    {line}" for line in self._lines(node.yes, rows[holds], verb, "if"))
        if isinstance(node.no, Leaf):
            yield "else:"
        indent = "    " * isinstance(node.no, Leaf)
        yield from (indent + line for line in self._lines(node.no, rows[~holds], verb, "elif"))

    def test(self, node: Split) -> str:
        name, variable = self.names[node.variable], self._rows.variables[node.variable]
        if variable.categories:
            category = variable.categories[int(node.cut)]
            if type(category) is bool and len(variable.categories) == 2:
                return "not " * (not category) + name
            return f"{name} == {category!a}" if self._is_code else f"{name} == {category!r}"
        if variable.is_whole:
            return f"{name} <= {int(node.cut)}"
        # Well between two values, so that another rounding of either changes nothing.
        gap = variable.values.min(where=variable.values > node.cut, initial=np.inf) - node.cut
        middles = (round(node.cut + gap / 2, digits) for digits in range(-15, 330))
        return (
            f"{name} <= {next(x for x in middles if abs(x - node.cut - gap / 2) <= gap / 4):z.15g}"
        )

    def leaf(self, leaf: Leaf, rows: Ints) -> tuple[str, str]:
        """Its action, and what that means if it is a formula."""
        if not leaf.sign:
            action, name = self.action(leaf.constant), self._name(leaf.constant)
            return action, name * (action.isdigit() and action != name)
        assert self._rows.numbers is not None
        low, high = map(int, self._rows.numbers[[0, -1]])
        name, level = self.names[leaf.variable], -leaf.sign * (leaf.constant + low)
        formula = f"{level} - {name}" if leaf.sign < 0 else f"{name} - {level}"
        formula = formula.removesuffix(" - 0").replace(" - -", " + ")
        found = self._rows.unclipped(leaf, rows) + low
        formula = f"max({formula}, {low})" if (found < low).any() else formula
        formula = f"min({formula}, {high})" if (found > high).any() else formula
        return formula, f"{'up' if leaf.sign < 0 else 'down'} to {level}"

    def otherwise(self, leaf: Leaf, rows: Ints) -> str:
        """What is taken where the leaf's action is not allowed, if that is anywhere."""
        taken = self._rows.actions(leaf, rows)
        others = np.unique(taken[taken != self._rows.wanted(leaf, rows)]).tolist()
        if self._rows.numbers is not None and others[1:]:
            return "or the nearest that is allowed"
        listed = ", or else ".join(map(self._name, others))
        return f"or where that is not allowed, {listed}" * bool(others)

    def _name(self, a: int) -> str:
        name = self._rows.mdp.name_of_action(a)
        return ascii(name)[1:-1] if self._is_code else printable(name)

    def action(self, a: int) -> str:
        mdp = self._rows.mdp
        if not self._is_code:
            return self._name(a)
        if self._rows.counts and self._rows.numbers is not None:
            return str(int(self._rows.numbers[a]))
        own = mdp.action_for(0 if mdp.is_observed else mdp.states[0], a)
        with contextlib.suppress(ValueError, SyntaxError):  # an object has no literal
            return ascii(ast.literal_eval(ascii(own.tolist() if hasattr(own, "tolist") else own)))
        return ascii(mdp.name_of_action(a))


def exceptions(rows: Rows, root: Node) -> Ints:
    """The rows in which the rules name an action that is not allowed."""
    return rows.live[rows.wanted(root, rows.live) != rows.actions(root, rows.live)]


def as_python(rows: Rows, root: Node) -> bytes:
    mdp, words = rows.mdp, Wording(rows, root, is_code=True)
    variables, live = rows.variables, np.flatnonzero(mdp.is_live).tolist()
    used = sorted({term for k in words.used for term in variables[k].terms or [k]})
    show = (mdp.observation or int) if mdp.is_observed else mdp.states.__getitem__
    keys = {s: flat(show(s)) for s in live}
    parts, arguments, looked_up = [*itertools.zip_longest(*keys.values())], [], list[tuple]()
    for k in used:
        name, values, categories, _ = variables[k]
        column = tuple(categories[int(x)] if categories else x for x in values[live].tolist())
        if name != STEP and column not in parts:  # such as a cell's row, from its number
            arguments.append(f"VARIABLES[parts][{len(looked_up)}]")
            looked_up.append(column)
        else:
            arguments.append(STEP if name == STEP else f"parts[{parts.index(column)}]")
    table = dict(zip(keys.values(), zip(*looked_up, strict=True), strict=False))
    if any(
        table[key] != row
        for key, row in zip(keys.values(), zip(*looked_up, strict=True), strict=False)
    ):
        raise RlsuiteError("the tree tells apart states that look alike, so no file can follow it")
    by_step, odd = any(variables[k].name == STEP for k in used), exceptions(rows, root)
    instead = {
        ascii(
            (row // mdp.n_states, keys[row % mdp.n_states]) if by_step else keys[row % mdp.n_states]
        ): words.action(a)
        for row, a in zip(odd.tolist(), rows.actions(root, odd).tolist(), strict=True)
    }
    return _FILE.format(
        parameters=", ".join(words.names[k] for k in used),
        rules=textwrap.indent("\n".join(words.lines("return")), "    "),
        key="(step, parts)" if by_step else "parts",
        step="step" if by_step else "step=None",
        arguments=", ".join(arguments),
        flat=inspect.getsource(flat).replace("state: Any", "state"),
        exceptions=_listed(instead),
        lookup=f"VARIABLES = {_listed({ascii(k): ascii(x) for k, x in table.items()})}\n"
        * bool(table),
    ).encode()


def _listed(entries: dict[str, str]) -> str:
    return (
        "{"
        + "".join(f"\n    {key}: {value}," for key, value in entries.items())
        + "\n" * bool(entries)
        + "}"
    )


def _identifiers(names: list[str]) -> list[str]:
    words = [re.sub(r"\W+", "_", name, flags=re.ASCII) for name in names]
    is_free = [
        w.isidentifier() and not keyword.iskeyword(w) and w not in ("min", "max") for w in words
    ]
    return [
        w if free and words.count(w) == 1 else f"x{k}_{w}"
        for k, (w, free) in enumerate(zip(words, is_free, strict=True))
    ]
