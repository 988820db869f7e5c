"""Says where the agents of an experiment differ in more than their method."""

from typing import Any

from rlsuite.experiments.task import Participant

_MOST_VALUES, _MOST_NAMES = 4, 3


def differences(agents: list[Participant], settings: list[dict[str, Any]]) -> str:
    """A sentence on the settings whose values differ, unless the labels already show them."""
    holders: dict[str, dict[str, list[str]]] = {}  # by setting, and then by value
    unlabelled = set()
    for agent, used in zip(agents, settings, strict=True):
        for key, value in used.items():
            text = f"{value:.12g}" if isinstance(value, float) else " ".join(str(value).split())
            holders.setdefault(key, {}).setdefault(text, []).append(agent.label)
            if f"{key}=" not in agent.label:
                unlabelled.add(key)
    clauses = [
        f"{key} is {_listed([f'{text:.40} for {_names(of)}' for text, of in values.items()])}"
        for key, values in holders.items()
        if len(values) > 1 and key in unlabelled
    ]
    return f"Settings differ, as well as methods: {'; '.join(clauses)}." if clauses else ""


def _names(labels: list[str]) -> str:
    if len(labels) > _MOST_NAMES:
        labels = [*labels[: _MOST_NAMES - 1], f"{len(labels) - _MOST_NAMES + 1} others"]
    return " and ".join(labels)


def _listed(values: list[str]) -> str:
    return ", ".join(values[:_MOST_VALUES] + ["and so on"] * (len(values) > _MOST_VALUES))
