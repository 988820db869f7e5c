import numpy as np

from rlsuite.agents.linear.base import TracingAgent
from rlsuite.agents.linear.prediction import LinearPassive
from rlsuite.agents.settings import Lambda


class LinearTD(LinearPassive, TracingAgent):
    """Semi-gradient TD(λ) on features. Off-policy it can diverge, as on `baird`.

    δ = r + γ U(s') − U(s),   e ← γ λ ρ₋₁ e + φ(s),   w ← w + α ρ δ e / E‖φ‖²

    U(s) = w·φ(s). ρ is this step's π(a|s) / b(a|s), and ρ₋₁ the last one's; on-policy they are 1.
    Sutton & Barto §9.3, §11.1 and §12.9.
    """

    class Settings(LinearPassive.Settings):
        lam: Lambda = 0.0

    def setup(self) -> None:
        super().setup()
        self.e, self.last_rho = np.zeros_like(self.w), 1.0

    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        phi, rho = self.phi(s), self.importance(self.points[s], self.legal[s], a)
        value, future = self.w.dot(phi), 0.0 if terminated else self.w.dot(self.phi(s_next))
        delta = reward + self.gamma * future - value
        self.check_error(delta, reward, future, value)
        self.e[:] = self.gamma * self.lam * self.last_rho * self.e + phi
        self.w += self.step_size(phi) * rho * delta * self.e
        self.last_rho = rho
