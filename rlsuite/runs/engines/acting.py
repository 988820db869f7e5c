"""Parts of the compiled loop that turn an agent's choice into a world's action, as `act` would."""

from typing import Any

import numpy as np

from rlsuite.arrays import Bools, Floats
from rlsuite.jit import Struct, rule
from rlsuite.spaces.numbering import ContinuousActions, Levels


class Numbered(Struct):
    """A choice is its action. `latest` holds the last one that Python will ask about."""

    def __init__(self, actions: Any) -> None:
        self._actions, self.latest = actions, 0.0

    @rule
    def show_mask(self, agent: Any, s: int, state: Any) -> None:
        """Tell the agent which choices its state `s` now has."""

    @rule
    def allows(self, agent: Any, state: Any, choice: Any) -> bool:
        return 0 <= choice < agent.n_actions

    @rule
    def translate(self, choice: Any) -> tuple[Any, Any]:
        """The action as the world takes it, and as the agent learns from it."""
        return choice, choice

    @rule
    def remember(self, choice: Any) -> None:
        self.latest = choice

    def action(self) -> Any:
        """The latest, as the environment would be given it."""
        is_legal = 0 <= self.latest < self._actions.n
        return self._actions.element(int(self.latest)) if is_legal else int(self.latest)

    def mask(self, state: Any) -> Any:
        return None


class Masked(Numbered):
    """For a finite world, where each state has its own legal actions."""

    widest_unrolled = 8

    def __init__(self, actions: Any, legal: Bools, is_shown: bool) -> None:
        super().__init__(actions)
        # Read-only, since arrays that differ in that would each need their own compile.
        self.legal, self.forbids = np.broadcast_to(legal, legal.shape), not legal.all()
        self.is_shown = is_shown and self.forbids

    @rule
    def show_mask(self, agent: Any, s: int, state: int) -> None:
        if self.is_shown:
            for a in range(self.legal.shape[1]):
                agent.legal[s, a] = self.legal[state, a]

    @rule
    def allows(self, agent: Any, state: int, choice: Any) -> bool:
        is_action = 0 <= choice < self.legal.shape[1]
        return is_action and (not self.forbids or self.legal[state, choice])

    def mask(self, state: int) -> Any:
        return self.legal[state].astype(np.int8) if self.is_shown else None


class Levelled(Numbered):
    """For an agent that cuts a continuous action into levels."""

    def __init__(self, levels: Levels) -> None:
        super().__init__(levels)
        self.table = np.array([levels.element(a).ravel() for a in range(levels.n)], np.float64)
        # Levels that round to one action are learned from as one.
        self.twins = np.arange(levels.n)
        if len(np.unique(self.table, axis=0)) < levels.n:
            self.twins[:] = [levels.index(levels.element(a)) for a in range(levels.n)]

    @rule
    def translate(self, choice: Any) -> tuple[Any, Any]:
        return self.table[choice], self.twins[choice]


class Continuous(Numbered):
    """Clips and rounds as `ContinuousActions.element` does, and goes back as its `index` does."""

    def __init__(self, actions: ContinuousActions) -> None:
        self._box = box = actions._coordinates
        self.middle, self.half = actions.middle, actions.half
        self.low, self.high, self.is_single = box.low, box.high, box.space.dtype == np.float32
        self.taken, self.numbers = np.zeros(actions.n), np.zeros(actions.n)

    @rule
    def allows(self, agent: Any, state: Any, choice: Floats) -> bool:
        return True

    @rule
    def translate(self, choice: Floats) -> tuple[Floats, Floats]:
        for i in range(len(self.taken)):
            a = self.middle[i] + self.half[i] * choice[i]
            a = self.low[i] if a < self.low[i] else self.high[i] if a > self.high[i] else a
            self.taken[i] = np.float64(np.float32(a)) if self.is_single else a
            self.numbers[i] = (self.taken[i] - self.middle[i]) / self.half[i]
        return self.taken, self.numbers

    @rule
    def remember(self, choice: Floats) -> None:
        """It is in `taken` already."""

    def action(self) -> Any:
        return self._box.element(self.taken)


def acting(actions: Any) -> Numbered:
    """For a world with no masks."""
    if isinstance(actions, ContinuousActions):
        return Continuous(actions)
    return Levelled(actions) if isinstance(actions, Levels) else Numbered(actions)
