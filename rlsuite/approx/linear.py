"""Linear regression by least squares."""

from collections.abc import Callable

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct

MAX_INPUTS = 5000


class LeastSquares(Struct):
    """w = (XᵀX + λI)⁻¹ Xᵀy, which minimises ‖Xw − y‖² + λ‖w‖²."""

    def __init__(self, inputs: int, outputs: int, ridge: float, is_table: bool = False) -> None:
        """The owner of a table of one-hot features sets its weights, so it may be larger."""
        if inputs > MAX_INPUTS and not is_table:
            raise RlsuiteError(
                f"least squares takes at most {MAX_INPUTS:,} features, and these are {inputs:,}; "
                "choose smaller features"
            )
        self.weights = np.zeros((inputs, outputs))
        self._ridge = ridge

    def fitter(self, points: Floats) -> Callable[[Floats], None]:
        """A function that fits (n, outputs) targets at these points. Calling it again is cheap."""
        spread, axes = np.linalg.eigh(points.T @ points)
        # Rounding must not turn a direction that the points never take into a huge weight.
        gain = (spread > 1e-14 * spread[-1]) / (np.abs(spread) + self._ridge)

        def fit(targets: Floats) -> None:
            self.weights = axes @ (gain[:, None] * (axes.T @ (points.T @ targets)))

        return fit

    def predict(self, points: Floats) -> Floats:
        return points @ self.weights
