import numpy as np

from rlsuite.agents.explaining import WAITS_FOR_ACTION
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.linear.linear_agent import LinearControl
from rlsuite.agents.parts.choosing import spread_over_best
from rlsuite.jit import rule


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
            delta = self.td_error(reward, future, phi.dot(0, self.w[a]))
            self.e.fade(self.gamma * self.lam)
            self.e.add(phi, 0, a)
            self.e.move(self.w, self.step_size(phi.square(0)) * delta)

    def forget_steps(self) -> None:
        self.last_phi, self.last_reward = self.features.vectors(1), 0.0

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
            return "", WAITS_FOR_ACTION
        is_late = self.last_a != NOWHERE
        return numbers, "This is for the step before, which waited for a'." * is_late
