from typing import Annotated

from rlsuite.agents.explaining.formulas import toward_next
from rlsuite.agents.forms import Form
from rlsuite.agents.settings import StepCount
from rlsuite.agents.tabular.control.stepping import SteppingAgent, SteppingSettings
from rlsuite.jit import rule


class ExpectedSarsa(SteppingAgent):
    """Expected SARSA: SARSA without the noise of the next action.

    Q(s,a) ← Q(s,a) + α [r + γ Σ π(a'|s') Q(s',a') − Q(s,a)]

    Sutton & Barto §6.6.
    """

    class Settings(SteppingSettings):
        n_steps: Annotated[StepCount, Form("tabular.control.tree_backup:TreeBackup")] = 1

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        future = 0.0 if terminated else self.expected_value(s_next)
        self.q[s, a] += self.step_size(s, a) * (reward + self.gamma * future - self.q[s, a])

    _explain = toward_next
