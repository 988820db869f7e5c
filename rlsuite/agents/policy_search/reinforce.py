import numpy as np

from rlsuite.agents.policy_search.gradient import GradientAgent, GradientSettings


class Reinforce(GradientAgent):
    """REINFORCE: makes each action likelier by how well the rest of its episode went.

    θ ← θ + α Σₜ [Gₜ − V(sₜ)] ∇ ln π(aₜ|sₜ),   where Gₜ = rₜ + γ Gₜ₊₁

    The baseline V is fitted to G, and an episode cut short takes the rest of G from it.
    Williams 1992; Sutton & Barto §13.4.
    """

    class Settings(GradientSettings):
        baseline: bool = True
        """subtract the learned value V(s) from each return; otherwise V stays 0"""

    def setup(self) -> None:
        super().setup()
        if not self.settings.baseline:
            self.critic_alpha = 0.0

    def finish(self, s_last: int, terminated: bool) -> None:
        episode, gamma = self.take_recent(), self.gamma
        returns, g = np.empty(len(episode.rewards)), 0.0 if terminated else self.state_value(s_last)
        for t in reversed(range(len(returns))):
            g = returns[t] = episode.rewards[t] + gamma * g
        advantages = returns - episode.values
        self.uphill += self.log_policy_gradient(episode, self.standardised(advantages))
        self.critic_uphill += self.value_gradient(episode, advantages)
        if self.reviewed >= self.settings.update_every:
            self.adam.ascend(self.policy.weights, self.uphill, self.rate_now(self.alpha))
            self.critic_adam.ascend(self.critic.weights, self.critic_uphill, self.critic_alpha)
            self.clear_gradients()
