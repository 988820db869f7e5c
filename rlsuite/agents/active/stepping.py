"""Agents that move each action value a step of size α toward a target."""

from rlsuite.agents.active.base import ActiveAgent, ActiveSettings
from rlsuite.agents.schedules import schedule
from rlsuite.agents.settings import Alpha
from rlsuite.jit import rule


class SteppingSettings(ActiveSettings):
    alpha: Alpha = "20/(19+n)"
    initial_value: float = 0.0
    """what every value starts at"""


class SteppingAgent(ActiveAgent):
    Settings = SteppingSettings

    def setup(self) -> None:
        super().setup()
        self.alpha = schedule(self.settings.alpha)
        self.q[:] = self.settings.initial_value

    @rule
    def step_size(self, s: int, a: int) -> float:
        return self.rate(self.alpha, self.visits[s, a])
