"""Linear regression, a point at a time and all at once."""

from collections.abc import Callable

import numpy as np

from rlsuite.approx.kernels import VECTOR, add_scaled, fast_function
from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, rule

MAX_INPUTS = 5000


@rule
def normalised(alpha: float, x: Floats) -> float:
    """α / ‖x‖²: the step that removes the share α of the error at x, whatever the scale of x."""
    length = np.dot(x, x)
    return alpha / length if length > 0 else 0.0


@rule
def _lms(weights: Floats, x: Floats, target: float, alpha: float) -> float:
    """Widrow-Hoff: w ← w + α (y − w·x) x / ‖x‖². Returns the error before the step."""
    error = target - np.dot(weights, x)
    add_scaled(weights, normalised(alpha, x) * error, x)
    return error


lms = fast_function(_lms, VECTOR, VECTOR, 0.0, 0.0)


class LeastSquares(Struct):
    """w = (XᵀX + λI)⁻¹ Xᵀy, which minimises ‖Xw − y‖² + λ‖w‖²."""

    def __init__(self, inputs: int, outputs: int, ridge: float) -> None:
        if inputs > MAX_INPUTS:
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
