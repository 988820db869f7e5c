"""Reads a .csv, .tsv or .xlsx file: an MDP with one outcome a row."""

import difflib
import functools
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.files import blaming, table_slips
from rlsuite.envs.files.table_metrics import OtherColumns
from rlsuite.envs.world import TableWorld, world_of
from rlsuite.errors import RlsuiteError, unknown
from rlsuite.io import names
from rlsuite.io.headings import COLUMN_OF, COLUMNS, columns_among, plain_name
from rlsuite.io.numbers import decimal_mark, is_truth, parse_number, parse_truth
from rlsuite.io.sheet import Sheet, find_sheet
from rlsuite.io.sheet_settings import SheetSettings
from rlsuite.io.source import Source
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import SUM_TOLERANCE, OutcomeError, check_gamma, check_start

REQUIRED = ("state", "action", "next_state", "probability", "reward")


def read(source: Source) -> type[TableWorld]:
    sheet = find_sheet(source, _missing, ",".join(REQUIRED))
    place_of = _load(sheet)
    notes = SheetSettings(sheet)
    mdp, pairs, probability = _model(sheet, place_of, notes)
    others = OtherColumns(sheet, place_of, pairs, probability)
    stated: list[int] = notes.get("metrics", lambda texts: others.places(texts, _items), [])

    class Table(world_of(mdp, notes.get("max_episode_steps", _limit, None))):  # type: ignore[misc]
        metrics: list[str] | str | None = None
        """the headings of other columns to count, as in lost,downtime"""

        def model(self) -> MDP:
            asked = [self.metrics] if isinstance(self.metrics, str) else self.metrics
            with blaming(source):
                places = stated if asked is None else others.places(asked, _items)
            return mdp.with_metrics(others.means(places, mdp.legal.shape))

    return Table


def _missing(headings: list[str]) -> int:
    return len(set(REQUIRED).difference(columns_among([*map(plain_name, headings[:100])]).values()))


def _load(sheet: Sheet) -> dict[str, int]:
    """Read the rows, and give each column's place."""
    place_of = _places(sheet)
    sheet.load("outcome")
    flag = place_of.get("terminated")
    # A heading as vague as "finished" may stand over dates.
    vague = flag is not None and plain_name(sheet.headings[flag]) not in COLUMN_OF
    if vague and not all(map(is_truth, set(sheet.columns[place_of["terminated"]]))):
        del place_of["terminated"]
    return place_of


def _places(sheet: Sheet) -> dict[str, int]:
    source, headings, line = sheet.source, sheet.headings, sheet.header_line
    column_of = columns_among([*map(plain_name, headings)])
    place_of: dict[str, int] = {}
    for place, heading in enumerate(headings):
        if column := column_of.get(plain_name(heading)):
            if column in place_of:
                both = f"{headings[place_of[column]]!r} and {heading!r}"
                raise source.error(f"{both} both head the {column} column; rename one", line)
            place_of[column] = place
    others = {plain_name(h): h for h in headings if plain_name(h) not in column_of}
    for column in COLUMNS:
        if column in place_of:
            continue
        if near := difflib.get_close_matches(plain_name(column), others, n=1, cutoff=0.8):
            cause = f"unknown heading {others[near[0]]!r}; did you mean {column!r}?"
            raise source.error(cause, line)
        if column in REQUIRED:
            cause = f"there is no {column} column; the header needs {', '.join(REQUIRED)}"
            raise source.error(cause, line)
    return place_of


