from rlsuite.agents.linear.linear_agent import LinearControl
from rlsuite.agents.parts.choosing import best_value
from rlsuite.jit import rule


class LinearQ(LinearControl):
    """Watkins's Q(λ) on features: Q-learning whose traces are cut where it explores.

    δ = r + γ max Q(s',·) − Q(s,a),   e ← γ λ e + ∇Q(s,a),   w ← w + α δ e / E‖φ‖²

    Watkins 1989; Sutton & Barto §12.10.
    """

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        q = self.action_values(s)
        value, was_greedy = q[a], q[a] >= best_value(q, self.legal[s])
        future = 0.0 if terminated else best_value(self.action_values(s_next), self.legal[s_next])
        delta = self.td_error(reward, future, value)
        self.e.fade(self.gamma * self.lam if was_greedy else 0.0)
        self.e.add(self.phi, s, a)
        self.e.move(self.w, self.step_size(self.phi.square(s)) * delta)
