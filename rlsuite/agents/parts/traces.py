"""Linear values that learn through eligibility traces."""

import numpy as np

from rlsuite.approx.kernels import VECTOR, add_scaled, fast, scale
from rlsuite.arrays import Floats, check_table_size
from rlsuite.jit import Struct, rule


class TracedWeights(Struct):
    """Weights w and traces e, with a row of each for every action."""

    def __init__(self, n_rows: int, n_features: int) -> None:
        check_table_size(n_features, n_rows)
        self.w = np.zeros((n_rows, n_features))
        self.e = np.zeros((n_rows, n_features))
        self.mean_square, self.updates = 0.0, 0

    def values(self, phi: Floats) -> Floats:
        return self.w.dot(phi)

    @rule
    def step(self, phi: Floats, row: int, fade: float, alpha: float, delta: float) -> None:
        """e ← fade · e + φ,   w ← w + α δ e / E‖φ‖²"""
        square = np.dot(phi, phi)
        self.updates += 1
        self.mean_square += (square - self.mean_square) / self.updates
        # Dividing by each state's own ‖φ‖² would reweight the states, and on-policy TD could then
        # diverge. It only limits a step that would overshoot.
        unit = max(self.mean_square, alpha * square)
        size = alpha / unit * delta if unit > 0 else 0.0
        for each in range(len(self.w)):
            scale(self.e[each], fade)
            if each == row:
                add_scaled(self.e[each], 1.0, phi)
            add_scaled(self.w[each], size, self.e[each])

    update = fast("step", VECTOR, 0, 0.0, 0.0, 0.0)

    def forget(self) -> None:
        self.e[:] = 0.0
