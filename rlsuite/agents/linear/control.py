"""Linear Q-learning and linear SARSA, where Q(s,a) = wₐ·φ(s)."""

import numpy as np

from rlsuite.agents.approximate import ApproximateSettings, ValueAgent
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.linear.linear_agent import TracingAgent
from rlsuite.agents.parts.choosing import best_value, spread_over_best
from rlsuite.agents.parts.returns import Traces
from rlsuite.agents.settings import Alpha, Epsilon, Lambda, LevelCount
from rlsuite.approx.graph import Graph
from rlsuite.arrays import Floats, check_table_size
from rlsuite.jit import rule


class LinearControl(TracingAgent, ValueAgent):
    cure_for_divergence = "lower alpha or lam, or choose features that overlap less, such as tiles"

    class Settings(ApproximateSettings):
        alpha: Alpha = "0.2*100000/(100000+step)"
        epsilon: Epsilon = 0.1
        lam: Lambda = 0.0
        levels: LevelCount = 3

    def setup(self) -> None:
        super().setup()
        check_table_size(self.features.n, self.n_actions)
        self.w = np.zeros((self.n_actions, self.features.n))
        self.e, self.scratch_values = Traces(*self.w.shape), np.zeros(self.n_actions)

    @rule
    def action_values(self, s: int) -> Floats:
        for a in range(self.n_actions):
            self.scratch_values[a] = self.phi.dot(s, self.w[a])
        return self.scratch_values

    def _export_outputs(self, g: Graph, x: str) -> str:
        return self.features.export_product(g, x, self.w.T)


class LinearQ(LinearControl):
    """Watkins's Q(λ) on features: Q-learning whose traces are cut where it explores.

    δ = r + γ max Q(s',·) − Q(s,a),   e ← γ λ e + ∇Q(s,a),   w ← w + α δ e / E‖φ‖²

    Watkins 1989; Sutton & Barto §12.10.
    """

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        q = self.action_values(s)
        value, was_greedy = q[a], q[a] >= best_value(q, self.legal[s])
        future = 0.0 if terminated else best_value(self.action_values(s_next), self.legal[s_next])
        delta = reward + self.gamma * future - value
        self.check_error(delta, reward, future, value)
        self.e.fade(self.gamma * self.lam if was_greedy else 0.0)
        self.e.add(self.phi, s, a)
        self.e.move(self.w, self.step_size(self.phi, s) * delta)


class LinearSarsa(LinearControl):
    """Semi-gradient SARSA(λ): learns the value of the policy it follows, on features.

    δ = r + γ Q(s',a') − Q(s,a),   e ← γ λ e + ∇Q(s,a),   w ← w + α δ e / E‖φ‖²

    The update waits for the next step, which shows a'.
    Sutton & Barto §10.1 and §12.7.
    """

    per_stream = ("last_phi", "last_a", "last_reward")

    def setup(self) -> None:
        super().setup()
        self.last_phi = self.features.vectors(1)
        self.last_a, self.last_reward = NOWHERE, 0.0
        self.scratch_policy = np.zeros(self.n_actions)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.complete_update(self.phi.dot(s, self.w[a]))
        self.last_phi.take(self.phi, s)
        self.last_a, self.last_reward = a, reward

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        # An episode that was cut short has no a', so its expectation stands in.
        self.complete_update(0.0 if terminated else self.expected_value(s_last))
        self.last_a = NOWHERE
        self.e.fade(0.0)

    @rule
    def complete_update(self, future: float) -> None:
        phi, a, reward = self.last_phi, self.last_a, self.last_reward
        self.scratch_terms[0] = np.nan
        if a != NOWHERE:
            value = phi.dot(0, self.w[a])
            delta = reward + self.gamma * future - value
            self.check_error(delta, reward, future, value)
            self.e.fade(self.gamma * self.lam)
            self.e.add(phi, 0, a)
            self.e.move(self.w, self.step_size(phi, 0) * delta)

    @rule
    def expected_value(self, s: int) -> float:
        """Σ π(a|s) Q(s,a)"""
        q, pi, total = self.action_values(s), self.scratch_policy, 0.0
        spread_over_best(q, self.legal[s], self.rate_now(self.epsilon), pi)
        for a in range(self.n_actions):
            total += pi[a] * q[a]
        return total

    def _account(self) -> tuple[str, str]:
        if not (numbers := super()._account()[0]):
            return "", "The update waits for the next step, which shows a'."
        is_late = self.last_a != NOWHERE
        return numbers, "This is for the step before, which waited for a'." * is_late
