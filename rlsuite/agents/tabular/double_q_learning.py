from rlsuite.agents.explaining import Explanation, Replay, ending, one_step
from rlsuite.agents.parts.choosing import best_action
from rlsuite.agents.tabular.active_agent import SteppingAgent
from rlsuite.arrays import Floats
from rlsuite.jit import rule


class DoubleQLearning(SteppingAgent):
    """Double Q-learning: one table picks the next action and the other values it.

    Q₁(s,a) ← Q₁(s,a) + α [r + γ Q₂(s', argmax Q₁(s',·)) − Q₁(s,a)]

    A coin decides which table is Q₁. The agent acts on their mean.
    Van Hasselt 2010; Sutton & Barto §6.7.
    """

    def setup(self) -> None:
        super().setup()
        self.heads, self.tails = self.q.copy(), self.q.copy()

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        q1, q2 = (self.heads, self.tails) if self.rng.random() < 0.5 else (self.tails, self.heads)
        future = self.future(q1, q2, s_next, terminated)
        q1[s, a] += self.step_size(s, a) * (reward + self.gamma * future - q1[s, a])
        self.q[s, a] = (q1[s, a] + q2[s, a]) / 2

    @rule
    def future(self, q1: Floats, q2: Floats, s: int, terminated: bool) -> float:
        return 0.0 if terminated else q2[s, best_action(q1[s], self.legal[s], self.rng)]

    def _explain(self, replay: Replay) -> Explanation:
        (q1, *_), future, twin = replay.calls("future")[0]
        s, a, before = replay.s, replay.a, replay.before
        side, old = ("heads", before.heads) if q1 is twin.heads else ("tails", before.tails)
        change, alpha = (old[s, a], q1[s, a]), replay.alpha(s, a)
        note = f"The coin made the {side} table Q₁; Q is the mean of the two. {ending(replay)}"
        return Explanation(one_step(change, alpha, replay.reward, self.gamma, future), note)
