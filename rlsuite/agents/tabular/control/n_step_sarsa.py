from rlsuite.agents.explaining.formulas import n_step_return
from rlsuite.agents.parts.window import Window
from rlsuite.agents.tabular.control.sarsa import Sarsa
from rlsuite.jit import rule


class NStepSarsa(Sarsa):
    """n-step SARSA: looks m steps ahead before it bootstraps from Q.

    Q(s,a) ← Q(s,a) + α [r₁ + γ r₂ + … + γᵐ Q(sₘ,aₘ) − Q(s,a)]

    Sutton & Barto §7.2.
    """

    per_stream = ("window",)

    def setup(self) -> None:
        super().setup()
        self.window = Window(self.settings.n_steps)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        if self.window.has_n_steps():
            self.update(self.q[s, a])
        self.window.add(s, a, reward, self.step_size(s, a))

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        future = 0.0 if terminated else self.expected_value(s_last)
        while self.window.length:
            self.update(future)

    @rule
    def update(self, future: float) -> None:
        g = self.window.discounted(self.gamma, future)
        s, a, alpha = self.window.pop()
        self.q[s, a] += alpha * (g - self.q[s, a])

    _explain = n_step_return
