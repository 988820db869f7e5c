from typing import Annotated

from rlsuite.agents import explaining
from rlsuite.agents.explaining import Explanation, Replay, ending, one_step, toward_next
from rlsuite.agents.learner import NOWHERE
from rlsuite.agents.settings import Alpha, Lambda, StepCount, TraceKind
from rlsuite.agents.tabular.active_agent import DelayedAgent, SteppingAgent, SteppingSettings
from rlsuite.agents.tabular.eligibility_traces import SarsaLambda
from rlsuite.agents.tabular.n_step import NStepSarsa, TreeBackup
from rlsuite.agents.variants import Selects
from rlsuite.jit import rule


class Sarsa(DelayedAgent):
    """SARSA: learns the value of the policy it follows, exploration included.

    Q(s,a) ← Q(s,a) + α [r + γ Q(s',a') − Q(s,a)]

    The update waits for the next step, which shows a'.
    Rummery & Niranjan 1994; Sutton & Barto §6.4.
    """

    class Settings(SteppingSettings):
        alpha: Alpha = "30/(29+n)"  # its target moves as ε falls, so it must forget faster
        n_steps: Annotated[StepCount, Selects(lambda: NStepSarsa)] = 1
        lam: Annotated[Lambda, Selects(lambda: SarsaLambda, ("traces",))] = 0.0
        traces: TraceKind = "replacing"

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.complete_update(self.q[s, a])
        self.postpone(s, a, reward)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        # An episode that was cut short has no a', so its expectation stands in.
        self.complete_update(0.0 if terminated else self.expected_value(s_last))
        self.last_s = NOWHERE

    @rule
    def complete_update(self, future: float) -> None:
        s, a, reward, alpha = self.last_s, self.last_a, self.last_reward, self.last_alpha
        if s != NOWHERE:
            self.q[s, a] += alpha * (reward + self.gamma * future - self.q[s, a])

    def _explain(self, replay: Replay) -> Explanation:
        calls = replay.calls("complete_update")  # two, if the episode is over
        change, (future,) = replay.during("complete_update", len(calls) - 1), calls[-1].args
        last = change.before
        if last.last_s == NOWHERE:
            return Explanation(note=explaining.WAITS_FOR_ACTION)
        s, a = last.last_s, last.last_a
        numbers = one_step(change.of(s, a), last.last_alpha, last.last_reward, self.gamma, future)
        if self.last_s == NOWHERE:
            return Explanation(numbers, ending(replay))
        return Explanation(numbers, explaining.FOR_STEP_BEFORE, step=(s, a, replay.s))


class ExpectedSarsa(SteppingAgent):
    """Expected SARSA: SARSA without the noise of the next action.

    Q(s,a) ← Q(s,a) + α [r + γ Σ π(a'|s') Q(s',a') − Q(s,a)]

    Sutton & Barto §6.6.
    """

    class Settings(SteppingSettings):
        n_steps: Annotated[StepCount, Selects(lambda: TreeBackup)] = 1

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        future = 0.0 if terminated else self.expected_value(s_next)
        self.q[s, a] += self.step_size(s, a) * (reward + self.gamma * future - self.q[s, a])

    def _explain(self, replay: Replay) -> Explanation:
        # π depends on the visits, so `before` would not give the same.
        return toward_next(replay, sum(call.result for call in replay.calls("expected_value")))
