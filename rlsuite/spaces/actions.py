"""How an agent's choices stand for an environment's actions."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.approx.graph import Graph
from rlsuite.approx.scaler import bounded
from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Numbering

MAX_ACTIONS = 10_000


def is_continuous(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype.kind == "f"


def choices(agent: Any, most: float = MAX_ACTIONS) -> "Numbering | Levels":
    """An agent's actions, numbered. One with the setting `levels` cuts a `Box` into those."""
    space, owner = agent.action_space, type(agent).__name__
    if is_continuous(space):
        if not hasattr(agent.settings, "levels"):
            raise RlsuiteError(
                f"{owner} needs discrete actions, and these are continuous, {space}; use an agent "
                "that cuts them into levels, such as q or dqn, or ppo, reinforce or es"
            )
        return Levels(space, agent.settings.levels)
    numbering = Numbering(space, "action")
    if numbering.n > most:
        raise RlsuiteError(
            f"{owner} chooses among at most {most:,} discrete actions, and these are {space}; "
            "offer it fewer, with a wrapper"
        )
    return numbering


class ContinuousActions:
    """A continuous action as `n` numbers, which run from −1 to 1 where the space is bounded."""

    def __init__(self, space: spaces.Space) -> None:
        self._coordinates = box = Coordinates(space, "action")
        self.n, self.bounded = box.size, bounded(box.low, box.high)
        low, high = np.where(self.bounded, box.low, -1), np.where(self.bounded, box.high, 1)
        self.middle, self.half = (high + low) / 2, np.where(high > low, (high - low) / 2, 1)
        self.low = (box.low - self.middle) / self.half
        self.high = (box.high - self.middle) / self.half

    def index(self, action: Any) -> Floats:
        return (self._coordinates.of(action) - self.middle) / self.half

    def element(self, numbers: Floats) -> Any:
        box = self._coordinates
        return box.element(
            np.minimum(np.maximum(self.middle + self.half * numbers, box.low), box.high)
        )

    def export(self, g: Graph, numbers: str) -> str:
        """Add `element` to a graph."""
        action = g("action", "Add", g("action", "Mul", numbers, self.half), self.middle)
        return g.clip("action", action, self._coordinates.low, self._coordinates.high)


class Levels:
    """A continuous action as one of a grid of evenly spaced choices."""

    def __init__(self, space: spaces.Space, levels: int, most: int = MAX_ACTIONS) -> None:
        self._numbers = numbers = ContinuousActions(space)
        self.n, self._shape = levels**numbers.n, (levels,) * numbers.n
        if not numbers.bounded.all():
            raise RlsuiteError(
                f"the actions {space} have no bounds to set levels between; add some"
            )
        if self.n > most:
            raise RlsuiteError(
                f"{levels} levels of {numbers.n} numbers make over {most:,} actions; "
                "lower levels, or use es"
            )
        self._grid = np.array(list(np.ndindex(self._shape))) * 2 / (levels - 1) - 1

    def index(self, action: Any) -> int:
        return int(((self._grid - self._numbers.index(action)) ** 2).sum(axis=1).argmin())

    def element(self, index: int) -> Any:
        return self._numbers.element(self._grid[index])
