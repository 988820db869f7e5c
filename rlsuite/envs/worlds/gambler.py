from typing import Self

import numpy as np
from pydantic import Field, model_validator

from rlsuite.envs.world import ChainWorld
from rlsuite.models.mdp import MDP
from rlsuite.settings import Gamma


class Gambler(ChainWorld):
    """The gambler's problem: stake on coin flips to reach a goal (Sutton & Barto, example 4.3)."""

    parts = ("capital",)

    gamma: Gamma = 1.0
    goal: int = Field(100, ge=2, le=5000)
    """the capital that wins"""
    heads: float = Field(0.4, ge=0, le=1)
    """probability of winning a flip"""
    capital: int | None = Field(None, ge=1)
    """capital at the start; half the goal if not given"""

    @model_validator(mode="after")
    def _starts_below_goal(self) -> Self:
        if self.capital is not None and self.capital >= self.goal:
            raise ValueError(f"capital is {self.capital}; it must be below the goal, {self.goal}")
        return self

    def model(self) -> MDP:
        # A state is the capital and an action the stake. Staking 0 would only tie with the best.
        capitals, stakes = np.ogrid[: self.goal + 1, : self.goal // 2 + 1]
        legal = (stakes > 0) & (stakes <= np.minimum(capitals, self.goal - capitals))
        capital, stake = (index[:, None] for index in np.nonzero(legal))
        after = capital + stake * [1, -1]
        return MDP.from_outcomes(
            self.goal + 1,
            self.goal // 2 + 1,
            state=capital,
            action=stake,
            next_state=after,
            probability=[self.heads, 1 - self.heads],
            reward=after == self.goal,
            start=self.capital or self.goal // 2,
        )
