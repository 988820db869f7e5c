"""What policy-search agents share: a tabular, linear or network policy, for any actions."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rlsuite.agents.approximate import ApproximateAgent, ApproximateSettings, Hidden
from rlsuite.agents.parts.distributions import Categorical, Gaussian
from rlsuite.agents.parts.replay import Action
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Rate
from rlsuite.approx.features import OneHot
from rlsuite.approx.graph import Graph
from rlsuite.approx.network import Adam, Network, PlainStep
from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.spaces.numbering import ActionEncoder, ContinuousActions, is_continuous

ROWS = 64  # steps that go through a network at once

PolicyAlpha = Annotated[Rate, Field(description="the policy's step size α: a number or a formula")]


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
        self.optimizer = self.make_optimizer(self.policy)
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

    def make_optimizer(self, network: Network) -> Adam | PlainStep:
        return Adam(len(network.weights))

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
