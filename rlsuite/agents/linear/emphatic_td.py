from rlsuite.agents.linear.temporal_difference import LinearTD
from rlsuite.jit import rule


class EmphaticTD(LinearTD):
    """Emphatic TD(λ): weighs each update by how often the policy itself would have come there.

    F ← γ ρ₋₁ F + 1,   M = λ + (1 − λ) F
    e ← γ λ ρ₋₁ e + M φ(s),   w ← w + α ρ δ e / E[M ‖φ‖²]

    Its expected update is stable off-policy, but F varies widely, so α must be small.
    Sutton, Mahmood & White 2016; Sutton & Barto §11.8 and §12.11.
    """

    per_stream = ("follow_on",)

    def setup(self) -> None:
        super().setup()
        self.follow_on = 0.0

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        rho = self.importance(self.points.x[s], self.legal[s], a)
        delta = self.error(s, reward, s_next, terminated)
        self.follow_on = self.gamma * self.last_rho * self.follow_on + 1
        self.e.fade(self.gamma * self.lam * self.last_rho)
        emphasis = self.lam + (1 - self.lam) * self.follow_on
        self.e.add_times(emphasis, self.phi, s, 0)
        self.e.move(self.w, self.step_size_at(emphasis * self.phi.square(s)) * rho * delta)
        self.last_rho = rho

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.e.fade(0.0)
        self.follow_on = 0.0
