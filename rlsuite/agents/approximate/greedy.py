"""Agents that rate each action, and explore ε-greedily."""

import numpy as np

from rlsuite.agents.approximate.base import ApproximateAgent, first_best
from rlsuite.agents.choosing import any_action, best_action, spread_over_best
from rlsuite.agents.schedules import schedule
from rlsuite.approx.kernels import FLAGS, VECTOR, fast
from rlsuite.arrays import Bools, Floats
from rlsuite.jit import Struct, rule


class _Chooser(Struct):
    """Apart from the agent, so that it compiles once for all of them."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    @rule
    def draw(self, q: Floats, legal: Bools) -> int:
        """A best action, or with no values given, any."""
        return best_action(q, legal, self.rng) if len(q) else any_action(legal, self.rng)

    pick = fast("draw", VECTOR, FLAGS)


class GreedyAgent(ApproximateAgent):
    """A subclass writes `action_values` and `learn`, and has the setting `epsilon`."""

    def setup(self) -> None:
        super().setup()
        self.epsilon = schedule(self.settings.epsilon)
        self._chooser = _Chooser(self.rng)

    def action_values(self, x: Floats) -> Floats:
        raise NotImplementedError

    def choose(self, x: Floats, legal: Bools) -> int:
        explores = self.rng.random() < self.rate(self.epsilon)
        return self._chooser.pick(VECTOR if explores else self.action_values(x), legal)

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
