import gymnasium as gym
import numpy as np
from pydantic import Field

from rlsuite.agents.tabular.active_agent import ActiveSettings, Strategy, Tries
from rlsuite.agents.tabular.planning_agent import (
    GivenModelAgent,
    ModelSource,
    PlanningAgent,
)
from rlsuite.jit import rule

_SWEEPS_PER_IMPROVEMENT = 3


class ADP(PlanningAgent):
    """Adaptive dynamic programming: learns a model, and solves it optimistically.

    U⁺(s) ← max_a f(Σ P(s'|s,a) [r + γ U⁺(s')], N(s,a))

    After each step it carries on with modified policy iteration from where it left off.
    Russell & Norvig §21.3.1 (3rd edition).
    """

    class Settings(ActiveSettings):
        exploration: Strategy = "optimistic"
        n_e: Tries = 300
        planning_steps: int = Field(100, ge=1, le=10**6)
        """most states backed up after each step"""

    def setup(self) -> None:
        super().setup()
        self.planning_steps = self.settings.planning_steps
        self.plan = np.zeros(self.n_states, np.int64)
        self.cursor = self.sweeps = 0

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.record(s, a, reward, s_next, terminated)
        if not terminated:
            self.plan[s_next] = self.improve(s_next)
        self.plan[s] = self.improve(s)
        known = self.learned.n_known
        for _ in range(min(self.planning_steps, known * _SWEEPS_PER_IMPROVEMENT)):
            if self.cursor == 0:
                self.cursor = known
                self.sweeps += 1
            self.cursor -= 1
            state = self.learned.known[self.cursor]
            if self.sweeps % _SWEEPS_PER_IMPROVEMENT == 0:
                self.plan[state] = self.improve(state)
            else:
                self.u[state] = self.back_up(state, self.plan[state])

    @rule
    def improve(self, s: int) -> int:
        """U⁺(s) ← max_a back_up(s, a). Returns that action."""
        best, best_value = 0, -np.inf
        for a in range(self.n_actions):
            value = self.back_up(s, a) if self.legal[s, a] else -np.inf
            if value > best_value:
                best, best_value = a, value
        self.u[s] = best_value
        return best


class GreedyADP(ADP):
    """ADP that never explores, and so often settles on a poor policy.

    a ← argmax_a Σ P(s'|s,a) [r + γ U(s')]

    Russell & Norvig §21.3.1 (3rd edition).
    """

    class Settings(ADP.Settings):
        exploration: Strategy = "greedy"


class GlieADP(ADP):
    """ADP that acts at random with probability 1/n, on its n-th visit to a state.

    a ← any action with probability 1/n, and otherwise argmax_a Σ P(s'|s,a) [r + γ U(s')]

    Russell & Norvig §21.3.1 (3rd edition).
    """

    class Settings(ADP.Settings):
        exploration: Strategy = "glie"


class RTDP(GivenModelAgent, PlanningAgent):
    """Real-time dynamic programming: value iteration on only the states that it comes to.

    U(s) ← max_a Σ P(s'|s,a) [r + γ U(s')]

    It is given the exact model, starts U too high, and acts greedily. With a learned model it is
    adaptive RTDP, and explores as `adp` does. Barto, Bradtke & Singh 1995; Sutton & Barto §8.7.
    """

    class Settings(ActiveSettings):
        exploration: Strategy = "greedy"
        model: ModelSource = "auto"
        initial_value: float | None = None
        """what every value starts at; unset, a bound on the exact model's values, or else 0"""

    @classmethod
    def settings_for(cls, env: gym.Env, settings: dict[str, object]) -> dict[str, object]:
        found = super().settings_for(env, settings)
        return {"exploration": "optimistic"} | found if isinstance(found["model"], str) else found

    def setup(self) -> None:
        super().setup()
        given = self.settings.initial_value
        self.u[:] = self._upper_bound() if given is None else given

    def _upper_bound(self) -> float:
        """The best reward on every step, and then the best on ending."""
        model = self.learned
        on_the_way = model.reward.max(where=~model.terminated, initial=0)
        horizon = 1 / (1 - self.gamma) if self.gamma < 1 else self.n_states
        return on_the_way * horizon + model.reward.max(where=model.terminated, initial=0)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        if not self.is_given:
            self.record(s, a, reward, s_next, terminated)
        best = -np.inf
        for action in range(self.n_actions):
            if self.legal[s, action]:
                best = max(best, self.back_up(s, action))
        self.u[s] = best
