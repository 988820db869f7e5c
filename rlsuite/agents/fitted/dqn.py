import copy
from typing import Any

import numpy as np
from pydantic import Field

from rlsuite.agents.approximate import ApproximateSettings, Hidden, Scaling, ValueAgent
from rlsuite.agents.parts.replay import ReplayBuffer, check_room
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Alpha, Epsilon, LevelCount
from rlsuite.approx.adam import Adam
from rlsuite.approx.network import Network
from rlsuite.arrays import Floats


class DQN(ValueAgent):
    """Deep Q-network: Q-learning with a network, on replayed steps, toward a frozen copy Q⁻.

    y = r₁ + γ r₂ + … + γⁿ Q⁻(sₙ, a*),   minimise ½ [y − Q(s,a)]²

    a* is the best action by Q⁻ or, with `double`, by Q. n = 1 is the original algorithm.
    Mnih et al. 2015; van Hasselt, Guez & Silver 2016; Hessel et al. 2018.
    """

    class Settings(ApproximateSettings):
        scaling: Scaling = "running"
        hidden: Hidden = [64, 64]  # noqa: RUF012
        alpha: Alpha = "0.002/(1+(t/30000)^2)"
        epsilon: Epsilon = "max(0.1,1-t/10000)"
        double: bool = True
        """choose the next action by the network, and value it by the target network"""
        n_steps: int = Field(5, ge=1, le=1000)
        """rewards n in a target; above 1, it includes some of the cost of exploring"""
        memory: int = Field(200_000, ge=1)
        """steps kept for replay"""
        batch_size: int = Field(64, ge=1, le=100_000)
        """steps replayed in each update"""
        warmup: int = Field(500, ge=0)
        """steps before the first update"""
        update_every: int = Field(4, ge=1)
        """steps between updates"""
        target_every: int = Field(200, ge=1)
        """steps between copies to the target network"""
        levels: LevelCount = 3

    def setup(self) -> None:
        super().setup()
        settings, n_features = self.settings, self.features.n
        check_room("memory", settings.memory, self._seen.size)
        check_room("batch_size", settings.batch_size, max([n_features, *settings.hidden]))
        self.alpha = schedule(settings.alpha)
        self.network = Network([n_features, *settings.hidden, self.n_actions], self.rng)
        self.target = copy.deepcopy(self.network)
        self.adam = Adam(len(self.network.weights))
        self.buffer = ReplayBuffer(self._seen.size, self.n_actions, settings.memory)

    def action_values(self, s: int) -> Floats:
        return self.network.output(self.phi(s))

    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        settings, t = self.settings, self.steps + 1
        self.buffer.add(self.step(s, a, reward, s_next, terminated))
        if self._replays_at(t):
            rows = self.rng.integers(len(self.buffer), size=settings.batch_size)
            batch, discounts = self.buffer.spans(rows, settings.n_steps, self.gamma)
            gradient = self.gradient(batch, self.targets(batch, discounts))
            self.adam.descend(self.network.weights, gradient, self.rate_now(self.alpha))
        if t % settings.target_every == 0:
            self.target.weights[:] = self.network.weights

    def finish(self, s_last: int, terminated: bool) -> None:
        self.buffer.end_episode()

    def _replays_at(self, t: int) -> bool:
        return t >= self.settings.warmup and t % self.settings.update_every == 0

    def targets(self, batch: Any, discounts: Floats) -> Floats:
        phi_next = self.features.transform(batch.x_next)
        frozen = self.target.predict(phi_next)
        judge = self.network.predict(phi_next) if self.settings.double else frozen
        best = np.where(batch.legal_next, judge, -np.inf).argmax(axis=1)
        future = frozen[np.arange(len(best)), best]
        return batch.reward + discounts * np.where(batch.terminated, 0.0, future)

    def gradient(self, batch: Any, targets: Floats) -> Floats:
        activations = self.network.forward(self.features.transform(batch.x))
        taken = np.arange(len(targets)), batch.action
        errors = activations[-1][taken] - targets
        self.check_size(np.abs(errors).max())
        slope = np.zeros(activations[-1].shape)
        slope[taken] = errors / len(targets)
        return self.network.backward(activations, slope)

    def _account(self) -> tuple[str, str]:
        if not self._replays_at(self.steps):
            return "", "The step was only stored, to be replayed later."
        batch_size = self.settings.batch_size
        return "", f"It replayed {batch_size:,} of {len(self.buffer):,} stored steps."
