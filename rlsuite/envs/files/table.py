"""Reads a .csv or .tsv file: an MDP with one outcome a row."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.envs.files import names
from rlsuite.envs.files.reach import reachable
from rlsuite.envs.files.sheet import Sheet, read_sheet
from rlsuite.envs.world import TableWorld
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.mdp.model import MDP
from rlsuite.mdp.validation import OutcomeError, check_gamma, check_start
from rlsuite.reading.numbers import parse_number, shows_decimal_mark
from rlsuite.reading.source import Source

_YES, _NO = (
    ("true", "t", "yes", "y", "1", "1.0", "1,0"),
    ("false", "f", "no", "n", "0", "0.0", "0,0"),
)


def read(source: Source) -> type[TableWorld]:
    sheet = read_sheet(source)
    mdp = _model(sheet)

    class Table(TableWorld):
        defaults: ClassVar[dict[str, Any]] = {"gamma": mdp.gamma}
        time_limit: ClassVar[int | None] = _setting(sheet, "max_episode_steps", _limit, None)

        def model(self) -> MDP:
            return mdp

    return Table


def _model(sheet: Sheet) -> MDP:
    state, action, after = (
        parse_column(sheet, c, _name) for c in ("state", "action", "next_state")
    )
    number = functools.partial(parse_number, point=_decimal_mark(sheet))
    parsers: dict[str, Callable[[str], Any]] = {
        "probability": number,
        "reward": number,
        "terminated": parse_truth,
        "reward_std": lambda text: number(text.strip() or "0"),
    }
    values: dict[str, Any] = {
        c: parse_column(sheet, c, parsers[c]) for c in parsers if c in sheet.columns
    }
    states = names.numbered([*state, *after])
    actions = _actions(sheet, action)
    _check_spelling(sheet, state, action, after)
    start = _start(sheet, states, state[0], number)
    gamma = _setting(sheet, "gamma", lambda texts: check_gamma(number(_only(texts))), 0.99)
    try:
        mdp = MDP.from_outcomes(
            len(states),
            len(actions),
            state=[states[name] for name in state],
            action=[actions[name] for name in action],
            next_state=[states[name] for name in after],
            **values,
            start=start,
            gamma=gamma,
            state_names=names.unless_numbers(states),
            action_names=names.unless_numbers(actions),
        )
    except RlsuiteError as error:
        line = sheet.lines[error.index] if isinstance(error, OutcomeError) else None
        raise sheet.source.error(error, line) from None
    _check_ends(sheet, mdp, states, state, after)
    return mdp


def parse_column(sheet: Sheet, column: str, parse: Callable[[str], Any]) -> list[Any]:
    cells, parsed = sheet.columns[column], {}
    for text in dict.fromkeys(cells):
        try:
            parsed[text] = parse(text)
        except ValueError as error:
            shown = f"{text.strip()!r:.60}" if text.strip() else "empty"
            line = sheet.lines[cells.index(text)]
            raise sheet.source.error(f"{column} is {shown}; {error}", line) from None
    return [parsed[text] for text in cells]


def _setting(sheet: Sheet, key: str, parse: Callable[[list[str]], Any], default: Any) -> Any:
    if key not in sheet.settings:
        return default
    values, line = sheet.settings[key]
    try:
        return parse(values)
    except RlsuiteError as error:
        raise sheet.source.error(error, line) from None
    except ValueError as error:
        given = sheet.separator.join(values)
        raise sheet.source.error(f"{key} is {given!r:.60}; {error}", line) from None


def _decimal_mark(sheet: Sheet) -> str:
    """The mark that the numbers show, or else the one that goes with the separator."""
    texts = {t for c in ("probability", "reward", "reward_std") for t in sheet.columns.get(c, ())}
    shown = [mark for mark in ".," if any(shows_decimal_mark(text, mark) for text in texts)]
    if len(shown) == 1:
        return shown[0]
    return "," if sheet.separator == ";" else "."


def _name(text: str) -> str:
    if not (name := names.as_read(text)):
        raise ValueError("every row needs one")
    return name


def parse_truth(text: str) -> bool:
    if (word := text.strip().lower()) and word not in _YES + _NO:
        raise ValueError("write true or false")
    return word in _YES


def _only(texts: list[str]) -> str:
    if len(texts) > 1:
        raise ValueError("give one number, with a decimal point")
    return texts[0]


def _limit(texts: list[str]) -> int:
    if not (text := _only(texts)).isdecimal() or int(text) < 1:
        raise ValueError("it must be a whole number above 0")
    return int(text)


def _items(cell: str) -> list[str]:
    """A list typed into one cell, or left behind when the table's separator was changed."""
    return cell.split(next((mark for mark in "\t;" if mark in cell), ","))


