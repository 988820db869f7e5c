from rlsuite.agents.approximate import Lambda, Step
from rlsuite.agents.linear.prediction import LinearPassive, LinearPassiveSettings
from rlsuite.agents.linear.temporal import TDAgent
from rlsuite.agents.parts.traces import TracedWeights
from rlsuite.arrays import Floats


class LinearTD(LinearPassive, TDAgent):
    """Semi-gradient TD(λ) on features. Off-policy it can diverge, as on `baird`.

    δ = r + γ U(s') − U(s),   e ← γ λ ρ₋₁ e + φ(s),   w ← w + α ρ δ e / E‖φ‖²

    ρ is this step's π(a|s) / b(a|s), and ρ₋₁ the last one's; on-policy they are 1.
    Sutton & Barto §9.3, §11.1 and §12.9.
    """

    class Settings(LinearPassiveSettings):
        lam: Lambda = 0.0

    def setup(self) -> None:
        super().setup()
        self.u = TracedWeights(1, self._features.n)
        self.u.w[0] = self._initial_weights()
        self.lam, self.last_rho = self.settings.lam, 1.0

    def learn(self, step: Step) -> None:
        phi, rho = self.phi(step.x), self.importance(step)
        self.watch(step.x_next)
        future = 0.0 if step.terminated else self.weights.dot(self.phi(step.x_next))
        delta = self.td_error(step.reward, future, self.weights.dot(phi))
        fade, self.last_rho = self.gamma * self.lam * self.last_rho, rho
        self.u.update(phi, 0, fade, self.rate(self.alpha), rho * delta)

    def finish(self, x_last: Floats, terminated: bool) -> None:
        self.u.forget()

    @property
    def weights(self) -> Floats:
        return self.u.w[0]
