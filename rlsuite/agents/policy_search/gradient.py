"""What policy-gradient agents share: the gradient of ln π, and learned state values V."""

import math
import sys
from typing import Annotated

import numpy as np
from pydantic import Field

from rlsuite.agents.parts.replay import Action, ContinuousReplayBuffer, ReplayBuffer
from rlsuite.agents.policy_search.policy_agent import ROWS, PolicyAgent, PolicyAlpha, PolicySettings
from rlsuite.arrays import Floats, Ints
from rlsuite.jit import rule
from rlsuite.spaces.features import SPARE
from rlsuite.spaces.numbering import is_continuous

CriticAlpha = Annotated[float, Field(ge=0, le=1, description="the state values' step size")]
Entropy = Annotated[
    float, Field(ge=0, le=100, description="weight of a bonus for keeping the policy undecided")
]


class GradientSettings(PolicySettings):
    alpha: PolicyAlpha = "0.01/(1+step/50000)"
    critic_alpha: CriticAlpha = 0.02
    entropy: Entropy = 0.01
    update_every: int = Field(64, ge=1, le=10**6)
    """steps between updates; reinforce also waits for the episode's end"""


class GradientAgent(PolicyAgent):
    """Each of the `recent` steps has an entry in `estimates`, its V(s), and in `advantages`.

    `gradient` and `critic_gradient` sum the gradients of the `reviewed` steps, until an update.
    """

    _unsaved = (*PolicyAgent._unsaved, "entropy", "update_every", "is_plain", "scale")
    _unsaved += ("estimates", "advantages", "order")

    def setup(self) -> None:
        super().setup()
        self.entropy, self.update_every = self.settings.entropy, self.settings.update_every
        self.critic, self.critic_alpha = self.make_network(1), self.settings.critic_alpha
        self.critic_optimizer = self.make_optimizer(self.critic)
        self.critic_gradient, self.reviewed = self.critic.new_gradient(), 0
        cls = ContinuousReplayBuffer if is_continuous(self.action_space) else ReplayBuffer
        self.recent = cls(self.encoder.coordinates.size, self.n_actions, self._most_recent())
        self.is_plain = False  # whether values and advantages are left in the rewards' own unit
        self.scale = 1.0  # what advantages are multiplied by
        self.variance, self.reviews = 0.0, 0  # of the advantages lately
        self.scratch_phi, self.order = self.features.vectors(ROWS), np.arange(0)
        self.grow()

    def _most_recent(self) -> int:
        return sys.maxsize

    def grow(self) -> None:
        super().grow()
        if len(self.order) < (n := len(self.recent.reward)):
            self.estimates, self.advantages = np.zeros((2, n))
            self.order = np.arange(n)

    @rule
    def learn(self, s: int, a: Action, reward: float, s_next: int, terminated: bool) -> None:
        self.store(self.recent, s, a, reward, s_next, terminated)

    @rule
    def unit(self) -> float:
        """The critic counts in these, so that one step size suits rewards of any size."""
        if self.is_plain:
            return 1.0
        return (self.largest_reward or 1.0) * (10.0 if self.critic.biased else 1.0)

    @rule
    def state_value(self, s: int) -> float:
        return self.unit() * float(self.critic.output(self.phi, s)[0])

    @rule
    def value_at(self, x: Floats) -> float:
        self.features.encode(x, self.phi, SPARE)
        return self.state_value(SPARE)

    @rule
    def encode(self, steps: Ints) -> None:
        self.features.encode_rows(self.recent.x, steps, self.scratch_phi)

    @rule
    def evaluate(self) -> Ints:
        """Fill `estimates`. Returns the recent steps' numbers, in order."""
        steps = self.order[: self.recent.size()]
        for t in range(len(steps)):
            steps[t] = t
        for first in range(0, len(steps), ROWS):
            some = steps[first : first + ROWS]
            self.encode(some)
            self.critic.forward(self.scratch_phi, 0, len(some))
            for k in range(len(some)):
                self.estimates[first + k] = self.unit() * float(self.critic.outputs(k)[0])
        return steps

    @rule
    def add_gradients(self, steps: Ints) -> None:
        """Add Σₜ Aₜ ∇ ln π(aₜ|sₜ), and the critic's gradient."""
        for first in range(0, len(steps), ROWS):
            some = steps[first : first + ROWS]
            self.forward(some)
            for k in range(len(some)):
                advantage = self.fit_critic(k, some[k])
                self.log_prob(k, some[k])
                self.weigh_log_prob(k, some[k], self.scale * advantage)
            self.backward(len(some))

    @rule
    def forward(self, steps: Ints) -> None:
        """Run both networks on up to `ROWS` steps. Below, step t is the k-th of these."""
        self.encode(steps)
        self.policy.forward(self.scratch_phi, 0, len(steps))
        self.critic.forward(self.scratch_phi, 0, len(steps))

    @rule
    def log_prob(self, k: int, t: int) -> float:
        """ln π(aₜ|sₜ)"""
        recent = self.recent
        return self.distribution.log_prob(self.policy.outputs(k), recent.action[t], recent.legal[t])

    @rule
    def weigh_log_prob(self, k: int, t: int, weight: float) -> None:
        """After `log_prob`: have `backward` add weight · ∇ ln π(aₜ|sₜ), and the entropy's bonus."""
        self.distribution.gradient(
            self.recent.action[t], weight, self.entropy, self.policy.slopes(k)
        )

    @rule
    def fit_critic(self, k: int, t: int) -> float:
        """Have `backward` add error · ∇V(sₜ). Returns the error, which is Aₜ until V moves."""
        value = self.unit() * float(self.critic.outputs(k)[0])
        error = self.advantages[t] + (self.estimates[t] - value)
        self.check_size(error)
        self.critic.slopes(k)[0] = error / self.unit()
        return error

    @rule
    def backward(self, count: int) -> None:
        self.policy.backward(self.scratch_phi, count, self.gradient)
        self.critic.backward(self.scratch_phi, count, self.critic_gradient)

    @rule
    def review(self, steps: Ints) -> None:
        """Add the recent steps' gradients, with advantages over their usual size, and drop them."""
        mean_square = 0.0
        for t in range(len(steps)):
            mean_square += self.advantages[t] * self.advantages[t] / len(steps)
        self.reviews += 1
        self.variance += (mean_square - self.variance) / min(self.reviews, 1000)
        self.scale = 1 / math.sqrt(self.variance or 1.0)
        self.add_gradients(steps)
        self.reviewed += len(steps)
        self.recent.clear()

    @rule
    def ascend(self) -> None:
        """θ ← θ + α gradient, and likewise for the critic."""
        self.optimizer.ascend(self.policy.weights, self.gradient, self.rate_now(self.alpha))
        self.critic_optimizer.ascend(self.critic.weights, self.critic_gradient, self.critic_alpha)
        self.reviewed = 0

    def _waiting(self) -> int:
        return self.reviewed + self.recent.size()

    def _account(self) -> tuple[str, str]:
        if waiting := self._waiting():
            return "", f"Steps gathered for the next update: {waiting:,}."
        updates = self.optimizer.updates
        return "", f"Update {updates:,} moved the policy, by the steps since the last."