def _model(
    sheet: Sheet, place_of: dict[str, int], notes: SheetSettings
) -> tuple[MDP, Ints, list[float]]:
    """Also each row's pair of a state and an action, and its probability."""
    numeric = [place_of[c] for c in ("probability", "reward", "reward_std") if c in place_of]
    point = decimal_mark({text for p in numeric for text in sheet.columns[p]}, sheet.separator)
    number = functools.partial(parse_number, point=point)
    parsers: dict[str, Callable[[str], Any]] = {
        **dict.fromkeys(("state", "action", "next_state"), names.parse),
        "probability": number,
        "reward": number,
        "terminated": parse_truth,
        "reward_std": lambda text: number(text.strip() or "0"),
    }
    rows = {c: sheet.parse(place_of[c], parsers[c], c) for c in parsers if c in place_of}
    _unify(rows, point)
    states = names.numbered([*rows["state"], *rows["next_state"]])
    actions = _actions(sheet, notes, rows["action"])
    table_slips.check_names(sheet, rows, sheet.columns[place_of["next_state"]])
    start = _start(notes, states, rows["state"][0], number)
    gamma = notes.get("gamma", lambda texts: check_gamma(number(_only(texts))), 0.99)
    try:
        mdp = model_of_names(rows, states, actions, start, gamma)
    except RlsuiteError as error:
        line = sheet.lines[error.index] if isinstance(error, OutcomeError) else None
        raise sheet.source.error(error, line) from None
    table_slips.check_ends(sheet, rows, mdp, states)
    pairs = [
        states[s] * len(actions) + actions[a]
        for s, a in zip(rows["state"], rows["action"], strict=True)
    ]
    return mdp, np.array(pairs), rows["probability"]


def model_of_names(
    rows: dict[str, Any],
    states: dict[str, int],
    actions: dict[str, int],
    start: Floats | int,
    gamma: float = 0.99,
) -> MDP:
    """From columns that name the `states` and `actions`."""
    numbering = {"state": states, "action": actions, "next_state": states}
    rows = rows | {c: [index[name] for name in rows[c]] for c, index in numbering.items()}
    return MDP.from_outcomes(
        len(states),
        len(actions),
        **rows,
        start=start,
        gamma=gamma,
        state_names=names.unless_numbers(states),
        action_names=names.unless_numbers(actions),
    )


def _unify(rows: dict[str, list], point: str) -> None:
    """Give 1 and 1.0 one name, unless each has a whole distribution of its own."""
    for columns in ("state", "next_state"), ("action",):
        if not (name_of := names.unified([rows[column] for column in columns], point)):
            continue
        merged = rows | {c: [name_of.get(name, name) for name in rows[c]] for c in columns}
        totals: Counter[tuple[str, str]] = Counter()
        for row, probability in enumerate(rows["probability"]):
            totals[merged["state"][row], merged["action"][row]] += probability
        if max(totals.values()) <= 1 + SUM_TOLERANCE:
            rows |= merged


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
    """The names in a setting, spelt as the rows spell them."""
    spelt = dict.fromkeys(known)
    listed = [*map(names.parse, texts)]
    if not all(name in spelt for name in listed):
        by_value = {names.value_of(name): name for name in spelt}
        # An unquoted (0,1) is split in two, and a quoted list is not split at all.
        if (whole := names.value_of(",".join(listed))) in by_value:
            return [by_value[whole]]
        listed = listed if texts[1:] else [*map(names.parse, _items(texts[0]))]
        listed = [n if n in spelt else by_value.get(names.value_of(n), n) for n in listed]
    if len(set(listed)) < len(listed):
        raise ValueError("list each once")
    return listed


def _actions(sheet: Sheet, notes: SheetSettings, used: list[str]) -> dict[str, int]:
    listed = notes.get("actions", lambda texts: _listed(texts, used), None)
    if listed is None:
        return names.numbered(used)
    actions = {name: i for i, name in enumerate(listed)}
    for name in dict.fromkeys(used):
        if name not in actions:
            cause = unknown("action", name, listed, "or add it to the '# actions =' line")
            raise sheet.source.error(cause, sheet.lines[used.index(name)])
    return actions


def _start(
    notes: SheetSettings, states: dict[str, int], first: str, number: Callable[[str], float]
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
        return check_start(spread([number(text) for text in texts]), len(states))

    def spread(probabilities: float | list[float]) -> Floats:
        start = np.zeros(len(states))
        start[starts] = probabilities
        return start

    starts = notes.get("start", indices, [states[first]])
    return notes.get("start_probability", weighted, spread(1 / len(starts)))
