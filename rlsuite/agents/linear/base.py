"""What linear agents share: weights w, which step along eligibility traces e."""

import numpy as np

from rlsuite.agents.approximate import ApproximateAgent
from rlsuite.agents.explaining.formulas import td_error
from rlsuite.agents.parts.schedules import schedule
from rlsuite.arrays import Floats


class LinearAgent(ApproximateAgent):
    w: Floats
    _usual_features = "tiles"

    def setup(self) -> None:
        super().setup()
        self.alpha = schedule(self.settings.alpha)

    @property
    def weights(self) -> Floats:
        """(d,), or with a row for each action, (A, d)."""
        return self.w


class TracingAgent(LinearAgent):
    e: Floats
    _terms: tuple[float, ...] = ()

    def setup(self) -> None:
        super().setup()
        self.lam = self.settings.lam
        self.mean_square, self.updates = 0.0, 0

    def step_size(self, phi: Floats) -> float:
        """α / E‖φ‖², counting one more update at φ."""
        alpha, square, n = self.rate_now(self.alpha), float(phi.dot(phi)), self.updates + 1
        mean = self.mean_square + (square - self.mean_square) / n
        self.mean_square, self.updates = mean, n
        if n % 64 == 0:
            # A trace that kept decaying would end subnormal, where arithmetic is many times slower.
            self.e[np.abs(self.e) < 1e-150] = 0.0
        # Dividing by each state's own ‖φ‖² would reweight the states, and on-policy TD could then
        # diverge. It only limits a step that would overshoot.
        unit = max(mean, alpha * square)
        return alpha / unit if unit > 0 else 0.0

    def check_error(self, delta: float, *terms: float) -> None:
        """Stop a run that has diverged, and keep δ's reward, future and value for the viewer."""
        self.check_size(delta)
        self._terms = (delta, *terms)

    def finish(self, s_last: int, terminated: bool) -> None:
        self.e[:] = 0.0

    def _account(self) -> tuple[str, str]:
        return td_error(self.gamma, *self._terms) if self._terms else "", ""
