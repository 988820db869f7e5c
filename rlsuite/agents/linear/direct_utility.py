from rlsuite.agents.linear.prediction import LinearPassive
from rlsuite.agents.parts.replay import ReplayBuffer


class LinearDUE(LinearPassive):
    """Direct utility estimation on features: regression on each visit's return, by LMS.

    G = ρ (r + γ G') + (1 − ρ) U(s),   w ← w + α [G − U(s)] φ(s) / ‖φ‖²

    On-policy ρ = 1, and G is the plain return. An episode cut short takes the rest of G from U.
    Russell & Norvig §21.4 (3rd edition); Sutton & Barto §7.4 and §9.3.
    """

    def setup(self) -> None:
        super().setup()
        self.episode = ReplayBuffer(self._seen.size, self.n_actions)

    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.episode.add(self.step(s, a, reward, s_next, terminated))

    def finish(self, s_last: int, terminated: bool) -> None:
        steps, w, alpha = self.episode.drain(), self.w, self.rate_now(self.alpha)
        returns, g = steps.reward, 0.0 if terminated else w.dot(self.phi(s_last))
        for t in reversed(range(len(returns))):
            g = steps.reward[t] + self.gamma * g
            if (rho := self.importance(steps.x[t], steps.legal[t], steps.action[t])) != 1:
                g = rho * g + (1 - rho) * w.dot(self.features.transform(steps.x[t : t + 1])[0])
                self.check_size(g)
            returns[t] = g
        for phi, g in zip(self.features.transform(steps.x), returns, strict=True):
            w += alpha * (g - w.dot(phi)) / (phi.dot(phi) or 1.0) * phi

    def _account(self) -> tuple[str, str]:
        if len(self.episode):
            return "", "Nothing is learned until the episode ends, and shows G."
        return "", "Each of the episode's steps moved U toward its own return G."
