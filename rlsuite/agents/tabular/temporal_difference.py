from typing import Annotated, ClassVar

import numpy as np

from rlsuite.agents.explaining import Explanation, Replay, toward_next
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Alpha, Lambda, StepCount
from rlsuite.agents.tabular.active_agent import ActiveSettings
from rlsuite.agents.tabular.n_step import NStepTD
from rlsuite.agents.tabular.passive_agent import PassiveAgent, PassiveSettings
from rlsuite.agents.tabular.planning_agent import PlanningAgent
from rlsuite.agents.variants import Selects
from rlsuite.arrays import Floats
from rlsuite.jit import rule

_FADED = 1e-12


class TemporalDifference(PassiveAgent):
    """TD(λ): moves the values of recent states toward each step's one-step estimate.

    δ = r + γ U(s') − U(s),   e(s) ← e(s) + 1
    U(x) ← U(x) + α δ e(x),   e(x) ← γ λ e(x),   for every state x

    Sutton 1988; Sutton & Barto §6.1 and §12.2; Russell & Norvig §21.2.3 (3rd edition).
    """

    class Settings(PassiveSettings):
        alpha: Alpha = "10/(9+n)"
        lam: Lambda = 0.0
        n_steps: Annotated[StepCount, Selects(lambda: NStepTD)] = 1

    per_stream: ClassVar[tuple[str, ...]] = ("trace", "traced", "n_traced")

    def setup(self) -> None:
        super().setup()
        self.alpha, self.lam = schedule(self.settings.alpha), self.settings.lam
        self.trace = np.zeros(self.n_states)
        # Only the states with a trace are listed, so a step's cost does not grow with the world.
        self.traced = np.zeros(self.n_states, np.int64)
        self.n_traced = 0

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        delta = reward + (0.0 if terminated else self.gamma * self.u[s_next]) - self.u[s]
        if self.trace[s] == 0:
            self.traced[self.n_traced] = s
            self.n_traced += 1
        self.trace[s] += 1
        for x in self.traced[: self.n_traced]:
            self.u[x] += self.rate(self.alpha, self.state_visits[x]) * delta * self.trace[x]
        self.decay(self.gamma * self.lam)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.decay(0.0)

    @rule
    def decay(self, factor: float) -> None:
        kept = 0
        for x in self.traced[: self.n_traced]:
            self.trace[x] *= factor
            if self.trace[x] > _FADED:
                self.traced[kept] = x
                kept += 1
            else:
                self.trace[x] = 0.0
        self.n_traced = kept

    def _explain(self, replay: Replay) -> Explanation:
        s, before = replay.s, replay.before
        told = toward_next(replay, before.u[replay.s_next], trace=before.trace[s] + 1)
        traced = {*before.traced[: before.n_traced].tolist(), s}
        earlier = sorted(traced) if len(traced) > 1 else []
        note = told.note + " Earlier states move too, each by its own trace e." * bool(earlier)
        equation = "U(s) ← U(s) + α [r + γ U(s') − U(s)] e(s)"
        return Explanation(told.numbers, note, earlier, equation=equation)


class ActiveTD(PlanningAgent):
    """Learns state values by temporal differences, and a model only to choose actions with.

    U(s) ← U(s) + α [r + γ U(s') − U(s)]
    a ← argmax_a Σ P(s'|s,a) [r + γ U(s')], exploring

    Russell & Norvig §21.3.2 (3rd edition).
    """

    class Settings(ActiveSettings):
        alpha: Alpha = "20/(19+n)"

    def setup(self) -> None:
        super().setup()
        self.alpha = schedule(self.settings.alpha)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.record(s, a, reward, s_next, terminated)
        future = 0.0 if terminated else self.u[s_next]
        alpha = self.rate(self.alpha, self.state_visits[s])
        self.u[s] += alpha * (reward + self.gamma * future - self.u[s])
        self.backups += 1

    def _plans_with_optimism(self) -> bool:
        return False

    @property
    def values(self) -> Floats:
        return self.u

    def _explain(self, replay: Replay) -> Explanation:
        return toward_next(replay, replay.before.u[replay.s_next])
