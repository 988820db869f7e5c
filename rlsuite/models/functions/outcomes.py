"""The outcomes that a search has found, kept once and without a Python object for any."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlsuite.arrays import Bools, Ints, row_blocks
from rlsuite.models.functions.metrics import differing

_MANY = 10_000_000  # outcomes, past which exact rewards are kept in single precision


class Outcomes:
    """In the order that they were found. `pairs` holds each pair's state, action and count."""

    def __init__(self, reward_type: str = "d") -> None:
        self.pairs, self.next_state, self.terminated = array("i"), array("i"), array("b")
        self.probability: array[Any] = array("d")
        self.reward: array[Any] = array(reward_type)
        self.metrics: dict[str, array[float]] = {}  # by pair; each ends at its last measured one

    def __len__(self) -> int:
        return len(self.reward)

    def extend(self, **columns: Any) -> None:
        if self.reward.typecode == "f" and not _is_single(columns.get("reward", 0)):
            self.reward, columns["reward"] = array("d"), np.append(self.reward, columns["reward"])
        for name, values in columns.items():
            column = vars(self)[name]
            column.frombytes(np.ascontiguousarray(values, column.typecode).view("B").ravel().data)

    def measure(self, means: Mapping[str, Any]) -> None:
        """Note each metric's mean for the latest pair, or for as many as it has numbers."""
        for name, numbers in means.items():
            column, numbers = self.metrics.setdefault(name, array("d")), np.float64(numbers)
            skipped = len(self.pairs) // 3 - numbers.size - len(column)
            column.frombytes(bytes(8 * skipped) + numbers.tobytes())

    def differing(self, pair: int, means: Mapping[str, float]) -> list[str]:
        """The metrics whose `means` are not those that were noted for this pair."""
        noted = {name: sum(column[pair : pair + 1]) for name, column in self.metrics.items()}
        return differing(noted, means)

    def spans(self) -> tuple[Ints, Ints, Ints]:
        """Each pair's state and action, and where its outcomes start, with the end of the last."""
        s, a, counts = np.array(self.pairs, np.int32).reshape(-1, 3).T
        return s, a, np.cumsum(np.r_[np.int32(0), counts], dtype=np.int32)

    def between(self, first: int, end: int) -> list[tuple[int, float, bool, float]]:
        """The next state, reward, ending and probability of each."""
        columns = self.next_state, self.reward, self.terminated, self.probability
        return [
            (s, r, bool(e), p) for s, r, e, p in zip(*(x[first:end] for x in columns), strict=True)
        ]

    def arranged(self, new_s: Ints, new_a: Ints) -> dict[str, Any]:
        """`MDP`'s arrays, given the final numbers. Each column is let go once it is copied."""
        n_states, n_actions = int(new_s.max()) + 1, len(new_a)
        is_terminal = self._close_terminal_states(new_s, n_actions)
        s, a, firsts = self.spans()
        rows, order = np.unique(new_s[s] * n_actions + new_a[a], return_index=True)
        offsets = np.zeros(n_states * n_actions + 1, np.int32)
        offsets[1:][rows] = counts = np.diff(firsts)[order]
        np.cumsum(offsets, out=offsets)
        kept = np.append(offsets[rows], offsets[-1])
        moves, blocks = firsts[order] - kept[:-1], [*row_blocks(kept)]

        def moved(name: str, dtype: type, numbers: Ints | None = None) -> np.ndarray:
            source, target = np.asarray(vars(self).pop(name)), np.empty(offsets[-1], dtype)
            for pairs, entries in blocks:
                places = np.arange(entries.start, entries.stop) + moves[pairs].repeat(counts[pairs])
                part = source.take(places)
                target[entries] = part if numbers is None else numbers.take(part)
            return target

        # Zeros that are never written take no memory.
        found: dict = {"offsets": offsets, "terminated": np.zeros(offsets[-1], np.bool_)}
        found["metrics"] = {name: np.zeros((n_states, n_actions)) for name in self.metrics}
        for name, column in self.metrics.items():
            found["metrics"][name].flat[rows] = np.pad(column, (0, len(s) - len(column)))[order]
        if np.any(self.terminated):
            found["terminated"] = moved("terminated", np.bool_)
        is_narrow = len(self) > _MANY and _is_single(self.reward)
        found["reward"] = moved("reward", np.float32 if is_narrow else np.float64)
        found["next_state"] = moved("next_state", np.int32, new_s)
        if is_terminal.any():
            found["terminated"] |= is_terminal[found["next_state"]]
        return found | {"probability": moved("probability", np.float64)}

    def _close_terminal_states(self, new_s: Ints, n_actions: int) -> Bools:
        """A state with no actions allows any, and ends at no reward. Returns which those are."""
        is_terminal = np.ones(new_s.max() + 1, np.bool_)
        is_terminal[new_s[self.pairs[::3]]] = False
        s = np.flatnonzero(is_terminal[new_s]).repeat(n_actions)
        one, a = np.ones(len(s)), np.arange(len(s)) % n_actions
        loops = {"next_state": s, "terminated": one, "probability": one, "reward": 0 * one}
        self.extend(pairs=np.c_[s, a, one], **loops)
        return is_terminal


def _is_single(numbers: Any) -> bool:
    """Whether single precision holds them exactly."""
    numbers = np.asarray(numbers)
    with np.errstate(over="ignore"):
        return numbers.dtype == np.float32 or bool((numbers.astype(np.float32) == numbers).all())
