"""Agents that move each action value a step of size α toward a target."""

import numpy as np

from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Alpha
from rlsuite.agents.tabular.control.active_agent import ActiveAgent, ActiveSettings
from rlsuite.arrays import Floats
from rlsuite.jit import rule


class SteppingSettings(ActiveSettings):
    alpha: Alpha = "20/(19+n)"
    initial_value: float = 0.0
    """what every value starts at"""


class SteppingAgent(ActiveAgent):
    """Keeps the table `q`. A subclass need only write the rule `learn`."""

    Settings = SteppingSettings
    _alpha_counts, _learned_table = "visits", "q"

    def setup(self) -> None:
        super().setup()
        self.alpha = schedule(self.settings.alpha)
        self.q = np.full((self.n_states, self.n_actions), self.settings.initial_value)

    @rule
    def step_size(self, s: int, a: int) -> float:
        return self.rate(self.alpha, self.visits[s, a])

    @rule
    def action_values(self, s: int) -> Floats:
        return self.q[s]

    @rule
    def expected_value(self, s: int) -> float:
        """Σ π(a|s) Q(s,a)"""
        pi, total = self.policy(s), 0.0
        for a in range(self.n_actions):
            total += pi[a] * self.q[s, a]
        return total

    @property
    def q_values(self) -> Floats:
        return self.q
