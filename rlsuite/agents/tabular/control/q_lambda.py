from rlsuite.agents.parts.choosing import best_value
from rlsuite.agents.tabular.control.eligibility import EligibilityAgent, traced_update
from rlsuite.agents.tabular.control.q_learning import QLearning
from rlsuite.jit import rule


class QLambda(EligibilityAgent, QLearning):
    """Watkins's Q(λ): each error also moves the actions that led to it, back to the last explored.

    Q ← Q + α [r + γ max Q(s',·) − Q(s,a)] e,   with e ← γ λ e and then e(s,a) ← 1 before

    If a is not greedy, e ← 0 in place of e ← γ λ e. Watkins 1989; Sutton & Barto §12.10.
    """

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        is_greedy = self.q[s, a] >= best_value(self.q[s], self.legal[s])
        self.e.fade(self.gamma * self.lam if is_greedy else 0.0)
        future = 0.0 if terminated else best_value(self.q[s_next], self.legal[s_next])
        self.update(s, a, reward, future, self.step_size(s, a))

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.e.fade(0.0)

    _explain = traced_update
