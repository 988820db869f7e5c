from rlsuite.agents.linear.control import LinearControl


class LinearQ(LinearControl):
    """Watkins's Q(λ) on features: Q-learning whose traces are cut where it explores.

    δ = r + γ max Q(s',·) − Q(s,a),   e ← γ λ e + ∇Q(s,a),   w ← w + α δ e / E‖φ‖²

    Watkins 1989; Sutton & Barto §12.10.
    """

    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        q = self.action_values(s)
        future = 0.0 if terminated else max(self.action_values(s_next)[self.legal[s_next]])
        delta = reward + self.gamma * future - q[a]
        self.check_error(delta, reward, future, q[a])
        was_greedy = q[a] >= max(q[self.legal[s]])
        self.e *= self.gamma * self.lam if was_greedy else 0.0
        self.e[a] += self.phi(s)
        self.w += self.step_size(self.phi(s)) * delta * self.e
