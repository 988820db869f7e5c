from typing import Annotated

import numpy as np

from rlsuite.agents.explaining import Explanation, Replay, whole_return
from rlsuite.agents.parts.returns import Trajectory
from rlsuite.agents.settings import Alpha, EveryVisit, Weighted
from rlsuite.agents.tabular.active_agent import SteppingAgent, SteppingSettings
from rlsuite.agents.tabular.off_policy_monte_carlo import OffPolicyControl
from rlsuite.agents.tabular.tabular_agent import MonteCarloAgent
from rlsuite.agents.variants import Selects
from rlsuite.jit import rule


class MonteCarloControl(MonteCarloAgent, SteppingAgent):
    """On-policy Monte Carlo control: learns from whole returns, when each episode ends.

    Q(s,a) ← Q(s,a) + α [G − Q(s,a)]

    An episode that was cut short takes the rest of G from Q. Sutton & Barto §5.4.
    """

    class Settings(SteppingSettings):
        alpha: Alpha = "5/(4+n)"
        every_visit: EveryVisit = False
        off_policy: Annotated[bool, Selects(lambda: OffPolicyControl, ("weighted",))] = False
        """learn the greedy policy's values, by importance sampling"""
        weighted: Weighted = True

    def setup(self) -> None:
        super().setup()
        self.trajectory = Trajectory(self.q.size, self.settings.every_visit)
        self.n_returns = np.zeros_like(self.visits)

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

    def _explain(self, replay: Replay) -> Explanation:
        return whole_return(replay, "Q(s,a)")
