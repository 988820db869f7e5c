"""Agents that learn the reward per step, and action values that are relative to it."""

from typing import Annotated, ClassVar

from pydantic import Field

from rlsuite.agents.explaining import Explanation, Replay, number, stepped, term
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.settings import Epsilon
from rlsuite.agents.tabular.active_agent import DelayedAgent, SteppingSettings
from rlsuite.jit import rule
from rlsuite.settings import Gamma


class DifferentialSettings(SteppingSettings):
    gamma: Annotated[Gamma, Field(description="only for R⁺, and for a discounted score")] = 0.99
    eta: float = Field(0.1, gt=0)
    """step size η of the gain, as a multiple of α"""


class DifferentialAgent(DelayedAgent):
    """Keeps `gain`, its estimate g of the reward per step, and a step whose update must wait.

    The future does not stop at a termination: s' is then the first state of the next episode.
    """

    Settings: ClassVar[type[SteppingSettings]] = DifferentialSettings
    criterion = "average"

    def setup(self) -> None:
        super().setup()
        self.eta, self.gain = self.settings.eta, 0.0

    def begin_stream(self) -> None:
        self.last_s = NOWHERE  # a step that waits across episodes stays with the first stream

    @rule
    def update(self, s: int, a: int, reward: float, future: float, alpha: float) -> None:
        delta = reward - self.gain + future - self.q[s, a]
        self.q[s, a] += alpha * delta
        self.gain += self.eta * alpha * delta

    @rule
    def complete_update(self, future: float) -> None:
        if self.last_s != NOWHERE:
            self.update(self.last_s, self.last_a, self.last_reward, future, self.last_alpha)
            self.last_s = NOWHERE

    def _explain(self, replay: Replay) -> Explanation:
        if not (updates := replay.calls("update")):
            shows = "where the next episode starts" if replay.terminated else "a'"
            return Explanation(note=f"The update waits for the next step, which shows {shows}.")
        s, a, reward, future, alpha = updates[-1].args
        change = replay.during("update", len(updates) - 1)
        written = f"{number(reward)} − {term(change.before.gain)} + {term(future)}"
        numbers = stepped(change.of(s, a), alpha, reward - change.before.gain + future, written)
        note = f"g moves η times as far, to {number(self.gain)}."
        if self.last_s == NOWHERE:
            return Explanation(numbers, note)
        note = f"This update is for the step before, which had to wait. {note}"
        return Explanation(numbers, note, step=(s, a, replay.s))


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
            self.complete_update(self.greedy_value(s))
        if terminated:
            self.postpone(s, a, reward)
        else:
            self.update(s, a, reward, self.greedy_value(s_next), self.step_size(s, a))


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
        self.complete_update(self.q[s, a])
        self.postpone(s, a, reward)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        if not terminated:  # it was cut short and has no a', so its expectation stands in
            self.complete_update(self.expected_value(s_last))
