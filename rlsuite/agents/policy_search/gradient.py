"""What policy-gradient agents share: the gradient of ln π, and learned state values V."""

from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from rlsuite.agents.parts.replay import ReplayBuffer
from rlsuite.agents.policy_search.base import PolicyAgent, PolicyAlpha, PolicySettings
from rlsuite.approx.adam import Adam
from rlsuite.arrays import Bools, Floats


class GradientSettings(PolicySettings):
    alpha: PolicyAlpha = "0.01/(1+t/50000)"
    critic_alpha: float = Field(0.02, ge=0, le=1)
    """Adam's step size for the state values"""
    entropy: float = Field(0.01, ge=0, le=100)
    """weight of a bonus for keeping the policy undecided"""
    update_every: int = Field(64, ge=1, le=10**6)
    """steps between updates; reinforce also waits for the episode's end"""


class Batch(NamedTuple):
    """Steps that followed one another."""

    phi: Floats
    actions: Any
    legal: Bools
    rewards: Floats
    values: Floats
    activations: list[Floats]  # the critic's


class GradientAgent(PolicyAgent):
    """`uphill` and `critic_uphill` sum the gradients of the `reviewed` steps, until an update."""

    def setup(self) -> None:
        super().setup()
        self.critic = self.make_network(1)
        self.critic_alpha = self.settings.critic_alpha
        self.critic_adam = Adam(len(self.critic.weights))
        self.recent = ReplayBuffer(self._seen.size, self.n_actions, continuous=self._continuous)
        self.uphill = np.zeros_like(self.policy.weights)
        self.critic_uphill, self.reviewed = np.zeros_like(self.critic.weights), 0
        self.variance, self.reviews = 0.0, 0  # of the advantages lately

    def learn(self, s: int, a: Any, reward: float, s_next: int, terminated: bool) -> None:
        self.recent.add(self.step(s, a, reward, s_next, terminated))

    def take_recent(self) -> Batch:
        steps = self.recent.drain()
        self.reviewed += len(steps.x)
        phi = self.features.transform(steps.x)
        activations = self.critic.forward(phi)
        values = self._unit() * activations[-1][:, 0]
        return Batch(phi, steps.action, steps.legal, steps.reward, values, activations)

    def state_value(self, s: int) -> float:
        return self._unit() * float(self.critic.output(self.phi(s))[0])

    def log_policy_gradient(self, batch: Batch, weights: Floats) -> Floats:
        """∇ Σₜ [weightₜ ln π(aₜ|sₜ) + entropy · H(π(·|sₜ))]"""
        activations = self.policy.forward(batch.phi)
        of_log, of_entropy = self._distribution.slopes(activations[-1], batch.actions, batch.legal)
        slope = weights[:, None] * of_log + self.settings.entropy * of_entropy
        return self.policy.backward(activations, slope)

    def value_gradient(self, batch: Batch, weights: Floats) -> Floats:
        """∇ Σₜ weightₜ V(sₜ), in the critic's own unit."""
        return self.critic.backward(batch.activations, weights[:, None] / self._unit())

    def standardised(self, advantages: Floats) -> Floats:
        self.check_size(np.abs(advantages).max())
        self.reviews += 1
        self.variance += (np.mean(advantages**2) - self.variance) / min(self.reviews, 1000)
        return advantages / np.sqrt(self.variance or 1.0)

    def clear_gradients(self) -> None:
        self.uphill[:], self.critic_uphill[:], self.reviewed = 0.0, 0.0, 0

    def _unit(self) -> float:
        """The critic counts in these, so that one step size suits rewards of any size."""
        return (self.largest_reward or 1.0) * (10 if self.critic.biased else 1)

    def _account(self) -> tuple[str, str]:
        if waiting := self.reviewed + len(self.recent):
            return "", f"Steps gathered for the next update: {waiting:,}."
        return "", f"Update {self.adam.updates:,} moved the policy, by the steps since the last."
