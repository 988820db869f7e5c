"""A space of whole numbers that are too far apart for `Discrete`, such as a log's product codes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces


class Ids(spaces.Space[int]):
    """Its elements are the ids themselves, and an id's coordinate is its place in `values`."""

    def __init__(self, values: Iterable[int], dtype: Any = np.int64) -> None:
        super().__init__((), dtype)
        self.values = list(values)
        self.n, self.place_of = len(self.values), {x: i for i, x in enumerate(self.values)}

    def sample(self, mask: Any = None, probability: Any = None) -> int:
        return self.values[self.np_random.choice(self.n if mask is None else np.flatnonzero(mask))]

    def contains(self, x: Any) -> bool:
        return np.isscalar(x) and x in self.place_of

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ids) and self.values == other.values

    def __repr__(self) -> str:
        return f"Ids({', '.join(map(str, self.values[:3]))}{', …' * (self.n > 3)})"
