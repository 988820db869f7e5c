from typing import Annotated

import numpy as np

from rlsuite.agents.explaining.formulas import whole_return
from rlsuite.agents.forms import Form
from rlsuite.agents.parts.trajectory import Trajectory
from rlsuite.agents.settings import Alpha, EveryVisit, Weighted
from rlsuite.agents.tabular.control.stepping import SteppingAgent, SteppingSettings
from rlsuite.jit import rule

_OFF_POLICY = "tabular.control.off_policy_monte_carlo:OffPolicyMonteCarloControl"


class MonteCarloControl(SteppingAgent):
    """On-policy Monte Carlo control: learns from whole returns, when each episode ends.

    Q(s,a) ← Q(s,a) + α [G − Q(s,a)]

    An episode that was cut short takes the rest of G from Q. Sutton & Barto §5.4.
    """

    class Settings(SteppingSettings):
        alpha: Alpha = "5/(4+n)"
        every_visit: EveryVisit = False
        off_policy: Annotated[bool, Form(_OFF_POLICY, ("weighted",))] = False
        """learn the greedy policy's values, by importance sampling"""
        weighted: Weighted = True

    _alpha_counts = "n_returns"
    per_stream = ("trajectory",)

    def setup(self) -> None:
        super().setup()
        self.trajectory = Trajectory(self.q.size, self.settings.every_visit)
        self.n_returns = np.zeros_like(self.visits)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.trajectory.add(s * self.n_actions + a, reward)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        episode = self.trajectory
        future = 0.0 if terminated else self.expected_value(s_last)
        for t in range(episode.close(self.gamma, future)):
            if episode.counts[t]:
                s, a = divmod(episode.entries[t], self.n_actions)
                self.update(s, a, episode.returns[t])

    @rule
    def update(self, s: int, a: int, g: float) -> None:
        self.n_returns[s, a] += 1
        self.q[s, a] += self.rate(self.alpha, self.n_returns[s, a]) * (g - self.q[s, a])

    @rule
    def is_full(self) -> bool:
        return self.trajectory.is_full()

    _explain = whole_return
