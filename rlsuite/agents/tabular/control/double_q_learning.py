from rlsuite.agents.explaining import Explanation, Replay, ending, toward_next
from rlsuite.agents.parts.choosing import best_action
from rlsuite.agents.tabular.control.active_agent import SteppingAgent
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
        future = 0.0
        if not terminated:
            future = q2[s_next, best_action(q1[s_next], self.legal[s_next], self.rng)]
        q1[s, a] += self.step_size(s, a) * (reward + self.gamma * future - q1[s, a])
        self.q[s, a] = (q1[s, a] + q2[s, a]) / 2

    def _explain(self, replay: Replay) -> Explanation:
        seen = replay.calls("learn")[0]
        side = replay.table = "heads" if seen.q1 is seen.self.heads else "tails"
        note = f"The coin made the {side} table Q₁; Q is the mean of the two. {ending(replay)}"
        return toward_next(self, replay)._replace(note=note)
