from typing import Annotated

from rlsuite.agents.explaining import Explanation, Replay, toward_next
from rlsuite.agents.settings import Epsilon, Lambda, StepCount, TraceKind
from rlsuite.agents.tabular.active_agent import SteppingAgent, SteppingSettings
from rlsuite.agents.tabular.eligibility_traces import QLambda
from rlsuite.agents.tabular.n_step import NStepQLearning
from rlsuite.agents.variants import Selects
from rlsuite.jit import rule


class QLearning(SteppingAgent):
    """Q-learning: learns the best policy while following another.

    Q(s,a) ← Q(s,a) + α [r + γ max Q(s',·) − Q(s,a)]

    Watkins 1989; Sutton & Barto §6.5.
    """

    class Settings(SteppingSettings):
        epsilon: Epsilon = 0.2
        n_steps: Annotated[StepCount, Selects(lambda: NStepQLearning)] = 1
        lam: Annotated[Lambda, Selects(lambda: QLambda, ("traces",))] = 0.0
        traces: TraceKind = "replacing"

    _damping = 5

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        future = 0.0 if terminated else self.greedy_value(s_next)
        self.q[s, a] += self.step_size(s, a) * (reward + self.gamma * future - self.q[s, a])

    def _explain(self, replay: Replay) -> Explanation:
        return toward_next(replay, replay.before.greedy_value(replay.s_next))
