"""Agents that remember their steps, and now and then fit a regressor to them for each action."""

from typing import Annotated

from pydantic import Field

from rlsuite.agents.approximate import ApproximateSettings, GreedyAgent
from rlsuite.agents.parts.replay import Batch, ReplayBuffer, check_room
from rlsuite.agents.settings import LevelCount
from rlsuite.arrays import Bools
from rlsuite.errors import RlsuiteError
from rlsuite.jit import is_ours
from rlsuite.spaces.coordinates import Coordinates

Ridge = Annotated[float, Field(gt=0, description="least squares: the penalty λ on large weights")]


class BatchSettings(ApproximateSettings):
    buffer_size: int = Field(100_000, ge=1)
    """steps kept to fit"""
    warmup: int = Field(500, ge=1)
    """steps before the first fit"""
    refit_growth: float = Field(0.25, gt=0, le=1000)
    """fit again once the steps have grown by this share"""
    levels: LevelCount = 3


class BatchAgent(GreedyAgent):
    """A subclass writes `fit_to` and `action_values`."""

    adapts_features = False

    @classmethod
    def settings_for_batch(
        cls, n: int, seen: Coordinates, given: dict[str, object]
    ) -> dict[str, object]:
        """For a log of `n` steps, which is fitted once."""
        return {"buffer_size": n, "warmup": n + 1} | given

    def setup(self) -> None:
        super().setup()
        size, capacity = self.encoder.coordinates.size, self.settings.buffer_size
        check_room("buffer_size", capacity, size)
        self.buffer = ReplayBuffer(size, self.n_actions, capacity)
        self.next_fit, self.fits = self.settings.warmup, 0

    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.store(self.buffer, s, a, reward, s_next, terminated)
        if self.buffer.added >= self.next_fit:
            self.fit()
            self.features.encode(self.points.x[s_next], self.phi, s_next)

    def finish(self, s_last: int, terminated: bool) -> None:
        self.buffer.end_episode()

    def can_take(self, n: int) -> bool:
        is_new = is_ours(type(self)) and not self.steps
        return is_new and self.settings.buffer_size >= n < self.next_fit

    def take(self, steps: Batch, beginnings: Bools) -> None:
        """What observing each step in turn would do, all at once."""
        self.buffer.fill(steps, beginnings)
        self.steps, self.episodes = len(beginnings), int(beginnings.sum())
        self.largest_reward = float(abs(steps.reward).max())

    def why_not_fused(self) -> str | None:
        return f"{type(self).__name__} fits its model in Python"

    def fit(self) -> None:
        """Learn from all the steps remembered, now."""
        if not (kept := self.buffer.size()):
            raise RlsuiteError("there are no steps to fit; observe some first")
        check_room("buffer_size", kept, 1 if self._is_table() else self.features.n)
        self.fit_to(self.buffer.take())
        self.fits += 1
        self.next_fit = self.buffer.added + 1 + int(kept * self.settings.refit_growth)
        self.encoder.refresh(self.here)
        self.grow()

    def _is_table(self) -> bool:
        """Whether it fits without writing out each step's features."""
        return False

    def fit_to(self, steps: Batch) -> None:
        raise NotImplementedError

    def _account(self) -> tuple[str, str]:
        kept, waiting = self.buffer.size(), self.next_fit - self.buffer.added
        return "", f"Steps remembered: {kept:,}. Steps until the next fit: {waiting:,}."
