import gymnasium as gym

from rlsuite.agents.tabular.active_agent import ActiveSettings, Strategy
from rlsuite.agents.tabular.given_model_agent import GivenModelAgent, ModelSource
from rlsuite.agents.tabular.planning_agent import PlanningAgent
from rlsuite.jit import rule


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
        self.improve(s)
