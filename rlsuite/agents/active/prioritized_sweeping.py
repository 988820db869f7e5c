import math

from pydantic import Field

from rlsuite.agents.active.base import ActiveSettings, Strategy, Tries
from rlsuite.agents.active.planning import PlanningAgent
from rlsuite.agents.learned_model import END
from rlsuite.agents.priority_queue import PriorityQueue
from rlsuite.jit import rule


class PrioritizedSweeping(PlanningAgent):
    """Prioritized sweeping: ADP that backs up the most affected states first.

    U⁺(s) ← max_a f(Σ P(s'|s,a) [r + γ U⁺(s')], N(s,a))
    priority(p) ← priority(p) + P(s|p,a) |ΔU⁺(s)|, for each p and a that lead to s

    Moore & Atkeson 1993; Sutton & Barto §8.4.
    """

    class Settings(ActiveSettings):
        exploration: Strategy = "optimistic"
        n_e: Tries = 300
        planning_steps: int = Field(20, ge=1, le=10**6)
        """most states backed up after each step"""
        theta: float = Field(1e-6, ge=0)
        """smallest change worth a backup, as a share of the state's value"""

    def setup(self) -> None:
        super().setup()
        self.planning_steps, self.theta = self.settings.planning_steps, self.settings.theta
        self.queue = PriorityQueue(self.n_states)
        self.last_hope = 0.0

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.record(s, a, reward, s_next, terminated)
        self.follow_r_plus()
        if not terminated and self.state_visits[s_next] == 0:
            self.sweep_from(s_next)
        self.sweep_from(s)
        for _ in range(self.planning_steps - 1):
            if self.queue.size == 0:
                break
            self.sweep_from(self.queue.pop())

    @rule
    def sweep_from(self, s: int) -> None:
        model, before = self.learned, self.u[s]
        self.improve(s)
        change = abs(self.u[s] - before)
        i = model.first_into[s]
        while change > 0 and i != END:
            p = model.state[i]
            chance = model.count[i] / model.total[p, model.action[i]]
            self.queue.raise_priority(p, chance * change, self.theta * abs(self.u[p]))
            i = model.other_way_in[i]

    @rule
    def follow_r_plus(self) -> None:
        """A record reward raises the default R⁺, and with it the value of every untried action."""
        hope = self.exploration.hoped_value(self, 0.0, 0)
        if hope != self.last_hope and math.isfinite(hope):
            for s in self.learned.known[: self.learned.n_known]:
                self.queue.raise_priority(s, abs(hope - self.last_hope), 0.0)
            self.last_hope = hope
