from typing import Annotated

from rlsuite.agents.forms import Form
from rlsuite.agents.linear.linear_agent import TracingAgent
from rlsuite.agents.linear.prediction import LinearPassive
from rlsuite.agents.parts.traces import Traces
from rlsuite.agents.settings import Lambda, Rate
from rlsuite.jit import rule


class LinearTD(LinearPassive, TracingAgent):
    """Semi-gradient TD(λ) on features. Off-policy it can diverge, as on `baird`.

    δ = r + γ U(s') − U(s),   e ← γ λ ρ₋₁ e + φ(s),   w ← w + α ρ δ e / E‖φ‖²

    U(s) = w·φ(s). ρ is this step's π(a|s) / b(a|s), and ρ₋₁ the last one's; on-policy they are 1.
    Sutton & Barto §9.3, §11.1 and §12.9.
    """

    class Settings(LinearPassive.Settings):
        lam: Lambda = 0.0
        tdc: Annotated[bool, Form("linear.gradient_td:TDC", ("beta",))] = False
        """add the gradient correction, which keeps it stable off-policy"""
        beta: Rate = 0.1
        """with tdc: step size β of the second weights, a number or a formula"""
        emphatic: Annotated[bool, Form("linear.emphatic_td:EmphaticTD")] = False
        """weigh the updates as emphatic TD does"""

    per_stream = ("last_rho",)

    def setup(self) -> None:
        super().setup()
        self.e, self.last_rho = Traces(1, self.features.n), 1.0

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        phi, rho = self.phi, self.importance(self.points.x[s], self.legal[s], a)
        delta = self.error(s, reward, s_next, terminated)
        self.e.fade(self.gamma * self.lam * self.last_rho)
        self.e.add(phi, s, 0)
        self.e.move(self.w, self.step_size(phi, s) * rho * delta)
        self.last_rho = rho

    @rule
    def error(self, s: int, reward: float, s_next: int, terminated: bool) -> float:
        value, future = self.phi.dot(s, self.w), 0.0 if terminated else self.phi.dot(s_next, self.w)
        delta = reward + self.gamma * future - value
        self.check_error(delta, reward, future, value)
        return delta
