from rlsuite.agents.explaining.formulas import sampled_return
from rlsuite.agents.parts.choosing import best_value, spread_over_best
from rlsuite.agents.parts.importance import ImportanceSampling, times
from rlsuite.agents.parts.trajectory import OffPolicyTrajectory
from rlsuite.agents.tabular.control.monte_carlo import MonteCarloControl
from rlsuite.jit import rule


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
