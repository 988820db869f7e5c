import sys

import numpy as np

from rlsuite.agents.approximate import Step
from rlsuite.agents.linear.prediction import LinearPassive
from rlsuite.agents.parts.replay import Memory
from rlsuite.approx.linear import lms
from rlsuite.arrays import Floats


class LinearDUE(LinearPassive):
    """Direct utility estimation on features: regression on each visit's return, by LMS.

    G = ρ (r + γ G') + (1 − ρ) U(s),   w ← w + α [G − U(s)] φ(s) / ‖φ‖²

    On-policy ρ = 1, and G is the plain return. An episode cut short takes the rest of G from U.
    Russell & Norvig §21.4 (3rd edition); Sutton & Barto §7.4 and §9.3.
    """

    def setup(self) -> None:
        super().setup()
        self.w = self._initial_weights()
        self.episode = Memory(sys.maxsize, self._seen.size, self.n_actions)

    def learn(self, step: Step) -> None:
        self.episode.add(step)
        self.watch(step.x_next)

    def finish(self, x_last: Floats, terminated: bool) -> None:
        steps = [Step(*parts) for parts in zip(*self.episode.take(), strict=True)]
        self.episode.clear()
        g = 0.0 if terminated else float(self.w @ self.phi(x_last))
        returns = np.zeros(len(steps))
        for t, step in reversed(list(enumerate(steps))):
            g = step.reward + self.gamma * g
            if (rho := self.importance(step)) != 1:
                g = rho * g + (1 - rho) * (self.w @ self.phi(step.x))
                self.check_size(g)
            returns[t] = g
        alpha = self.rate(self.alpha)
        for step, g in zip(steps, returns, strict=True):
            lms(self.w, self.phi(step.x), g, alpha)

    @property
    def weights(self) -> Floats:
        return self.w

    def _account(self) -> tuple[str, str]:
        if len(self.episode):
            return "", "Nothing is learned until the episode ends, and shows G."
        return "", "Each of the episode's steps moved U toward its own return G."
