from typing import Any

import numpy as np

from rlsuite.agents.policy_search.gradient import GradientAgent, GradientSettings
from rlsuite.agents.settings import Lambda


class ActorCritic(GradientAgent):
    """Actor-critic: every few steps, makes each action likelier by the critic's surprise.

    δₜ = r + γ V(sₜ₊₁) − V(sₜ),   Aₜ = δₜ + γ λ Aₜ₊₁
    θ ← θ + α Σₜ Aₜ ∇ ln π(aₜ|sₜ),   w ← w + α' Σₜ Aₜ ∇V(sₜ)

    Sutton & Barto §13.5; Schulman et al. 2016.
    """

    class Settings(GradientSettings):
        lam: Lambda = 0.9

    def learn(self, s: int, a: Any, reward: float, s_next: int, terminated: bool) -> None:
        super().learn(s, a, reward, s_next, terminated)
        if self.reviewed + len(self.recent) >= self.settings.update_every:
            self.finish(s_next, terminated)

    def finish(self, s_last: int, terminated: bool) -> None:
        if not len(self.recent):
            return
        batch, fade = self.take_recent(), self.gamma * self.settings.lam
        futures = np.append(batch.values[1:], 0.0 if terminated else self.state_value(s_last))
        advantages = batch.rewards + self.gamma * futures - batch.values
        for t in reversed(range(len(advantages) - 1)):
            advantages[t] += fade * advantages[t + 1]
        self.uphill += self.log_policy_gradient(batch, self.standardised(advantages))
        self.critic_uphill += self.value_gradient(batch, advantages)
        if self.reviewed >= self.settings.update_every:
            self.adam.ascend(self.policy.weights, self.uphill, self.rate_now(self.alpha))
            self.critic_adam.ascend(self.critic.weights, self.critic_uphill, self.critic_alpha)
            self.clear_gradients()

    def value(self, obs: object) -> float:
        """The critic's estimate."""
        return self.state_value(self._look_up(obs))
