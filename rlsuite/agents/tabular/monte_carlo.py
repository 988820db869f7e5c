from typing import Annotated, Any

import numpy as np

from rlsuite.agents.explaining import Explanation, Replay, sampled_return, whole_return
from rlsuite.agents.parts.choosing import spread_over_best
from rlsuite.agents.parts.returns import LARGEST_RHO, OffPolicyTrajectory, Trajectory
from rlsuite.agents.settings import Alpha, EveryVisit, Weighted
from rlsuite.agents.tabular.active_agent import SteppingAgent, SteppingSettings
from rlsuite.agents.variants import Selects, Variant
from rlsuite.jit import rule


class MonteCarloControl(SteppingAgent):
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

    _alpha_counts = "n_returns"
    per_stream = ("trajectory",)

    def setup(self) -> None:
        super().setup()
        self.trajectory: Any = Trajectory(self.q.size, self.settings.every_visit)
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

    def _explain(self, replay: Replay) -> Explanation:
        return whole_return(replay, "Q(s,a)")


class OffPolicyControl(Variant):
    """Off-policy Monte Carlo control: learns the greedy policy π from the returns of its own, b.

    weighted:  Q(s,a) ← Q(s,a) + α (n ρ / Σ ρ) [G − Q(s,a)]
    ordinary:  Q(s,a) ← Q(s,a) + α [ρ G − Q(s,a)]

    ρ is the product of π/b over the episode's later steps, and Σ ρ its sum over the n returns so
    far. A step never passes G. Sutton & Barto §5.7.
    """

    def __init__(self, agent: MonteCarloControl) -> None:
        agent.trajectory = OffPolicyTrajectory(agent.q.size, agent.settings.every_visit)
        self.weighted, self.total_rho = agent.settings.weighted, np.zeros_like(agent.q)

    @rule
    def learn(
        self, agent: MonteCarloControl, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        b = self.behaviour_probability(agent, s, a)
        agent.trajectory.add_weighted(s * agent.n_actions + a, reward, 1 / b if b else 0.0)

    @rule
    def finish(self, agent: MonteCarloControl, s_last: int, terminated: bool) -> None:
        episode, pi, rho = agent.trajectory, agent.scratch_policy, 1.0
        future = 0.0 if terminated else agent.greedy_value(s_last)
        for t in range(episode.close(agent.gamma, future) - 1, -1, -1):
            s, a = divmod(episode.entries[t], agent.n_actions)
            if episode.counts[t]:
                self.reweigh(agent, s, a, episode.returns[t], rho)
            spread_over_best(agent.q[s], agent.legal[s], 0.0, pi)
            rho = min(rho * (pi[a] * episode.ratios[t]), LARGEST_RHO)

    @rule
    def reweigh(self, agent: MonteCarloControl, s: int, a: int, g: float, rho: float) -> None:
        n = agent.n_returns[s, a] = agent.n_returns[s, a] + 1
        alpha = agent.rate(agent.alpha, n)
        if not self.weighted:
            agent.q[s, a] += alpha * (rho * g - agent.q[s, a])
        elif rho:
            self.total_rho[s, a] += rho
            agent.q[s, a] += min(1.0, alpha * n * rho / self.total_rho[s, a]) * (g - agent.q[s, a])

    @rule
    def behaviour_probability(self, agent: MonteCarloControl, s: int, a: int) -> float:
        """b(a|s) as it was when `a` was chosen, which was before this visit was counted."""
        agent.visits[s, a] -= 1
        agent.state_visits[s] -= 1
        b = agent.policy(s)[a]
        agent.visits[s, a] += 1
        agent.state_visits[s] += 1
        return b

    def explain(self, agent: MonteCarloControl, replay: Replay) -> Explanation:
        return sampled_return(replay, "Q(s,a)")
