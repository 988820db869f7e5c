"""Agents that remember their steps, and now and then fit a regressor to them for each action."""

from typing import Annotated, Any

from pydantic import Field

from rlsuite.agents.approximate import ApproximateSettings, Step
from rlsuite.agents.greedy import GreedyAgent
from rlsuite.agents.parts.replay import Memory, check_room
from rlsuite.errors import RlsuiteError

Ridge = Annotated[float, Field(gt=0, description="least squares: the penalty λ on large weights")]


class BatchSettings(ApproximateSettings):
    memory: int = Field(100_000, ge=1)
    """steps kept to fit"""
    warmup: int = Field(500, ge=1)
    """steps before the first fit"""
    refit_growth: float = Field(0.25, gt=0, le=1000)
    """fit again once the steps have grown by this share"""


class BatchAgent(GreedyAgent):
    """A subclass writes `fit_to` and `action_values`."""

    adapts_features = False

    def setup(self) -> None:
        super().setup()
        check_room("memory", self.settings.memory, self._seen.size)
        self.memory = Memory(self.settings.memory, self._seen.size, self.n_actions)
        self.next_fit, self.fits = self.settings.warmup, 0

    def learn(self, step: Step) -> None:
        self.memory.add(step)
        if self.memory.added >= self.next_fit:
            self.fit()

    def fit(self) -> None:
        """Learn from all the steps remembered, now."""
        if not len(self.memory):
            raise RlsuiteError("there are no steps to fit; observe some first")
        check_room("memory", len(self.memory), self._features.n)
        self.fit_to(self.memory.take())
        self.fits += 1
        self.next_fit = self.memory.added + 1 + int(len(self.memory) * self.settings.refit_growth)
        self._remembered = (b"", self.here)

    def fit_to(self, steps: Any) -> None:
        raise NotImplementedError

    def _account(self) -> tuple[str, str]:
        waiting = self.next_fit - self.memory.added
        return "", f"Steps remembered: {len(self.memory):,}. Steps until the next fit: {waiting:,}."