def _listed(texts: list[str], known: Iterable[str]) -> list[str]:
    if len(texts) == 1 and names.as_read(texts[0]) not in known:
        texts = _items(texts[0])
    listed = [_name(text) for text in texts]
    if len(set(listed)) < len(listed):
        raise ValueError("list each once")
    return listed


def _actions(sheet: Sheet, used: list[str]) -> dict[str, int]:
    listed = _setting(sheet, "actions", lambda texts: _listed(texts, used), None)
    if listed is None:
        return names.numbered(used)
    actions = {name: i for i, name in enumerate(listed)}
    for name in dict.fromkeys(used):
        if name not in actions:
            cause = unknown("action", name, listed, "or add it to the '# actions =' line")
            raise sheet.source.error(cause, sheet.lines[used.index(name)])
    return actions


def _start(
    sheet: Sheet, states: dict[str, int], first: str, number: Callable[[str], float]
) -> Floats:
    def indices(texts: list[str]) -> list[int]:
        listed = _listed(texts, states)
        if missing := [name for name in listed if name not in states]:
            raise unknown("start state", missing[0], states, "name a state of the table")
        return [states[name] for name in listed]

    def weighted(texts: list[str]) -> Floats:
        if len(texts) == 1 < len(starts):
            texts = _items(texts[0])
        if len(texts) != len(starts):
            raise ValueError(f"give one for each of the {len(starts)} starts, a cell each")
        start[starts] = [number(text) for text in texts]
        return check_start(start, len(states))

    starts = _setting(sheet, "start", indices, [states[first]])
    start = np.zeros(len(states))
    start[starts] = 1 / len(starts)
    return _setting(sheet, "start_probability", weighted, start)


def _check_spelling(sheet: Sheet, state: list[str], action: list[str], after: list[str]) -> None:
    """A mistyped next state has no rows, and so would quietly end the episode."""
    with_rows = dict.fromkeys(state)
    for cell in dict.fromkeys(sheet.columns["next_state"]):
        if cell.lstrip().startswith(("# ", "##")) and names.as_read(cell) not in with_rows:
            raise sheet.source.error(
                f"a row that begins with {cell.strip()!r:.40} is a comment; rename that state",
                sheet.lines[sheet.columns["next_state"].index(cell)],
            )
    pairs = names.lookalikes(with_rows | dict.fromkeys(after))
    for name, other in pairs:
        if name not in with_rows and other in with_rows:
            raise sheet.source.error(
                f"next_state {name!r} has no rows, but {other!r} has; spell them alike, "
                "or give a terminal state a name of its own",
                sheet.lines[after.index(name)],
            )
    for kind, cells, found in (
        ("states", state + after, pairs),
        ("actions", action, names.lookalikes(dict.fromkeys(action))),
    ):
        for name, other in found[:1]:
            line = sheet.lines[cells.index(name) % len(state)]
            sheet.source.warn(f"{name!r} and {other!r} are read as different {kind}", line)


def _check_ends(
    sheet: Sheet, mdp: MDP, states: dict[str, int], state: list[str], after: list[str]
) -> None:
    reached, with_rows = reachable([mdp]), set(state)
    for name, s in states.items():
        if not reached[s] and name not in with_rows:
            cause = f"the terminal state {name!r} cannot be reached from a start"
            sheet.source.warn(cause, sheet.lines[after.index(name)])
            return
