from rlsuite.agents.policy_search.gradient import GradientAgent, GradientSettings
from rlsuite.approx.kernels import discounted_sums
from rlsuite.arrays import Floats


class Reinforce(GradientAgent):
    """REINFORCE: makes each action likelier by how well the rest of its episode went.

    θ ← θ + α Σₜ [Gₜ − V(sₜ)] ∇ ln π(aₜ|sₜ),   where Gₜ is the reward to go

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

    def advantages(self, rewards: Floats, values: Floats, value_after: float) -> Floats:
        return discounted_sums(rewards, self.gamma, value_after) - values
