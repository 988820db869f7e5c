import numpy as np

from rlsuite.agents.approximate import Step
from rlsuite.agents.linear.control import LinearControl
from rlsuite.arrays import Floats

_NONE = -1


class LinearSarsa(LinearControl):
    """Semi-gradient SARSA(λ): learns the value of the policy it follows, on features.

    δ = r + γ Q(s',a') − Q(s,a),   e ← γ λ e + ∇Q(s,a),   w ← w + α δ e / E‖φ‖²

    The update waits for the next step, which shows a'.
    Sutton & Barto §10.1 and §12.7.
    """

    def setup(self) -> None:
        super().setup()
        self.last_phi = np.zeros(self._features.n)
        self.last_a, self.last_reward = _NONE, 0.0

    def learn(self, step: Step) -> None:
        phi, self._terms = self.phi(step.x), None
        self.complete_update(self.q.values(phi)[step.action])
        self.last_phi[:], self.last_a, self.last_reward = phi, step.action, step.reward
        self.watch(step.x_next)

    def finish(self, x_last: Floats, terminated: bool) -> None:
        # An episode that was cut short has no a', so its expectation stands in.
        expected = self.probabilities(x_last, self.legal) @ self.action_values(x_last)
        self.complete_update(0.0 if terminated else float(expected))
        self.last_a = _NONE
        self.q.forget()

    def complete_update(self, future: float) -> None:
        phi, a = self.last_phi, self.last_a
        if a != _NONE:
            delta = self.td_error(self.last_reward, future, self.q.values(phi)[a])
            self.q.update(phi, a, self.gamma * self.lam, self.rate(self.alpha), delta)

    def _account(self) -> tuple[str, str]:
        if self._terms is None:
            return "", "The update waits for the next step, which shows a'."
        is_late = self.last_a != _NONE
        return super()._account()[0], "This is for the step before, which waited for a'." * is_late
