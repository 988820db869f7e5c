"""What policy-gradient agents share: the gradient itself, and learned state values."""

import sys
from typing import Any

import numpy as np
from pydantic import Field

from rlsuite.agents.approximate import Step
from rlsuite.agents.parts.replay import Memory
from rlsuite.agents.policy_search.base import PolicyAgent, PolicyAlpha, PolicySettings
from rlsuite.approx.adam import Adam
from rlsuite.arrays import Floats


class GradientSettings(PolicySettings):
    alpha: PolicyAlpha = "0.01/(1+t/50000)"
    critic_alpha: float = Field(0.02, ge=0, le=1)
    """Adam's step size for the state values"""
    entropy: float = Field(0.01, ge=0, le=100)
    """weight of a bonus for keeping the policy undecided"""
    update_every: int = Field(64, ge=1, le=10**6)
    """steps between updates; reinforce also waits for the episode's end"""


class GradientAgent(PolicyAgent):
    """A subclass writes `advantages`."""

    def setup(self) -> None:
        super().setup()
        self.critic = self.make_network(1)
        self.critic_alpha = self.settings.critic_alpha
        self.critic_adam = Adam(len(self.critic.weights))
        self.recent = Memory(sys.maxsize, self._seen.size, self.n_actions, self._continuous)
        self.uphill = np.zeros_like(self.policy.weights)
        self.critic_uphill, self.reviewed = np.zeros_like(self.critic.weights), 0
        self.variance, self.reviews = 0.0, 0  # of the advantages lately

    def advantages(self, rewards: Floats, values: Floats, value_after: float) -> Floats:
        """How much better than its state's value each step turned out."""
        raise NotImplementedError

    def learn(self, step: Step) -> None:
        self.recent.add(step)
        self.watch(step.x_next)

    def finish(self, x_last: Floats, terminated: bool) -> None:
        self.review(x_last, terminated)

    def review(self, x_last: Floats, terminated: bool) -> None:
        """Add the recent steps to the gradients, and once those hold enough steps, follow them."""
        if not len(self.recent):
            return
        steps = self.recent.take()
        phi = self._features.transform(steps.x)
        activations, unit = self.critic.forward(phi), self._unit()
        after = 0.0 if terminated else unit * self.critic.output(self.phi(x_last))[0]
        advantages = self.advantages(steps.reward, unit * activations[-1][:, 0], after)
        self.check_size(np.abs(advantages).max())
        self.critic_uphill += self.critic.backward(activations, advantages[:, None] / unit)
        self.uphill += self.gradient(phi, steps, self._standardised(advantages))
        self.reviewed += len(advantages)
        self.recent.clear()
        if self.reviewed >= self.settings.update_every:
            self.adam.descend(self.policy.weights, -self.uphill, self.rate(self.alpha))
            self.critic_adam.descend(self.critic.weights, -self.critic_uphill, self.critic_alpha)
            self.uphill[:], self.critic_uphill[:], self.reviewed = 0.0, 0.0, 0

    def gradient(self, phi: Floats, steps: Any, advantages: Floats) -> Floats:
        """∇ Σ [A ln π(a|s) + entropy · H(π(·|s))]"""
        activations = self.policy.forward(phi)
        of_log, of_entropy = self._distribution.slopes(activations[-1], steps.action, steps.legal)
        slope = advantages[:, None] * of_log + self.settings.entropy * of_entropy
        return self.policy.backward(activations, slope)

    def _unit(self) -> float:
        """The critic counts in these, so that one step size suits rewards of any size."""
        return (self.largest_reward or 1.0) * (10 if self.critic.biased else 1)

    def _standardised(self, advantages: Floats) -> Floats:
        self.reviews += 1
        self.variance += (np.mean(advantages**2) - self.variance) / min(self.reviews, 1000)
        return advantages / np.sqrt(self.variance or 1.0)

    def _account(self) -> tuple[str, str]:
        if waiting := self.reviewed + len(self.recent):
            return "", f"Steps gathered for the next update: {waiting:,}."
        return "", f"Update {self.adam.updates:,} moved the policy, by the steps since the last."
