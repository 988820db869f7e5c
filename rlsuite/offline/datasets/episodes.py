"""Where the episodes of a dataset's parts begin and end."""

import numpy as np

from rlsuite.arrays import Bools, Ints, distinct

Parts = dict[str, np.ndarray]


def beginnings(parts: Parts) -> Bools:
    """Whether each row follows an episode's end, or starts elsewhere than the last one led."""
    jumps = (parts["next_obs"][:-1] != parts["obs"][1:]).any(axis=1)
    return np.concatenate([[True], jumps | ends(parts)[:-1]])


def ends(parts: Parts) -> Bools:
    return (parts["terminated"] | parts.get("truncated", False))[:, 0]


def taken(parts: Parts, rows: Ints | Bools) -> Parts:
    if rows.dtype == np.bool_ and rows.all():
        return dict(parts)
    return {role: values[rows] for role, values in parts.items()}


def numbered_states(parts: Parts) -> list[Ints]:
    """Which of the distinct observations each row starts at, and which it leads to."""
    return np.split(distinct(np.concatenate([parts["obs"], parts["next_obs"]]))[1], 2)
