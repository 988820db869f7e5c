"""Numbers observations as they are met, where their space is too large to list."""

import io
import itertools
from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.arrays import MAX_TABLE_ENTRIES
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct
from rlsuite.spaces.packing import Packing

MAX_OBSERVATIONS = 1_000_000
MAX_MEGABYTES = 250
_FIRST_ROWS = 64
_SPARE_ROWS = 2  # both ends of the next step may be new


class GrowingNumbering(Struct):
    """Stands in for a `Numbering`. Tables need `n` rows, of which the first `count` are taken."""

    growing = ("packed", "offsets")

    def __init__(self, space: spaces.Space, n_actions: int) -> None:
        self._packing = Packing(space)
        self._most = min(MAX_OBSERVATIONS, MAX_TABLE_ENTRIES // n_actions - _SPARE_ROWS)
        self.n, self.count = _FIRST_ROWS, 0
        # Observation i is packed[offsets[i]:offsets[i + 1]].
        self.packed, self.offsets = np.zeros(0, np.uint8), np.zeros(1, np.int64)
        self._numbers: dict[bytes, int] = {}
        self._asked = b""

    def index(self, obs: Any) -> int:
        """One that has not been met gets the first spare row, and does not keep it."""
        self._asked = self._packing.pack(obs)
        return self._numbers.get(self._asked, self.count)

    def meet(self, obs: Any) -> int:
        s = self.index(obs)
        if s == self.count:
            self._add(self._asked)
        return s

    def _add(self, key: bytes) -> None:
        start = int(self.offsets[self.count])
        end = start + len(key)
        if self.count == self._most or end > MAX_MEGABYTES * 10**6:
            size = "" if self.count == self._most else f" ({MAX_MEGABYTES} MB)"
            raise RlsuiteError(
                f"the agent has met {self.count:,} different observations{size}, the limit for "
                "its tables; show it less of each, with a wrapper, or use linear-q or dqn"
            )
        self._numbers[key] = self.count
        self.count += 1
        self.packed = _with_room(self.packed, end)
        self.offsets = _with_room(self.offsets, self.count + 1)
        self.packed[start:end], self.offsets[self.count] = np.frombuffer(key, np.uint8), end
        if self.count + _SPARE_ROWS > self.n:
            self.n = min(2 * self.n, self._most + _SPARE_ROWS)

    def element(self, index: int) -> Any:
        """The first spare row stands for the observation that was last asked about."""
        if index == self.count:
            return self._packing.unpack(io.BytesIO(self._asked))
        start, end = self.offsets[index : index + 2]
        return self._packing.unpack(io.BytesIO(self.packed[start:end].tobytes()))

    def reindex(self) -> None:
        """Call when the arrays have been restored."""
        packed, spans = self.packed.tobytes(), itertools.pairwise(self.offsets[: self.count + 1])
        self._numbers = {packed[start:end]: s for s, (start, end) in enumerate(spans)}
        if not len(self._numbers) == self.count <= self.n - _SPARE_ROWS:
            raise ValueError("its observations do not match its rows")


def _with_room(array: np.ndarray, length: int) -> np.ndarray:
    return array if length <= len(array) else np.pad(array, (0, length))
