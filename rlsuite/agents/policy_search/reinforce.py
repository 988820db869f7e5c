from typing import Literal

from pydantic import model_validator

from rlsuite.agents.policy_search.policy_agent import GradientAgent, GradientSettings
from rlsuite.approx.network import PlainStep
from rlsuite.arrays import Ints
from rlsuite.jit import rule


class Reinforce(GradientAgent):
    """REINFORCE: makes each action likelier by how well the rest of its episode went.

    θ ← θ + α Σₜ [Gₜ − V(sₜ)] ∇ ln π(aₜ|sₜ),   where Gₜ = rₜ + γ Gₜ₊₁

    The baseline V is fitted to G, and an episode cut short takes the rest of G from it.
    Williams 1992; Sutton & Barto §13.4.
    """

    class Settings(GradientSettings):
        baseline: bool = True
        """subtract the learned value V(s) from each return; otherwise V stays 0"""
        step: Literal["adam", "plain"] = "adam"
        """plain is the book's update: α γᵗ times the unscaled gradient, at each time t"""

        @model_validator(mode="before")
        @classmethod
        def _as_in_the_book(cls, given: dict[str, object]) -> dict[str, object]:
            if given.get("step") != "plain":
                return given
            if given.get("update_every", 1) != 1:
                raise ValueError(
                    "update_every has no effect with step=plain; leave one of them out"
                )
            return {"entropy": 0.0, "update_every": 1} | given

    per_stream = ("recent",)

    def setup(self) -> None:
        super().setup()
        self.is_plain = self.settings.step == "plain"
        if self.is_plain:
            self.optimizer, self.critic_optimizer = PlainStep(), PlainStep()
        if not self.settings.baseline:
            self.critic_alpha = 0.0

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        steps, g = self.evaluate(), 0.0 if terminated else self.state_value(s_last)
        for t in range(len(steps) - 1, -1, -1):
            g = self.recent.reward[t] + self.gamma * g
            self.advantages[t] = g - self.estimates[t]
        if self.is_plain:
            self.update_in_turn(steps)
        else:
            self.review(steps)
            if self.reviewed >= self.update_every:
                self.ascend()

    @rule
    def update_in_turn(self, steps: Ints) -> None:
        """δ = Gₜ − V(sₜ),   w ← w + α' δ ∇V(sₜ),   θ ← θ + α γᵗ δ ∇ ln π(aₜ|sₜ)"""
        self.scale = 1.0
        for t in range(len(steps)):
            self.add_gradients(steps[t : t + 1])
            self.ascend()
            self.scale *= self.gamma
        self.recent.clear()
