from rlsuite.agents.explaining.formulas import n_step_return
from rlsuite.agents.parts.window import Window
from rlsuite.agents.tabular.prediction.temporal_difference import TemporalDifference
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule


class NStepTD(TemporalDifference):
    """n-step TD: looks m steps ahead before it bootstraps from U.

    U(s) ← U(s) + α [r₁ + γ r₂ + … + γᵐ U(sₘ) − U(s)]

    Sutton & Barto §7.1.
    """

    per_stream = ("window",)

    def setup(self) -> None:
        super().setup()
        if self.lam:
            raise RlsuiteError("NStepTD: n_steps and lam cannot be combined; set only one")
        self.window = Window(self.settings.n_steps)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.window.add(s, a, reward, self.rate(self.alpha, self.state_visits[s]))
        if self.window.has_n_steps():
            self.update(s_next, terminated)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        while self.window.length:
            self.update(s_last, terminated)

    @rule
    def update(self, s_last: int, terminated: bool) -> None:
        g = self.window.discounted(self.gamma, 0.0 if terminated else self.u[s_last])
        s, _, alpha = self.window.pop()
        self.u[s] += alpha * (g - self.u[s])

    _explain = n_step_return
