from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.settings import Epsilon
from rlsuite.agents.tabular.control.differential import (
    DifferentialAgent,
    DifferentialSettings,
    last_update,
)
from rlsuite.jit import rule


class DifferentialSarsa(DifferentialAgent):
    """Differential SARSA: learns the reward per step of the policy that it follows.

    Q(s,a) ← Q(s,a) + α [r − g + Q(s',a') − Q(s,a)]

    g, the estimate of that reward, moves η times as far. The update waits for the next step, which
    shows a', even if that begins a new episode. Sutton & Barto §10.3.
    """

    class Settings(DifferentialSettings):
        epsilon: Epsilon = "0.5*sqrt(300/(299+n))"  # by visits, since an episode may never end

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        if self.last_s != NOWHERE:
            self.update(self.q[s, a])
        self.postpone(s, a, reward)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        if not terminated:  # it was cut short and has no a', so its expectation stands in
            self.update(self.expected_value(s_last))
            self.last_s = NOWHERE

    @rule
    def update(self, future: float) -> None:
        s, a, reward, alpha = self.last_s, self.last_a, self.last_reward, self.last_alpha
        delta = reward - self.gain + future - self.q[s, a]
        self.q[s, a] += alpha * delta
        self.gain += self.eta * alpha * delta

    _explain = last_update
