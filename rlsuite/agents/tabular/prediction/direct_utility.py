from typing import Annotated

import numpy as np

from rlsuite.agents.explaining.formulas import whole_return
from rlsuite.agents.forms import Form
from rlsuite.agents.parts.fixed_policy import Behaviour
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.parts.trajectory import Trajectory
from rlsuite.agents.settings import Alpha, EveryVisit, Lambda, Weighted
from rlsuite.agents.tabular.prediction.passive_agent import PassiveAgent, PassiveSettings
from rlsuite.jit import rule

_OFF_POLICY = "tabular.prediction.off_policy_monte_carlo:OffPolicyMonteCarlo"


class DirectUtilityEstimation(PassiveAgent):
    """Direct utility estimation, or Monte Carlo prediction: averages each state's returns.

    U(s) ← U(s) + α [G − U(s)],  which is their mean when α = 1/n

    An episode that was cut short takes the rest of G from U.
    Russell & Norvig §21.2.1 (3rd edition); Sutton & Barto §5.1.
    """

    class Settings(PassiveSettings):
        alpha: Alpha = "1/n"
        every_visit: EveryVisit = False
        lam: Annotated[Lambda, Form("tabular.prediction.lambda_return:OfflineLambdaReturn")] = 1.0
        """below 1, learn from λ-returns"""
        behaviour: Annotated[Behaviour, Form(_OFF_POLICY, ("weighted",))] = None
        weighted: Weighted = True

    _alpha_counts = "n_returns"
    per_stream = ("trajectory",)

    def setup(self) -> None:
        super().setup()
        self.alpha = schedule(self.settings.alpha)
        self.trajectory = Trajectory(self.n_states, self.settings.every_visit)
        self.n_returns = np.zeros(self.n_states, np.int64)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.trajectory.add(s, reward)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        episode = self.trajectory
        for t in range(episode.close(self.gamma, 0.0 if terminated else self.u[s_last])):
            if episode.counts[t]:
                self.update(episode.entries[t], episode.returns[t])

    @rule
    def update(self, s: int, g: float) -> None:
        self.n_returns[s] += 1
        self.u[s] += self.rate(self.alpha, self.n_returns[s]) * (g - self.u[s])

    @rule
    def is_full(self) -> bool:
        return self.trajectory.is_full()

    _explain = whole_return
