"""Agents that rate each action, and explore ε-greedily."""

import numpy as np

from rlsuite.agents.approximate import ApproximateAgent, first_best
from rlsuite.agents.parts.chooser import Chooser
from rlsuite.agents.parts.choosing import spread_over_best
from rlsuite.agents.parts.schedules import schedule
from rlsuite.arrays import Bools, Floats


class GreedyAgent(ApproximateAgent):
    """A subclass writes `action_values` and `learn`, and has the setting `epsilon`."""

    def setup(self) -> None:
        super().setup()
        self.epsilon = schedule(self.settings.epsilon)
        self._chooser = Chooser(self.rng)

    def action_values(self, x: Floats) -> Floats:
        raise NotImplementedError

    def choose(self, x: Floats, legal: Bools) -> int:
        if self.rng.random() < self.rate(self.epsilon):
            return self._chooser.any(legal)
        return self._chooser.best(self.action_values(x), legal)

    def best(self, x: Floats, legal: Bools) -> int:
        return first_best(self.action_values(x), legal)

    def probabilities(self, x: Floats, legal: Bools) -> Floats:
        chances = np.zeros(self.n_actions)
        spread_over_best(self.action_values(x), legal, self.rate(self.epsilon), chances)
        return chances


class ValueAgent(GreedyAgent):
    """One whose action values estimate Q."""

    def value(self, obs: object, *, mask: object = None) -> float:
        """The value of the best action."""
        return float(self.action_values(self._seen.of(obs))[self._allowed(mask)].max())
