from rlsuite.agents.approximate import Step
from rlsuite.agents.linear.control import LinearControl
from rlsuite.arrays import Floats


class LinearQ(LinearControl):
    """Watkins's Q(λ) on features: Q-learning whose traces are cut where it explores.

    δ = r + γ max Q(s',·) − Q(s,a),   e ← γ λ e + ∇Q(s,a),   w ← w + α δ e / E‖φ‖²

    Watkins 1989; Sutton & Barto §12.10.
    """

    def learn(self, step: Step) -> None:
        phi = self.phi(step.x)
        q = self.q.values(phi)
        self.watch(step.x_next)
        future = 0.0 if step.terminated else max(self.action_values(step.x_next)[step.legal_next])
        delta = self.td_error(step.reward, future, q[step.action])
        was_greedy = q[step.action] >= max(q[step.legal])
        fade = self.gamma * self.lam if was_greedy else 0.0
        self.q.update(phi, step.action, fade, self.rate(self.alpha), delta)

    def finish(self, x_last: Floats, terminated: bool) -> None:
        self.q.forget()
