import numpy as np

from rlsuite.agents.life_cycle import NOWHERE
from rlsuite.agents.linear.control import LinearControl


class LinearSarsa(LinearControl):
    """Semi-gradient SARSA(λ): learns the value of the policy it follows, on features.

    δ = r + γ Q(s',a') − Q(s,a),   e ← γ λ e + ∇Q(s,a),   w ← w + α δ e / E‖φ‖²

    The update waits for the next step, which shows a'.
    Sutton & Barto §10.1 and §12.7.
    """

    def setup(self) -> None:
        super().setup()
        self.last_phi = np.zeros(self.features.n)
        self.last_a, self.last_reward = NOWHERE, 0.0

    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self._terms = ()
        self.complete_update(self.action_values(s)[a])
        self.last_phi[:], self.last_a, self.last_reward = self.phi(s), a, reward

    def finish(self, s_last: int, terminated: bool) -> None:
        # An episode that was cut short has no a', so its expectation stands in.
        expected = self._probabilities(s_last) @ self.action_values(s_last)
        self.complete_update(0.0 if terminated else float(expected))
        self.last_a = NOWHERE
        super().finish(s_last, terminated)

    def complete_update(self, future: float) -> None:
        phi, a, reward = self.last_phi, self.last_a, self.last_reward
        if a != NOWHERE:
            value = self.w[a].dot(phi)
            delta = reward + self.gamma * future - value
            self.check_error(delta, reward, future, value)
            self.e *= self.gamma * self.lam
            self.e[a] += phi
            self.w += self.step_size(phi) * delta * self.e

    def _account(self) -> tuple[str, str]:
        if not self._terms:
            return "", "The update waits for the next step, which shows a'."
        is_late = self.last_a != NOWHERE
        return super()._account()[0], "This is for the step before, which waited for a'." * is_late
