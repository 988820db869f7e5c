"""Puts a log's rows into episodes, and fills in what a log may leave out about them."""

import numpy as np

from rlsuite.arrays import Bools, Ints, distinct

Parts = dict[str, np.ndarray]

_TO_SEEM_TERMINAL = 3  # arrivals in a state that is never left


def beginnings(parts: Parts) -> Bools:
    """Whether each row follows an episode's end, or starts elsewhere than the last one led."""
    jumps = (parts["next_obs"][:-1] != parts["obs"][1:]).any(axis=1)
    return np.concatenate([[True], jumps | ends(parts)[:-1]])


def ends(parts: Parts) -> Bools:
    return (parts["terminated"] | parts.get("truncated", False))[:, 0]


def taken(parts: Parts, rows: Ints | Bools) -> Parts:
    return {role: values[rows] for role, values in parts.items()}


def in_order(parts: Parts, assumed: list[str]) -> Parts:
    """Rows of several episodes may lie among one another, as when a log is sorted by time."""
    keys = [parts.pop(role)[:, 0] for role in ("step", "episode") if role in parts]
    order = np.lexsort(keys)
    # Logs that were joined end to end use their numbers again, and are in order as they are.
    is_unique = len(keys) == 1 or len(distinct(np.column_stack(keys))[0]) == len(order)
    episode = keys[-1]
    if is_unique and (np.diff(order) != 1).any():
        moved = taken(parts, order)
        if "next_obs" not in parts or beginnings(moved).sum() < beginnings(parts).sum():
            parts, episode = moved, episode[order]
            assumed.append("Each episode's rows were put together and in order.")
    is_last = np.append(np.diff(episode) != 0, True)[:, None]
    return parts | {"truncated": parts.get("truncated", False) | (is_last & ~parts["terminated"])}


def with_next_observations(parts: Parts, assumed: list[str]) -> Parts:
    """Each is that of the following row. An episode that was cut short loses its last row."""
    is_last = np.append(ends(parts)[:-1], True)
    is_lost = is_last & ~parts["terminated"][:, 0]
    after = np.where(is_last[:, None], parts["obs"], np.roll(parts["obs"], -1, axis=0))
    truncated = np.append(is_lost[1:], False) & ~is_last
    lost = f"; {is_lost.sum():,} with none after it could not be used" * int(is_lost.any())
    assumed.append(f"There are no next observations, so each is that of the following row{lost}.")
    return taken(parts | {"next_obs": after, "truncated": truncated[:, None]}, ~is_lost)


def never_left(parts: Parts) -> Bools:
    """Whether each row leads to a state that is often entered, and never acted in."""
    before, after = np.split(distinct(np.concatenate([parts["obs"], parts["next_obs"]]))[1], 2)
    return ~np.isin(after, before) & (np.bincount(after)[after] >= _TO_SEEM_TERMINAL)
