from rlsuite.agents.explaining.formulas import toward_next
from rlsuite.agents.parts.choosing import best_value
from rlsuite.agents.settings import Epsilon
from rlsuite.agents.tabular.control.base import Strategy, Tries
from rlsuite.agents.tabular.control.stepping import SteppingAgent, SteppingSettings
from rlsuite.jit import rule


class QLearning(SteppingAgent):
    """Q-learning: learns the best policy while following another.

    Q(s,a) ← Q(s,a) + α [r + γ max Q(s',·) − Q(s,a)]

    Watkins 1989; Sutton & Barto §6.5.
    """

    class Settings(SteppingSettings):
        epsilon: Epsilon = 0.2

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        future = 0.0 if terminated else best_value(self.q[s_next], self.legal[s_next])
        self.q[s, a] += self.step_size(s, a) * (reward + self.gamma * future - self.q[s, a])

    _explain = toward_next


class ExploringQLearning(QLearning):
    """Q-learning that tries each action Nₑ times, then trusts what it has learned.

    a ← argmax f(Q(s,a), N(s,a)),  where f(u, n) = R⁺ if n < Nₑ, and otherwise u

    Russell & Norvig, Figure 21.8 (3rd edition).
    """

    class Settings(QLearning.Settings):
        exploration: Strategy = "optimistic"
        n_e: Tries = 300
