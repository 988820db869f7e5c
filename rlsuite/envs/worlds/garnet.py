from typing import Self

import numpy as np
from pydantic import Field, model_validator

from rlsuite.arrays import Ints
from rlsuite.envs.world import Seed, TableWorld, generator
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import check_outcome_count
from rlsuite.settings import Gamma


class Garnet(TableWorld):
    """A random MDP of any size, with no end (Archibald, McKinnon & Thomas, 1995)."""

    gamma: Gamma = 0.95
    states: int = Field(20, ge=1)
    """how many states"""
    actions: int = Field(4, ge=1)
    """how many actions"""
    branching: int = Field(3, ge=1)
    """next states of each state and action"""
    reward_std: float = Field(0.0, ge=0)
    """noise on rewards, whose means are uniform from 0 to 1"""
    seed: Seed = 0

    @model_validator(mode="after")
    def _has_enough_states(self) -> Self:
        if self.branching > self.states:
            raise ValueError(
                f"branching is {self.branching}; it cannot exceed states, {self.states}"
            )
        return self

    def model(self) -> MDP:
        check_outcome_count(self.states * self.actions * self.branching)
        rng = generator(self.seed)
        pairs = self.states, self.actions
        cuts = np.sort(rng.random((*pairs, self.branching - 1)))
        return MDP.from_outcomes(
            *pairs,
            state=np.arange(self.states)[:, None, None],
            action=np.arange(self.actions)[:, None],
            next_state=self._next_states(rng).reshape(*pairs, -1),
            probability=np.diff(cuts, prepend=0, append=1),
            reward=rng.random((*pairs, 1)),
            reward_std=self.reward_std,
        )

    def _next_states(self, rng: np.random.Generator) -> Ints:
        """A row of different states for each state and action."""
        pairs = self.states * self.actions
        if 3 * self.branching > self.states:  # too crowded to redraw repeats
            return rng.random((pairs, self.states)).argsort()[:, : self.branching]
        drawn = np.sort(rng.integers(self.states, size=(pairs, self.branching)))
        while (repeats := drawn[:, 1:] == drawn[:, :-1]).any():
            drawn[:, 1:][repeats] = rng.integers(self.states, size=repeats.sum())
            drawn.sort()
        return drawn
