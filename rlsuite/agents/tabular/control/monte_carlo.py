from typing import Annotated

import numpy as np

from rlsuite.agents.explaining import sampled_return, whole_return
from rlsuite.agents.forms import Form
from rlsuite.agents.parts.choosing import best_value, spread_over_best
from rlsuite.agents.parts.returns import ImportanceSampling, OffPolicyTrajectory, Trajectory, times
from rlsuite.agents.settings import Alpha, EveryVisit, Weighted
from rlsuite.agents.tabular.control.active_agent import SteppingAgent, SteppingSettings
from rlsuite.jit import rule

_OFF_POLICY = "tabular.control.monte_carlo:OffPolicyMonteCarloControl"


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


class OffPolicyMonteCarloControl(MonteCarloControl):
    """Off-policy Monte Carlo control: learns the greedy policy π from the returns of its own, b.

    weighted:  Q(s,a) ← Q(s,a) + α (ρ / mean ρ) [G − Q(s,a)]
    ordinary:  Q(s,a) ← Q(s,a) + α [ρ G − Q(s,a)]

    ρ is the product of π/b over the episode's later steps. Sutton & Barto §5.7.
    """

    trajectory: OffPolicyTrajectory

    def setup(self) -> None:
        super().setup()
        self.trajectory = OffPolicyTrajectory(self.q.size, self.settings.every_visit)
        self.sampling = ImportanceSampling(self.q.size, self.settings.weighted)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        # The action was chosen before this visit was counted.
        self.visits[s, a], self.state_visits[s] = self.visits[s, a] - 1, self.state_visits[s] - 1
        b = self.policy(s)[a]
        self.visits[s, a], self.state_visits[s] = self.visits[s, a] + 1, self.state_visits[s] + 1
        self.trajectory.add_weighted(s * self.n_actions + a, reward, 1 / b if b else 0.0)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        episode, pi, rho = self.trajectory, self.scratch_policy, 1.0
        future = 0.0 if terminated else best_value(self.q[s_last], self.legal[s_last])
        for t in range(episode.close(self.gamma, future) - 1, -1, -1):
            s, a = divmod(episode.entries[t], self.n_actions)
            if episode.counts[t]:
                self.reweigh(s, a, episode.returns[t], rho)
            spread_over_best(self.q[s], self.legal[s], 0.0, pi)
            rho = times(rho, pi[a] * episode.ratios[t])

    @rule
    def reweigh(self, s: int, a: int, g: float, rho: float) -> None:
        self.n_returns[s, a] += 1
        n, entry = self.n_returns[s, a], s * self.n_actions + a
        step, target = self.sampling.step(entry, g, rho, self.rate(self.alpha, n), n)
        self.q[s, a] += step * (target - self.q[s, a])

    _explain = sampled_return
