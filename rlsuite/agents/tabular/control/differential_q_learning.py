from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.parts.choosing import best_value
from rlsuite.agents.settings import Epsilon
from rlsuite.agents.tabular.control.differential import (
    DifferentialAgent,
    DifferentialSettings,
    last_update,
)
from rlsuite.jit import rule


class DifferentialQLearning(DifferentialAgent):
    """Differential Q-learning: learns the best reward per step, with no discount.

    Q(s,a) ← Q(s,a) + α [r − g + max Q(s',·) − Q(s,a)]

    g, the estimate of that reward, moves η times as far. After a termination, s' is where the next
    episode starts. Wan, Naik & Sutton 2021.
    """

    class Settings(DifferentialSettings):
        epsilon: Epsilon = 0.2

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        if self.last_s != NOWHERE:  # the step that ended the last episode led here
            self.update(self.last_s, self.last_a, self.last_reward, s, self.last_alpha)
            self.last_s = NOWHERE
        if terminated:
            self.postpone(s, a, reward)
        else:
            self.update(s, a, reward, s_next, self.step_size(s, a))

    @rule
    def update(self, s: int, a: int, reward: float, s_next: int, alpha: float) -> None:
        future = best_value(self.q[s_next], self.legal[s_next])
        delta = reward - self.gain + future - self.q[s, a]
        self.q[s, a] += alpha * delta
        self.gain += self.eta * alpha * delta

    _explain = last_update
