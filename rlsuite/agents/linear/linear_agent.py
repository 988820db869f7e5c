"""What linear agents share: weights w, which step along eligibility traces e."""

import numpy as np

from rlsuite.agents.approximate import ApproximateAgent
from rlsuite.agents.explaining import td_error
from rlsuite.agents.parts.returns import Traces
from rlsuite.agents.parts.schedules import schedule
from rlsuite.approx.vectors import Vectors
from rlsuite.arrays import Floats
from rlsuite.jit import rule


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
    e: Traces

    def setup(self) -> None:
        super().setup()
        self.lam = self.settings.lam
        self.mean_square, self.updates = 0.0, 0
        self.scratch_terms = np.full(4, np.nan)

    @rule
    def step_size(self, phi: Vectors, row: int) -> float:
        """α / E‖φ‖², counting one more update at φ."""
        return self.step_size_at(phi.square(row))

    @rule
    def step_size_at(self, square: float) -> float:
        alpha = self.rate_now(self.alpha)
        self.updates += 1
        self.mean_square += (square - self.mean_square) / self.updates
        return self.scaled(alpha, square)

    @rule
    def scaled(self, alpha: float, square: float) -> float:
        # Dividing by each state's own ‖φ‖² would reweight the states, and on-policy TD could then
        # diverge. It only limits a step that would overshoot.
        unit = max(self.mean_square, alpha * square)
        return alpha / unit if unit > 0 else 0.0

    @rule
    def check_error(self, delta: float, reward: float, future: float, value: float) -> None:
        """Stop a run that has diverged, and keep δ's terms for the viewer."""
        self.check_size(delta)
        terms = self.scratch_terms
        terms[0], terms[1], terms[2], terms[3] = delta, reward, future, value

    @rule
    def finish(self, s_last: int, terminated: bool) -> None:
        self.e.fade(0.0)

    def load_state_dict(self, saved: dict[str, object]) -> None:
        super().load_state_dict(saved)
        self.e.relist()

    def _account(self) -> tuple[str, str]:
        terms = self.scratch_terms.tolist()
        return "" if np.isnan(terms[0]) else td_error(self.gamma, *terms), ""
