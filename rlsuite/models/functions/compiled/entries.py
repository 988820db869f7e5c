"""Writes the functions through which an explorer calls a user's, with rows for its values."""

import itertools
from collections.abc import Iterator
from typing import Any

from rlsuite.jit import Struct, rule
from rlsuite.jit.plain import address_of
from rlsuite.models.functions.compiled.dicts import without_dicts
from rlsuite.models.packed import Form


def addresses(
    functions: dict[str, Any],
    states: Form,
    actions: Form,
    metrics: list[str],
    rng: Struct,
    lists: bool,
) -> tuple[int, int]:
    """Of the machine code for `step` and, if it `lists` them, for `actions`.

    Either fails on a value of another form, and so leaves it to Python.
    """
    names: dict[str, Any] = functions | {"check": _check}
    state, width = _read(states, "rng.state", itertools.count(), names), len(states.leaves)
    action = _read(actions, "rng.action", itertools.count(), names)
    stepping = [
        f"after, reward, ends{', amounts' * bool(metrics)} = step({state}, {action}, rng)",
        *(f"x = rng.amounts[{k}] = amounts[{k}]; check(x - x == 0)" for k in range(len(metrics))),
        *_written(states, "after", "rng.result[{}]", itertools.count(), names),
        *_written(Form(bool), "ends", "rng.result[{}]", iter([width]), names),
        f"check(reward - reward == 0); rng.result[{width + 1}] = reward",
        "return 0",
    ]
    writing = _written(actions, "action", "rng.listed[n, {}]", itertools.count(), names)
    listing = ["n = 0", f"for action in actions({state}): {'; '.join(writing)}; n += 1", "return n"]

    rewrite = without_dicts(metrics, getattr(functions["step"], "func", functions["step"]))

    def compiled(name: str, lines: list[str]) -> int:
        text = "def entry(rng):\n" + "".join(f" {line}\n" for line in lines)
        exec(compile(text, "<rlsuite>", "exec"), names)
        return address_of(names["entry"], rng, functions[name], rewrite)

    return compiled("step", stepping), compiled("actions", listing) if lists else 0


@rule
def _check(holds: bool) -> None:
    if not holds:
        raise ValueError


def _named(value: object, names: dict[str, Any]) -> str:
    names[name := f"constant_{len(names)}"] = value
    return name


def _read(form: Form, row: str, places: Iterator[int], names: dict[str, Any]) -> str:
    if form.parts:
        kind = "" if form.kind is tuple else _named(form.kind, names)
        return f"{kind}({''.join(f'{_read(part, row, places, names)}, ' for part in form.parts)})"
    if form.symbols:
        return f"{_named(form, names)}.symbols[int({row}[{next(places)}])]"
    return f"{form.kind.__name__}({row}[{next(places)}])"


def _written(
    form: Form, value: str, cell: str, places: Iterator[int], names: dict[str, Any]
) -> Iterator[str]:
    if form.parts:
        yield f"check(len({value}) == {len(form.parts)})"
        for i, part in enumerate(form.parts):
            yield from _written(part, f"{value}[{i}]", cell, places, names)
    elif form.symbols:
        yield f"{cell.format(next(places))} = {_named(form, names)}.symbols.index({value})"
    else:
        fits = {bool: "x == 0 or x == 1", int: "abs(x) < 2.0**53 and x == int(x)"}
        yield f"x = {cell.format(next(places))} = {value} + 0.0"
        yield f"check({fits.get(form.kind, 'abs(x) < 2.0**53')})"
