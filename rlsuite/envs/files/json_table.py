"""Reads a .json file: Gymnasium's table, in which P[state][action] lists the outcomes."""

import json
import logging
from collections import Counter
from collections.abc import Iterator

from rlsuite.envs.files.table import model_of_names
from rlsuite.envs.world import TableWorld, world_of
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.io import names
from rlsuite.io.numbers import parse_number, parse_truth
from rlsuite.io.source import Source
from rlsuite.models.mdp import MDP

_FORM = "P[state][action] must list outcomes, each [probability, next_state, reward, terminated]"
_COLUMNS = ("state", "action", "next_state", "probability", "reward", "terminated")


def read(source: Source) -> type[TableWorld]:
    text = "".join(source.stream())
    try:
        mdp = _model(json.loads(text, object_pairs_hook=_without_repeats))
    except json.JSONDecodeError as error:
        cause = (
            f"this is not JSON ({error.msg}); save the table with json.dump(env.unwrapped.P, file)"
        )
        raise source.error(cause, error.lineno) from None
    except (ValueError, RecursionError) as error:
        raise source.error(error) from None
    logging.getLogger("rlsuite").info(
        "%s holds no start, so episodes start in state %s unless you set start_in.",
        source.name,
        mdp.name_of_state(0),
    )
    return world_of(mdp)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise RlsuiteError(f"the key {key!r:.40} is given twice in one object; keep one")
    return dict(pairs)


def _model(table: object) -> MDP:
    by_state = _entries(table, "P")
    if not (rows := list(_rows(by_state))):
        raise RlsuiteError(f"it has no outcomes; {_FORM}")
    columns = dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True))
    for name, ends in zip(columns["next_state"], columns["terminated"], strict=True):
        if name not in by_state and not ends:
            raise unknown("next state", name, by_state, "add it to P, or mark it terminated")
    states = names.numbered([*by_state, *columns["next_state"]])
    return model_of_names(columns, states, names.numbered(columns["action"]), start=0)


def _rows(by_state: dict[str, object]) -> Iterator[tuple[str | float, ...]]:
    for state, by_action in by_state.items():
        for action, outcomes in _entries(by_action, f"P[{state}]").items():
            for outcome in _entries(outcomes, place := f"P[{state}][{action}]").values():
                try:
                    yield state, action, *_outcome(outcome)
                except ValueError as error:
                    raise RlsuiteError(f"{place} has {outcome!r:.60}; {error}") from None


def _outcome(outcome: object) -> tuple[str, float, float, bool]:
    """Its parts may be text, as `json.dump(..., default=str)` writes NumPy's numbers."""
    if not isinstance(outcome, list) or len(outcome) != 4:
        raise ValueError(_FORM)
    probability, next_state, reward, terminated = outcome
    numbers = parse_number(str(probability)), parse_number(str(reward))
    return _name(next_state), *numbers, parse_truth(str(terminated))


def _entries(level: object, place: str) -> dict[str, object]:
    if not isinstance(level, dict | list):
        raise RlsuiteError(f"{place} is {level!r:.40}; {_FORM}")
    pairs = level.items() if isinstance(level, dict) else enumerate(level)
    return {str(key): value for key, value in pairs}


def _name(value: object) -> str:
    """A state as it is spelt when it is a key."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(tuple(value) if isinstance(value, list) else value)
