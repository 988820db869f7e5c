"""The bases of policy search: a policy with weights θ, its gradient, and state values V."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rlsuite.agents.approximate import ApproximateAgent, ApproximateSettings, Hidden
from rlsuite.agents.parts.distributions import Categorical, Gaussian
from rlsuite.agents.parts.replay import Action, ContinuousReplayBuffer, ReplayBuffer
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Rate
from rlsuite.approx.features import OneHot
from rlsuite.approx.graph import Graph
from rlsuite.approx.network import Adam, Network, PlainStep
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.spaces.numbering import ActionEncoder, ContinuousActions, is_continuous

ROWS = 64  # steps that go through a network at once

PolicyAlpha = Annotated[Rate, Field(description="the policy's step size α: a number or a formula")]
CriticAlpha = Annotated[float, Field(ge=0, le=1, description="the state values' step size")]
Entropy = Annotated[
    float, Field(ge=0, le=100, description="weight of a bonus for keeping the policy undecided")
]


class PolicySettings(ApproximateSettings):
    model: Literal["auto", "tabular", "linear", "network"] = "auto"
    """the policy's form; auto is tabular on one-hot features, and otherwise a network"""
    hidden: Hidden = [32]  # noqa: RUF012
    initial_policy: list[Annotated[float, Field(gt=0)]] | None = None
    """each action's probability before any learning, such as [0.95, 0.05]; equal if unset"""


class PolicyAgent(ApproximateAgent):
    """A subclass moves `policy.weights` along `gradient`, and has the setting `alpha`."""

    _adds_noise = True  # whether a continuous action is drawn, or is the mean

    def _make_action_encoder(self) -> ActionEncoder:
        if is_continuous(self.action_space):
            return ContinuousActions(self.action_space)
        return super()._make_action_encoder()

    def setup(self) -> None:
        super().setup()
        self.distribution = self._make_distribution()
        self.policy = self.make_network(self.distribution.n_outputs)
        self.optimizer: Adam | PlainStep = Adam(len(self.policy.weights))
        self.gradient = self.policy.new_gradient()
        self.alpha = schedule(self.settings.alpha)

    def _make_distribution(self) -> Categorical | Gaussian:
        odds, actions = self.settings.initial_policy, self.action_encoder
        if odds is not None and (isinstance(actions, ContinuousActions) or len(odds) != actions.n):
            raise RlsuiteError(
                "initial_policy needs one probability for each discrete action of "
                f"{self.action_space}; it has {len(odds)}"
            )
        if isinstance(actions, ContinuousActions):
            return Gaussian(actions, self.rng, self._adds_noise)
        return Categorical(odds or [1.0] * self.n_actions, self.rng)

    def make_network(self, n_outputs: int) -> Network:
        """A table is a network with no hidden layer, on one-hot features."""
        model, is_one_hot = self.settings.model, isinstance(self.features, OneHot)
        if model == "tabular" and not is_one_hot:
            raise RlsuiteError(
                "a tabular policy needs one-hot features, and so finite observations; "
                "set model to linear or network"
            )
        is_deep = model == "network" or (model == "auto" and not is_one_hot)
        hidden = self.settings.hidden if is_deep else []
        return Network([self.features.n, *hidden, n_outputs], self.rng, tanh=True, rows=ROWS)

    @rule
    def choose(self, s: int) -> Action:
        return self.distribution.draw(self.policy.output(self.phi, s), self.legal[s])

    def _best(self, s: int, legal: Bools) -> Action:
        mode = self.distribution.mode(self.policy.output(self.phi, s), legal)
        if (support := self.log_support) and support.limits is not None:
            return np.clip(mode, *support.limits[self._cell(s, support)])
        return mode

    def _probabilities(self, s: int) -> Floats:
        return self.distribution.probabilities(self.policy.output(self.phi, s), self.legal[s])

    def export(self, g: Graph, x: str, mask: str) -> str:
        if not isinstance(self.action_encoder, ContinuousActions):
            return super().export(g, x, mask)
        outputs = self.policy.export(g, x, self.features)
        mean = g("mean", "Columns", outputs, np.arange(self.n_actions))
        support = self.log_support
        return self.action_encoder.export(g, support.export_kept(g, x, mean) if support else mean)

    def _export_outputs(self, g: Graph, x: str) -> str:
        assert isinstance(self.distribution, Categorical)
        outputs, odds = self.policy.export(g, x, self.features), self.distribution.log_odds
        return g("logits", "Add", outputs, odds) if odds.any() else outputs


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
        self.critic_optimizer: Adam | PlainStep = Adam(len(self.critic.weights))
        self.critic_gradient, self.reviewed = self.critic.new_gradient(), 0
        cls = ContinuousReplayBuffer if is_continuous(self.action_space) else ReplayBuffer
        self.recent = cls(self.encoder.coordinates.size, self.n_actions)
        self.is_plain = False  # whether values and advantages are left in the rewards' own unit
        self.scale = 1.0  # what advantages are multiplied by
        self.variance, self.reviews = 0.0, 0  # of the advantages lately
        self.scratch_phi, self.order = self.features.vectors(ROWS), np.arange(0)
        self.grow()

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
    def run(self, network: Network, steps: Ints) -> None:
        """Work out a network's outputs for up to `ROWS` of the recent steps."""
        self.features.encode_rows(self.recent.x, steps, self.scratch_phi)
        network.forward(self.scratch_phi, 0, len(steps))

    @rule
    def evaluate(self) -> Ints:
        """Fill `estimates`. Returns the recent steps' numbers, in order."""
        steps = self.order[: self.recent.size()]
        for t in range(len(steps)):
            steps[t] = t
        for first in range(0, len(steps), ROWS):
            some = steps[first : first + ROWS]
            self.run(self.critic, some)
            for k in range(len(some)):
                self.estimates[first + k] = self.unit() * float(self.critic.outputs(k)[0])
        return steps

    @rule
    def add_gradients(self, steps: Ints) -> None:
        """Add Σₜ weightₜ ∇ ln π(aₜ|sₜ) with the entropy's bonus, and Σₜ errorₜ ∇V(sₜ)."""
        policy, critic, phi = self.policy, self.critic, self.scratch_phi
        for first in range(0, len(steps), ROWS):
            some = steps[first : first + ROWS]
            self.run(policy, some)
            critic.forward(phi, 0, len(some))
            for k, t in enumerate(some):
                value = self.unit() * float(critic.outputs(k)[0])
                error = self.advantages[t] + (self.estimates[t] - value)  # Aₜ, until V moves
                self.check_size(error)
                critic.slopes(k)[0] = error / self.unit()
                weight, action = self.weight(t, error, self.log_prob(k, t)), self.recent.action[t]
                self.distribution.gradient(action, weight, self.entropy, policy.slopes(k))
            policy.backward(phi, len(some), self.gradient)
            critic.backward(phi, len(some), self.critic_gradient)

    @rule
    def weight(self, t: int, error: float, log_prob: float) -> float:
        """What ∇ ln π(aₜ|sₜ) is multiplied by."""
        return self.scale * error

    @rule
    def log_prob(self, k: int, t: int) -> float:
        """ln π(aₜ|sₜ), where step t is the k-th that the policy was last `run` on."""
        recent = self.recent
        return self.distribution.log_prob(self.policy.outputs(k), recent.action[t], recent.legal[t])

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
