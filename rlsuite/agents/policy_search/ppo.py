import math

import numpy as np
from pydantic import Field

from rlsuite.agents.approximate import Hidden, Scaling
from rlsuite.agents.parts.choosing import shuffle
from rlsuite.agents.parts.replay import Action, check_room
from rlsuite.agents.policy_search.actor_critic import CriticAgent
from rlsuite.agents.policy_search.policy_agent import (
    ROWS,
    CriticAlpha,
    Entropy,
    GradientSettings,
    PolicyAlpha,
)
from rlsuite.agents.settings import Lambda
from rlsuite.arrays import Ints
from rlsuite.jit import rule

# The objective sets no bound on ρ where A < 0, and single precision needs one.
_LARGEST_LOG_RATIO = 10.0


class PPO(CriticAgent):
    """Proximal policy optimisation: goes over each rollout several times, but not too far.

    θ ← θ + α ∇ Σₜ min(ρₜ Aₜ, clip(ρₜ, 1 − ε, 1 + ε) Aₜ),   where ρₜ = π(aₜ|sₜ) / π_old(aₜ|sₜ)

    Aₜ is actor-critic's advantage, standardised over the rollout, and V is fitted as it is there.
    Schulman et al. 2017.
    """

    class Settings(GradientSettings):
        scaling: Scaling = "running"
        hidden: Hidden = [64, 64]  # noqa: RUF012
        alpha: PolicyAlpha = 0.0003
        critic_alpha: CriticAlpha = 0.001
        entropy: Entropy = 0.0
        lam: Lambda = 0.95
        clip: float = Field(0.2, gt=0, le=1000)
        """the ratio of new to old action probabilities is clipped to 1 ± this"""
        update_every: int = Field(1024, ge=1, le=10**6)
        """steps in a rollout, over all sub-environments"""
        epochs: int = Field(10, ge=1, le=1000)
        """passes over each rollout"""
        batch_size: int = Field(64, ge=1, le=10**6)
        """steps in each update"""

    _unsaved = (*CriticAgent._unsaved, "clip", "epochs", "batch_size", "centre", "old_log_probs")

    def setup(self) -> None:
        super().setup()
        self.epochs, self.batch_size = self.settings.epochs, self.settings.batch_size
        self.clip, self.centre = self.settings.clip, 0.0
        check_room("update_every", self.update_every, self.encoder.coordinates.size)
        self.recent.capacity, self.old_log_probs = self.update_every, np.zeros(self.update_every)

    @rule
    def learn(self, s: int, a: Action, reward: float, s_next: int, terminated: bool) -> None:
        self.store(self.recent, s, a, reward, s_next, terminated)
        if self.recent.added % self.update_every == 0:
            steps = self.estimate_advantages()
            self.standardise(steps)
            self.note_old_policy(steps)
            for _ in range(self.epochs):
                shuffle(steps, self.rng)
                for first in range(0, len(steps), self.batch_size):
                    self.add_gradients(steps[first : first + self.batch_size])
                    self.ascend()

    @rule
    def weight(self, t: int, error: float, log_prob: float) -> float:
        advantage = self.scale * (self.advantages[t] - self.centre)
        rho = math.exp(min(log_prob - self.old_log_probs[t], _LARGEST_LOG_RATIO))
        objective = min(rho * advantage, min(max(rho, 1 - self.clip), 1 + self.clip) * advantage)
        # ∇ρ = ρ ∇ ln π, and a clipped ρ has no gradient.
        return objective if objective == rho * advantage else 0.0

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.recent.end_episode()

    @rule
    def standardise(self, steps: Ints) -> None:
        n, self.centre, variance = len(steps), 0.0, 0.0
        for t in range(n):
            self.centre += self.advantages[t] / n
        for t in range(n):
            variance += (self.advantages[t] - self.centre) ** 2.0 / n
        self.scale = 1 / (math.sqrt(variance) + 1e-8 * self.unit())

    @rule
    def note_old_policy(self, steps: Ints) -> None:
        for first in range(0, len(steps), ROWS):
            some = steps[first : first + ROWS]
            self.run(self.policy, some)
            for k, t in enumerate(some):
                self.old_log_probs[t] = self.log_prob(k, t)

    def _waiting(self) -> int:
        return self.recent.added % self.update_every
