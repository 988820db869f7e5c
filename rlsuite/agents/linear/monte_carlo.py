from rlsuite.agents.explaining import WAITS_FOR_END
from rlsuite.agents.linear.linear_agent import LinearPassive
from rlsuite.agents.parts.replay import ReplayBuffer
from rlsuite.jit import rule
from rlsuite.spaces.features import SPARE


class LinearDUE(LinearPassive):
    """Direct utility estimation on features: regression on each visit's return, by LMS.

    G = ρ (r + γ G') + (1 − ρ) U(s),   w ← w + α [G − U(s)] φ(s) / ‖φ‖²

    On-policy ρ = 1, and G is the plain return. An episode cut short takes the rest of G from U.
    Russell & Norvig §21.4 (3rd edition); Sutton & Barto §7.4 and §9.3.
    """

    per_stream = ("episode",)

    def setup(self) -> None:
        super().setup()
        self.episode = ReplayBuffer(self.encoder.coordinates.size, self.n_actions)

    @rule
    def learn(self, s: int, a: int, reward: float, s_next: int, terminated: bool) -> None:
        self.store(self.episode, s, a, reward, s_next, terminated)

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        steps, phi, w, alpha = self.episode, self.phi, self.w, self.rate_now(self.alpha)
        returns, g = steps.reward, 0.0 if terminated else phi.dot(s_last, w)
        for t in range(steps.size() - 1, -1, -1):
            g = steps.reward[t] + self.gamma * g
            rho = self.importance(steps.x[t], steps.legal[t], steps.action[t])
            if rho != 1:
                self.features.encode(steps.x[t], phi, SPARE)
                g = rho * g + (1 - rho) * phi.dot(SPARE, w)
                self.check_size(g)
            returns[t] = g
        for t in range(steps.size()):
            self.features.encode(steps.x[t], phi, SPARE)
            error = returns[t] - phi.dot(SPARE, w)
            phi.add_to(w, alpha * error / (phi.square(SPARE) or 1.0), SPARE)
        steps.clear()

    def _account(self) -> tuple[str, str]:
        if self.episode.size():
            return "", WAITS_FOR_END
        return "", "Each of the episode's steps moved U toward its own return G."
