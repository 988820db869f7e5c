"""Sorts an experiment's results into lines, for plotting them against one setting."""

import json
import re
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

from rlsuite.experiments.results import Series, Standings
from rlsuite.experiments.task import Part

Point = tuple[Any, Series, Standings]  # the setting's value, or None where it was not given


class Panel(NamedTuple):
    title: str
    lines: dict[str, list[Point]]  # by label


def panels(key: str, standings: list[Standings]) -> list[Panel]:
    """Environments that differ only in `key` share a panel, and agents that do share a line."""
    agents = {series.index: series.agent for each in standings for series in each.series}
    line_of = _group_labels(key, [agents[index] for index in sorted(agents)])
    panel_of = _group_labels(key, [each.env for each in standings])
    found = {
        title: Panel(title, {label: [] for label in line_of.values()})
        for title in panel_of.values()
    }
    for each in standings:
        for series in each.series:
            value = series.agent.settings.get(key, each.env.settings.get(key))
            line = found[panel_of[each.env.label]].lines[line_of[series.agent.label]]
            line.append((value, series, each))
    return list(found.values())


def _group_labels(key: str, parts: list[Part]) -> dict[str, str]:
    """For each part's label, that of its group."""
    groups: dict[str, list[Part]] = {}
    for part in parts:
        others = {name: value for name, value in part.settings.items() if name != key}
        kind = [part.name, key in part.settings, others]
        groups.setdefault(json.dumps(kind, sort_keys=True, default=str), []).append(part)
    labels: dict[str, str] = {}
    for group in groups.values():
        short = dict.fromkeys(_without(key, part) for part in group)
        label = ", ".join(short)
        label = group[0].label if label in labels.values() else label
        labels |= {part.label: label for part in group}
    return labels


def _without(key: str, part: Part) -> str:
    told = re.escape(f"{key}={part.settings.get(key)}")
    return re.sub(rf"(?<= ){told}, |,? {told}$", "", part.label, flags=re.IGNORECASE)


def in_order(values: Iterable[Any]) -> list[Any]:
    """The distinct ones: numbers from the least, and anything else as it was given."""
    distinct = list({repr(value): value for value in values if value is not None}.values())
    return sorted(set(distinct)) if are_numbers(distinct) else distinct


def are_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
