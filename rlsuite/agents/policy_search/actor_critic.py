from rlsuite.agents.parts.replay import NO_STEP, Action
from rlsuite.agents.policy_search.policy_agent import GradientAgent, GradientSettings
from rlsuite.agents.settings import Lambda
from rlsuite.arrays import Ints
from rlsuite.jit import rule
from rlsuite.spaces.features import SPARE


class CriticAgent(GradientAgent):
    """One whose advantages are the critic's surprises, which fade by λ."""

    _unsaved = (*GradientAgent._unsaved, "lam")

    def setup(self) -> None:
        super().setup()
        self.lam = self.settings.lam

    @rule
    def estimate_advantages(self) -> Ints:
        recent, values, advantages = self.recent, self.estimates, self.advantages
        steps = self.evaluate()
        for t in range(len(steps) - 1, -1, -1):
            later = recent.following[t]
            if later != NO_STEP:
                future, rest = values[later], advantages[later]
            elif recent.terminated[t]:
                future, rest = 0.0, 0.0
            else:
                self.features.encode(recent.x_next[t], self.phi, SPARE)
                future, rest = self.state_value(SPARE), 0.0
            delta = recent.reward[t] + self.gamma * future - values[t]
            advantages[t] = delta + self.gamma * self.lam * rest
        return steps

    def value(self, obs: object) -> float:
        """The critic's estimate."""
        return self.state_value(self._look_up(obs))


class ActorCritic(CriticAgent):
    """Actor-critic: every few steps, makes each action likelier by the critic's surprise.

    δₜ = r + γ V(sₜ₊₁) − V(sₜ),   Aₜ = δₜ + γ λ Aₜ₊₁
    θ ← θ + α Σₜ Aₜ ∇ ln π(aₜ|sₜ),   w ← w + α' Σₜ Aₜ ∇V(sₜ)

    Sutton & Barto §13.5; Schulman et al. 2016.
    """

    class Settings(GradientSettings):
        lam: Lambda = 0.9

    per_stream = ("recent",)

    @rule
    def learn(self, s: int, a: Action, reward: float, s_next: int, terminated: bool) -> None:
        self.store(self.recent, s, a, reward, s_next, terminated)
        if self.reviewed + self.recent.size() >= self.update_every:
            self.review(self.estimate_advantages())
            self.ascend()

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        if self.recent.size():
            self.review(self.estimate_advantages())
