from typing import Annotated

import numpy as np

from rlsuite.agents.explaining import Explanation, Replay, whole_return
from rlsuite.agents.parts.fixed_policy import Behaviour
from rlsuite.agents.parts.returns import Trajectory
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Alpha, EveryVisit, Lambda, Weighted
from rlsuite.agents.tabular.off_policy_monte_carlo import OffPolicyPrediction
from rlsuite.agents.tabular.passive_agent import PassiveAgent, PassiveSettings
from rlsuite.agents.tabular.tabular_agent import MonteCarloAgent
from rlsuite.agents.variants import Selects, Variant
from rlsuite.jit import rule


class DirectUtilityEstimation(MonteCarloAgent, PassiveAgent):
    """Direct utility estimation, or Monte Carlo prediction: averages each state's returns.

    U(s) ← U(s) + α [G − U(s)],  which is their mean when α = 1/n

    An episode that was cut short takes the rest of G from U.
    Russell & Norvig §21.2.1 (3rd edition); Sutton & Barto §5.1.
    """

    class Settings(PassiveSettings):
        alpha: Alpha = "1/n"
        every_visit: EveryVisit = False
        lam: Annotated[Lambda, Selects(lambda: OfflineLambdaReturn)] = 1.0
        """below 1, learn from λ-returns"""
        behaviour: Annotated[Behaviour, Selects(lambda: OffPolicyPrediction, ("weighted",))] = None
        weighted: Weighted = True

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

    def _explain(self, replay: Replay) -> Explanation:
        return whole_return(replay, "U(s)")


class OfflineLambdaReturn(Variant):
    """The offline λ-return algorithm: when an episode ends, it learns from a mix of n-step returns.

    U(s) ← U(s) + α [G − U(s)],   G = r + γ [λ G' + (1 − λ) U(s')]

    Every G uses U as it stood during the episode. Sutton & Barto §12.1.
    """

    def __init__(self, agent: DirectUtilityEstimation) -> None:
        self.lam = agent.settings.lam

    @rule
    def finish(self, agent: DirectUtilityEstimation, s_last: int, terminated: bool) -> None:
        episode, future = agent.trajectory, 0.0 if terminated else agent.u[s_last]
        steps = episode.close(0.0, 0.0)  # with no discount, `returns` keeps the rewards
        for t in range(steps - 1, -1, -1):
            episode.returns[t] += agent.gamma * future
            future = self.lam * episode.returns[t] + (1 - self.lam) * agent.u[episode.entries[t]]
        for t in range(steps):
            if episode.counts[t]:
                agent.update(episode.entries[t], episode.returns[t])
