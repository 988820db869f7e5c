from rlsuite.agents.explaining import Explanation, Replay, toward_next
from rlsuite.agents.parts.schedules import schedule
from rlsuite.agents.settings import Alpha
from rlsuite.agents.tabular.active_agent import ActiveSettings
from rlsuite.agents.tabular.planning_agent import PlanningAgent
from rlsuite.arrays import Floats
from rlsuite.jit import rule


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
