"""Writes a dataset as a table."""

import csv
import io
from collections.abc import Iterator

import gymnasium as gym
import numpy as np

from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError
from rlsuite.io.names import tidy, written
from rlsuite.offline.datasets import FORMAT, MAX_MEGABYTES
from rlsuite.offline.datasets.episodes import Parts
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.terms import Naming, Terms, number_text

_LONGEST_NUMBER = len("-1.2345678901234567e-100,")


def check_size(env: gym.Env, steps: int) -> None:
    """Refuses, before any step is taken, what could not be written and read back."""
    seen, taken = Coordinates(env.observation_space), Coordinates(env.action_space, "action")
    terms = describe(env).names
    row = 2 * _width(seen, terms.observation) + _width(taken, terms.action) + 2 * _LONGEST_NUMBER
    most = MAX_MEGABYTES * 10**6 // (row + 2 * int(getattr(env.action_space, "n", 0)) + 8)
    if steps > most:
        raise RlsuiteError(
            f"{steps:,} steps could make a file over {MAX_MEGABYTES} MB, too large to read "
            f"back; collect at most {most:,}"
        )


def _width(kind: Coordinates, naming: Naming) -> int:
    number = len(f"{max(-kind.low.min(), kind.high.max()):.0f}") + 2
    name = max((len(name.encode()) + 4 for name in naming.names[0] or ()), default=0)
    return kind.size * (min(number, _LONGEST_NUMBER) if kind.whole else _LONGEST_NUMBER) + name


def content_of(parts: Parts, terms: Terms, is_numbered: bool, separator: str) -> bytes:
    """An environment's numbers are kept, with their names at the end of each row."""
    before = terms.observation
    after = before._replace(headings=[f"next_{heading}" for heading in before.headings])
    action = terms.action._replace(headings=Naming.plain("action", len(terms.action.names))[0])
    named = {"obs": before, "action": action, "next_obs": after}
    columns: dict[str, list[str]] = {}
    roles = [
        "obs",
        "action",
        "reward",
        "next_obs",
        "terminated",
        "truncated",
        "nextmask",
        "propensity",
    ]
    for role in (role for role in roles if role in parts):
        width = parts[role].shape[1]
        headings = [f"next_mask_{a}" for a in range(width)] if role == "nextmask" else [role]
        headings = named[role].headings if role in named else headings
        columns |= zip(headings, map(_numbers, parts[role].T), strict=True)
    if is_numbered:
        columns["format"] = [str(FORMAT)] * len(parts["reward"])
    for role, naming in named.items():
        for heading, cells in _names(parts[role], naming):
            columns[f"{heading}_name" if is_numbered else heading] = cells
    table = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n")
    table.writerow(map(written, columns))
    table.writerows(zip(*columns.values(), strict=True))
    return text.getvalue().encode()


def _numbers(column: np.ndarray) -> list[str]:
    values, which = np.unique(column, return_inverse=True)
    return np.array([*map(number_text, values)], object)[which].tolist()


def _names(values: np.ndarray, naming: Naming) -> Iterator[tuple[str, list[str]]]:
    for heading, names, column in zip(naming.headings, naming.names, values.T, strict=True):
        if names:
            cells = np.array([written(tidy(name)) for name in names], object)
            yield heading, cells[column.astype(int)].tolist()
