import numpy as np

from rlsuite.agents.approximate import Lambda, Step
from rlsuite.agents.policy_search.gradient import GradientAgent, GradientSettings
from rlsuite.approx.kernels import discounted_sums
from rlsuite.arrays import Floats


class ActorCritic(GradientAgent):
    """Actor-critic: every few steps, makes each action likelier by the critic's surprise.

    δₜ = r + γ V(sₜ₊₁) − V(sₜ),   Aₜ = Σₖ (γλ)ᵏ δₜ₊ₖ
    θ ← θ + α Σₜ Aₜ ∇ ln π(aₜ|sₜ),   w ← w + α' Σₜ Aₜ ∇V(sₜ)

    Sutton & Barto §13.5; Schulman et al. 2016.
    """

    class Settings(GradientSettings):
        lam: Lambda = 0.9

    def learn(self, step: Step) -> None:
        super().learn(step)
        if self.reviewed + len(self.recent) >= self.settings.update_every:
            self.review(step.x_next, step.terminated)

    def advantages(self, rewards: Floats, values: Floats, value_after: float) -> Floats:
        deltas = rewards + self.gamma * np.append(values[1:], value_after) - values
        return discounted_sums(deltas, self.gamma * self.settings.lam)

    def value(self, obs: object) -> float:
        """The critic's estimate."""
        return self._unit() * float(self.critic.output(self.phi(self._seen.of(obs)))[0])
