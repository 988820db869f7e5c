"""The metrics that a branch reports beside its outcome, and their means over all branches."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

NUMBERS = (int, float, np.integer, np.floating, np.bool_)


class Amounts(tuple):
    """Pairs of a name and a number. Unlike a dict, it can be a part of a branch's result."""

    def __repr__(self) -> str:
        return repr(dict(self))


def averaged(results: dict[Any, float]) -> tuple[dict[Any, float], dict[str, float]]:
    """The results without the `Amounts` that they may end in, and each metric's mean."""
    outcomes: dict[Any, float] = {}
    means: dict[str, float] = {}
    for result, prob in results.items():
        if type(result) is tuple and result and type(result[-1]) is Amounts:
            for name, amount in result[-1]:
                means[name] = means.get(name, 0.0) + prob * amount
            result = result[:-1]
        outcomes[result] = outcomes.get(result, 0.0) + prob
    return outcomes, means


def differing(one: Mapping[str, float], other: Mapping[str, float]) -> list[str]:
    """The metrics that differ by more than rounding. One that is left out is 0."""
    return [
        name
        for name in {**one, **other}
        if not math.isclose(one.get(name, 0.0), other.get(name, 0.0), rel_tol=1e-11, abs_tol=1e-9)
    ]
