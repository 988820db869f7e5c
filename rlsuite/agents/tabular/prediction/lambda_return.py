from rlsuite.agents.explaining.formulas import whole_return
from rlsuite.agents.tabular.prediction.direct_utility import DirectUtilityEstimation
from rlsuite.jit import rule


class OfflineLambdaReturn(DirectUtilityEstimation):
    """The offline λ-return algorithm: when an episode ends, it learns from a mix of n-step returns.

    U(s) ← U(s) + α [G − U(s)],   G = r + γ [λ G' + (1 − λ) U(s')]

    Every G uses U as it stood during the episode. Sutton & Barto §12.1.
    """

    def setup(self) -> None:
        super().setup()
        self.lam = self.settings.lam

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        episode, future = self.trajectory, 0.0 if terminated else self.u[s_last]
        steps = episode.close(0.0, 0.0)  # with no discount, `returns` keeps the rewards
        for t in range(steps - 1, -1, -1):
            episode.returns[t] += self.gamma * future
            future = self.lam * episode.returns[t] + (1 - self.lam) * self.u[episode.entries[t]]
        for t in range(steps):
            if episode.counts[t]:
                self.update(episode.entries[t], episode.returns[t])

    _explain = whole_return
