"""A log's observations, actions and rewards as numbers, with the names that they stand for."""

import re

import numpy as np

from rlsuite.arrays import Bools, Floats
from rlsuite.io import names
from rlsuite.io.numbers import decimal_mark
from rlsuite.io.sheet import Sheet
from rlsuite.offline.datasets import cells
from rlsuite.offline.datasets.discrete import name_ids
from rlsuite.offline.datasets.episodes import Parts
from rlsuite.offline.datasets.log import Log
from rlsuite.offline.datasets.roles import flag, question
from rlsuite.spaces.terms import Naming, Terms

_NUMBERS = ("obs", "next_obs", "action", "reward", "cost", "propensity")
_STRUCT = re.compile(r"(?i)^(?:s|states?|obs|observations?)/(?=\D)")  # a field keeps its own name
_MOST_NAMES = 10**7
_LARGEST = 1e30  # a return must fit a network's single precision
_TOO_LARGE = f"that is over {_LARGEST:g} in size, too large to learn from; use a larger unit"


def read_values(log: Log) -> tuple[Parts, Terms]:
    sheet, roles = log.sheet, log.roles
    places = [p for role in _NUMBERS for p in roles[role] if cells.is_text(sheet, p)]
    point = decimal_mark({text for p in places for text in sheet.columns[p]}, sheet.separator)
    has_next = _fill_final_observations(log)
    seen, observation = _elements(log, ["obs", "next_obs"], point)
    taken, action = _elements(log, ["action"], point)
    parts = seen | taken | _figures(log, point) | {"has_next": has_next}
    if "nextmask" in roles:
        parts["nextmask"] = np.hstack([cells.flags(sheet, place) for place in roles["nextmask"]])
    return parts, Terms(observation, action)


def _fill_final_observations(log: Log) -> Bools:
    """Whether each row shows where it led. An episode's last may leave that empty."""
    if "next_obs" not in log.roles:
        return np.zeros(len(log), np.bool_)
    pairs = list(zip(log.roles["obs"], log.roles["next_obs"], strict=True))
    empty = [cells.gaps(log.sheet, after, before) for before, after in pairs]
    is_unknown = np.all(empty, axis=0)
    if "terminated" in log.roles:
        is_unknown &= log.lasts
    elif "terminated" not in log.roles.stated:
        log.terminated = is_unknown & ~log.truncated
    for (before, after), is_empty in zip(pairs, empty, strict=True):
        rows = np.flatnonzero(is_empty & (log.terminated | is_unknown))
        cells.fill(log.sheet, after, rows, before, rows)
    return ~is_unknown


def _elements(log: Log, roles: list[str], point: str) -> tuple[Parts, Naming]:
    """The observations before and after, or the actions."""
    sheet, labels = log.sheet, log.roles.labels
    roles = [role for role in roles if role in log.roles]
    naming, pieces, origins = Naming([], []), [], []
    for places in zip(*(log.roles[role] for role in roles), strict=True):
        values, known = cells.numbers_or_names(sheet, list(places), point)
        heading, width = sheet.headings[places[0]], values[0].shape[1]
        if not known and width == 1 and all(place in labels for place in places):
            known = _labels(sheet, [labels[place] for place in places], values)
        heading = _STRUCT.sub("", names.as_read(heading))
        naming.headings.extend(Naming.plain(heading, width).headings)
        naming.names.extend([known] * width)
        pieces.append(np.concatenate(values))
        origins += [places] * width
    table = np.hstack(pieces)
    if "format" not in log.roles:
        name_ids(table, naming, lambda i: cells.exact(sheet, origins[i]), roles == ["action"])
    for i in np.flatnonzero(abs(table).max(axis=0) > _LARGEST):
        for place, column in zip(origins[i], np.split(table[:, [i]], len(roles)), strict=True):
            cells.refuse_any(sheet, place, abs(column) > _LARGEST, _TOO_LARGE)
    return dict(zip(roles, np.split(table, len(roles)), strict=True)), naming


def _labels(sheet: Sheet, places: list[int], values: list[Floats]) -> list[str]:
    name_of: dict[int, str] = {}
    for place, column in zip(places, values, strict=True):
        is_odd = (column < 0) | (column > _MOST_NAMES) | (column % 1 != 0)
        cells.refuse_any(sheet, place, is_odd, "the number beside it must be whole, from 0 up")
        for number, row in zip(*np.unique(column, return_index=True), strict=True):
            name_of.setdefault(int(number), names.as_read(cells.text_of(sheet.columns[place][row])))
    return [name_of.get(number, "") for number in range(max(name_of) + 1)]


def _figures(log: Log, point: str) -> Parts:
    sheet, roles = log.sheet, log.roles
    stated = {"reward", "cost"} & roles.stated
    if "reward" in roles and "cost" in roles and not stated:
        reward, cost = (flag(sheet, role, roles[role]) for role in ("reward", "cost"))
        fix = f"add {reward} to read only the reward, and {cost} as well to subtract the cost"
        raise question(sheet, "there are both a reward and a cost", fix)
    found = {"reward": np.zeros((len(log), 1))}
    for role, sign in ("reward", 1), ("cost", -1):
        for place in roles[role] * (role in stated or not any(roles[each] for each in stated)):
            values = cells.numbers(sheet, place, point, 1)
            cells.refuse_any(sheet, place, abs(values) > _LARGEST, _TOO_LARGE)
            found["reward"] += sign * values
    if "reward" not in roles:
        log.assumed.append(f"The reward is minus the column {sheet.headings[roles['cost'][0]]!r}.")
    for place in roles["propensity"]:
        values = found["propensity"] = cells.numbers(sheet, place, point, 1)
        fix = "write the probability of the action taken, above 0 and at most 1"
        cells.refuse_any(sheet, place, (values <= 0) | (values > 1 + 1e-6), fix)
    return found
