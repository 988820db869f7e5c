from typing import Annotated

import numpy as np

from rlsuite.agents.linear.linear_agent import LinearPassive, TracingAgent
from rlsuite.agents.parts.returns import Traces
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Lambda, Rate
from rlsuite.agents.variants import Selects, Variant
from rlsuite.jit import rule


class LinearTD(LinearPassive, TracingAgent):
    """Semi-gradient TD(λ) on features. Off-policy it can diverge, as on `baird`.

    δ = r + γ U(s') − U(s),   e ← γ λ ρ₋₁ e + φ(s),   w ← w + α ρ δ e / E‖φ‖²

    U(s) = w·φ(s). ρ is this step's π(a|s) / b(a|s), and ρ₋₁ the last one's; on-policy they are 1.
    Sutton & Barto §9.3, §11.1 and §12.9.
    """

    class Settings(LinearPassive.Settings):
        lam: Lambda = 0.0
        tdc: Annotated[bool, Selects(lambda: TDC, ("beta",))] = False
        """add the gradient correction, which keeps it stable off-policy"""
        beta: Rate = 0.1
        """with tdc: step size β of the second weights, a number or a formula"""
        emphatic: Annotated[bool, Selects(lambda: EmphaticTD)] = False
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
        self.e.move(self.w, self.step_size(phi.square(s)) * rho * delta)
        self.last_rho = rho

    @rule
    def error(self, s: int, reward: float, s_next: int, terminated: bool) -> float:
        future = 0.0 if terminated else self.phi.dot(s_next, self.w)
        return self.td_error(reward, future, self.phi.dot(s, self.w))


class TDC(Variant):
    """TD with gradient correction: descends the projected Bellman error, even off-policy.

    w ← w + α ρ [δ e − γ (1 − λ) (v·e) φ(s')] / E‖φ‖²
    v ← v + β [ρ δ e − ρ (v·φ(s)) φ(s)] / E‖φ‖²

    δ and e are those of TD(λ), so at λ = 0, e = φ(s). The weights v estimate δ from φ.
    Sutton et al. 2009; Sutton & Barto §11.7 and, as GTD(λ), §12.11.
    """

    cure_for_divergence = "lower alpha, or raise beta so that v keeps up"

    def __init__(self, agent: LinearTD) -> None:
        self.beta, self.v = schedule(agent.settings.beta), np.zeros_like(agent.w)

    @rule
    def learn(
        self, agent: LinearTD, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        phi, rho = agent.phi, agent.importance(agent.points.x[s], agent.legal[s], a)
        delta = agent.error(s, reward, s_next, terminated)
        agent.e.fade(agent.gamma * agent.lam * agent.last_rho)
        agent.e.add(phi, s, 0)
        alpha = agent.step_size(phi.square(s))
        beta = agent.scaled(agent.rate_now(self.beta), phi.square(s))
        correction = 0.0 if terminated else agent.gamma * (1 - agent.lam) * agent.e.dot(self.v)
        agent.e.move(agent.w, alpha * rho * delta)
        phi.add_to(agent.w, -alpha * rho * correction, s_next)
        phi.add_to(self.v, -beta * rho * phi.dot(s, self.v), s)
        agent.e.move(self.v, beta * rho * delta)
        agent.last_rho = rho


class EmphaticTD(Variant):
    """Emphatic TD(λ): weighs each update by how often the policy itself would have come there.

    F ← γ ρ₋₁ F + 1,   M = λ + (1 − λ) F
    e ← γ λ ρ₋₁ e + M φ(s),   w ← w + α ρ δ e / E[M ‖φ‖²]

    Its expected update is stable off-policy, but F varies widely, so α must be small.
    Sutton, Mahmood & White 2016; Sutton & Barto §11.8 and §12.11.
    """

    per_stream = ("follow_on",)

    def __init__(self, agent: LinearTD) -> None:
        self.follow_on = 0.0

    @rule
    def learn(
        self, agent: LinearTD, s: int, a: int, reward: float, s_next: int, terminated: bool
    ) -> None:
        rho = agent.importance(agent.points.x[s], agent.legal[s], a)
        delta = agent.error(s, reward, s_next, terminated)
        self.follow_on = agent.gamma * agent.last_rho * self.follow_on + 1
        agent.e.fade(agent.gamma * agent.lam * agent.last_rho)
        emphasis = agent.lam + (1 - agent.lam) * self.follow_on
        agent.e.add_times(emphasis, agent.phi, s, 0)
        agent.e.move(agent.w, agent.step_size(emphasis * agent.phi.square(s)) * rho * delta)
        agent.last_rho = rho

    @rule
    def finish(self, agent: LinearTD, s_last: int, terminated: bool) -> None:
        agent.e.fade(0.0)
        self.follow_on = 0.0
