"""Checks of a model's parts, and of any table of probabilities."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Bools, Floats, check_table_size
from rlsuite.errors import RlsuiteError

# Wide enough for float32 tables and for thirds typed to six places.
SUM_TOLERANCE = 1e-5
ROUNDING = 1e-12
MAX_OUTCOMES = 100_000_000

Names = Sequence[str] | None


class OutcomeError(RlsuiteError):
    """A fault in outcome number `index`, which a file's reader can turn into a line."""

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


def check_gamma(gamma: object) -> float:
    if isinstance(gamma, bool) or not isinstance(gamma, int | float | np.number):
        raise RlsuiteError(f"gamma is {gamma!r}; it must be a number from 0 to 1")
    if not 0 <= float(gamma) <= 1:
        raise RlsuiteError(f"gamma is {gamma}; it must be from 0 to 1")
    return float(gamma)


def check_outcome_count(count: int) -> None:
    if count > MAX_OUTCOMES:
        raise RlsuiteError(
            f"this world would have {count:,} outcomes, and the limit is {MAX_OUTCOMES:,}; "
            "make it smaller or less random"
        )


def check_totals(table: Any, name_of_row: Callable[[int], str]) -> Floats:
    """The sum of each row of a dense or sparse table, which must be a distribution."""
    totals = table.sum(axis=1, dtype=np.float64)
    if (wrong := ~(np.abs(totals - 1) <= SUM_TOLERANCE) | ((table < 0).sum(axis=1) > 0)).any():
        raise RlsuiteError(
            f"{name_of_row(int(wrong.argmax()))} sum to {totals[wrong][0]:g}; "
            "they must be non-negative and sum to 1"
        )
    return totals


def check_start(start: ArrayLike | None, n_states: int) -> Floats:
    if start is None:
        return np.full(n_states, 1 / n_states)
    given = np.asarray(start)
    if given.ndim == 0 and given.dtype.kind in "iu" and 0 <= given < n_states:
        return (np.arange(n_states) == given).astype(np.float64)
    if given.shape != (n_states,) or given.dtype.kind not in "biuf":
        raise RlsuiteError(
            f"start must be a state from 0 to {n_states - 1}, or {n_states} probabilities"
        )
    (total,) = check_totals(given[None], lambda _: "the start probabilities")
    return given.astype(np.float64) / (total if abs(total - 1) > ROUNDING else 1)


def check_metrics(given: Mapping[str, ArrayLike], legal: Bools) -> dict[str, Floats]:
    """Each as (S, A), with 0 for an illegal action."""
    if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        raise RlsuiteError("metrics must be a dict from names to arrays")
    found = {}
    for name, amounts in given.items():
        table = np.asarray(amounts)
        if table.shape in (legal.shape, legal.shape[:1]) and table.dtype.kind in "biuf":
            found[name] = np.where(legal, table.reshape(len(legal), -1), np.float64(0))
        if not np.isfinite(found.get(name, np.nan)).all():
            shapes = f"{legal.shape[:1]} or {legal.shape}"
            raise RlsuiteError(f"the metric {name!r} must be finite numbers of shape {shapes}")
    return found


