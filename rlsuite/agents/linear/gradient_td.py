import numpy as np

from rlsuite.agents.linear.temporal_difference import LinearTD
from rlsuite.agents.parts.schedules import schedule
from rlsuite.jit import rule


class TDC(LinearTD):
    """TD with gradient correction: descends the projected Bellman error, even off-policy.

    w ← w + α ρ [δ e − γ (1 − λ) (v·e) φ(s')] / E‖φ‖²
    v ← v + β [ρ δ e − ρ (v·φ(s)) φ(s)] / E‖φ‖²

    δ and e are those of TD(λ), so at λ = 0, e = φ(s). The weights v estimate δ from φ.
    Sutton et al. 2009; Sutton & Barto §11.7 and, as GTD(λ), §12.11.
    """

    cure_for_divergence = "lower alpha, or raise beta so that v keeps up"

    def setup(self) -> None:
        super().setup()
        self.beta, self.v = schedule(self.settings.beta), np.zeros_like(self.w)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        phi, rho = self.phi, self.importance(self.points.x[s], self.legal[s], a)
        delta = self.error(s, reward, s_next, terminated)
        self.e.fade(self.gamma * self.lam * self.last_rho)
        self.e.add(phi, s, 0)
        alpha = self.step_size(phi, s)
        beta = self.scaled(self.rate_now(self.beta), phi.square(s))
        correction = 0.0 if terminated else self.gamma * (1 - self.lam) * self.e.dot(self.v)
        self.e.move(self.w, alpha * rho * delta)
        phi.add_to(self.w, -alpha * rho * correction, s_next)
        phi.add_to(self.v, -beta * rho * phi.dot(s, self.v), s)
        self.e.move(self.v, beta * rho * delta)
        self.last_rho = rho