def check_outcomes(
    n_states: int, n_actions: int, states: Names, actions: Names, *given: ArrayLike
) -> dict[str, Any]:
    """`MDP`'s per-outcome fields, from the columns that `MDP.from_outcomes` takes."""
    if n_states < 1 or n_actions < 1:
        raise RlsuiteError("a model needs at least one state and one action")
    check_table_size(n_states, n_actions)
    for kind, names, size in ("state", states, n_states), ("action", actions, n_actions):
        if names is not None and len(names) != size:
            raise RlsuiteError(f"{len(names)} {kind} names are given for {size} {kind}s")
    try:
        columns = [np.atleast_1d(column) for column in given]
        shape = np.broadcast_shapes(*(column.shape for column in columns))
        state, action, next_state, probability, reward, terminated, std = columns
        probability, reward, std = (np.asarray(x, np.float64) for x in (probability, reward, std))
    except (TypeError, ValueError):
        raise RlsuiteError("the outcome columns must be numbers, all of one length") from None
    if terminated.dtype.kind in "SU":  # any text would count as true
        raise RlsuiteError("terminated holds text; give True or False for each outcome")
    _check_indices("state", state, n_states)
    _check_indices("action", action, n_actions)
    _check_indices("next state", next_state, n_states)

    # Columns are checked as given and only then spread out, which saves a large grid's memory.
    def spread(column: np.ndarray, dtype: type) -> np.ndarray:
        return np.broadcast_to(column, shape).astype(dtype, order="C", copy=False).ravel()

    row = spread(state.astype(np.int32) * n_actions + action.astype(np.int32), np.int32)

    def pair(i: int) -> str:
        s, a = divmod(int(row[i]), n_actions)
        named = s if states is None else repr(states[s]), a if actions is None else repr(actions[a])
        return f"state {named[0]}, action {named[1]}"

    def require(good: Bools, values: Floats, what: str, rule: str) -> None:
        if row.size and not good.all():
            i = int(spread(good, np.bool_).argmin())
            value = spread(values, np.float64)[i]
            raise OutcomeError(f"{pair(i)} has a {what} of {value:g}; {rule}", i)

    require(probability >= 0, probability, "probability", "it must be from 0 to 1")
    require(np.isfinite(reward), reward, "reward", "rewards must be finite numbers")
    require(np.isfinite(std) & (std >= 0), std, "reward_std", "it must be finite and at least 0")

    table = {
        "row": row,
        "next_state": spread(next_state, np.int32),
        "probability": _normalised(row, spread(probability, np.float64), pair),
        "reward": spread(reward, np.float64),
        "terminated": spread(terminated, np.bool_),
    } | ({"reward_std": spread(std, np.float64)} if std.any() else {})
    _close_terminal_states(table, n_states, n_actions)
    _select(table, table["probability"] > 0)  # copies too, so the caller's arrays stay theirs
    if (table["row"][1:] < table["row"][:-1]).any():
        # A stable sort keeps each action's outcomes in their given order, which sampling follows.
        _select(table, np.argsort(table["row"], kind="stable"))
    rows = np.arange(n_states * n_actions + 1, dtype=np.int32)
    return {"offsets": table.pop("row").searchsorted(rows).astype(np.int32)} | table


def _select(table: dict[str, np.ndarray], which: np.ndarray) -> None:
    for name in table:
        table[name] = table[name][which]


def _check_indices(kind: str, values: np.ndarray, size: int) -> None:
    if values.size and values.dtype.kind not in "iu":
        raise RlsuiteError(f"each {kind} must be a whole number from 0 to {size - 1}")
    if (outside := (values < 0) | (values >= size)).any():
        raise RlsuiteError(f"{kind} {values[outside][0]} is outside the range 0 to {size - 1}")


def _normalised(row: np.ndarray, probability: Floats, pair: Callable[[int], str]) -> Floats:
    totals = np.bincount(row, probability)
    excess = np.abs(totals - 1)
    if not (excess > ROUNDING).any():  # which spares a large grid two passes over its outcomes
        return probability
    if (wrong := (excess > SUM_TOLERANCE)[row]).any():
        i = int(wrong.argmax())
        fault = f"the probabilities of {pair(i)} sum to {totals[row[i]]:g}"
        raise OutcomeError(f"{fault}; they must sum to 1", i)
    if (rough := (excess > ROUNDING)[row]).any():
        return np.where(rough, probability / totals[row], probability)
    return probability


def _close_terminal_states(table: dict[str, np.ndarray], n_states: int, n_actions: int) -> None:
    """End the episode on entering a state with no actions, and at no reward from within it."""
    terminal = np.ones(n_states, np.bool_)
    terminal[table["row"] // n_actions] = False
    if not terminal.any():
        return
    table["terminated"] = table["terminated"] | terminal[table["next_state"]]
    rows = np.flatnonzero(np.repeat(terminal, n_actions))
    loops = {"row": rows, "next_state": rows // n_actions, "probability": 1, "terminated": True}
    for name, column in table.items():
        extra = np.full(len(rows), loops.get(name, 0), column.dtype)
        table[name] = np.concatenate([column, extra])


def as_probabilities(policy: ArrayLike, n_states: int, n_actions: int) -> Floats:
    """π(a|s) as (S, A), from that or from one action a state."""
    shapes = f"({n_states},) of actions or ({n_states}, {n_actions}) of probabilities"
    try:
        table = np.array(policy, np.float64)
    except (TypeError, ValueError):
        raise RlsuiteError(f"a policy must be an array: {shapes}") from None
    if table.shape == (n_states,):
        one_hot = table[:, None] == np.arange(n_actions)
        if (bad := ~one_hot.any(axis=1)).any():
            raise RlsuiteError(
                f"the policy takes action {table[bad][0]:g} in state {bad.argmax()}; "
                f"actions are whole numbers from 0 to {n_actions - 1}"
            )
        return one_hot.astype(np.float64)
    if table.shape != (n_states, n_actions):
        raise RlsuiteError(f"the policy has shape {table.shape}; this world needs {shapes}")
    totals = check_totals(table, lambda s: f"the policy's probabilities in state {s}")
    return table / totals[:, None]
