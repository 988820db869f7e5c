"""The regressors of fitted agents: least squares, and scikit-learn's, which are saved as data."""

import ast
import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError, one_line, unknown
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


_EXAMPLE = "ExtraTreesRegressor(n_estimators=20)"


@functools.cache
def _regressors() -> dict[str, type]:
    try:
        from sklearn.utils import all_estimators
    except ImportError:
        raise RlsuiteError(
            "a model other than linear or network needs scikit-learn; in rlsuite's source folder, "
            'run: pip install ".[sklearn]"'
        ) from None
    return dict(all_estimators("regressor"))


def build(text: str) -> Any:
    """The regressor that `text` describes. It is parsed, and never run as Python."""
    try:
        match ast.parse(text.strip(), mode="eval").body:
            case ast.Name(name):
                given = {}
            case ast.Call(ast.Name(name), [], keywords):
                given = {str(each.arg): ast.literal_eval(each.value) for each in keywords}
            case _:
                raise SyntaxError
    except (SyntaxError, ValueError):
        raise RlsuiteError(f"write a regressor with plain values, such as {_EXAMPLE}") from None
    if name not in _regressors():
        see = f"choose linear, network, or one of scikit-learn's, such as {_EXAMPLE}"
        raise unknown("regressor", name, ["linear", "network", *_regressors()], see)
    try:
        return _regressors()[name](**given)
    except TypeError as error:
        raise RlsuiteError(str(error)) from None


def describe(regressor: Any) -> str | Callable[[], Any]:
    """Text that `build` reads or, where no text can (as for a pipeline), a function."""
    cls = type(regressor)
    if _regressors().get(cls.__name__) is cls:
        given = ", ".join(f"{key}={value!r}" for key, value in regressor.get_params().items())
        with contextlib.suppress(RlsuiteError):
            build(text := f"{cls.__name__}({given})")
            return text
    from sklearn.base import clone

    return functools.partial(clone, regressor)


class ScikitRegressor(Struct):
    """Keeps the data of its last fit in place of the model, and refits when that is restored."""

    growing = ("points", "targets")

    def __init__(self, model: str | Callable[[], Any], rng: np.random.Generator) -> None:
        self._make = functools.partial(build, model) if isinstance(model, str) else model
        self.seed = int(rng.integers(2**31))
        self.points, self.targets = np.zeros((0, 0)), np.zeros((0, 1))
        self._fitted: tuple[Any, Any] = (None, None)

    def fitter(self, points: Floats) -> Callable[[Floats], None]:
        def fit(targets: Floats) -> None:
            self.points, self.targets = points, targets
            self._refit()

        return fit

    def _refit(self) -> None:
        model = self._make()
        try:
            unseeded = [
                name
                for name, value in model.get_params().items()
                if name.endswith("random_state") and value is None
            ]
            model.set_params(**dict.fromkeys(unseeded, self.seed))
            model.fit(self.points, self.targets[:, 0])
        except (AttributeError, TypeError, ValueError) as error:
            raise self._failure(model, error) from error
        self._fitted = (self.targets, model)

    def predict(self, points: Floats) -> Floats:
        if not len(self.targets):
            return np.zeros((len(points), 1))
        if self._fitted[0] is not self.targets:
            self._refit()
        try:
            return np.asarray(self._fitted[1].predict(points), np.float64).reshape(-1, 1)
        except ValueError as error:
            raise self._failure(self._fitted[1], error) from error

    def _failure(self, model: Any, error: Exception) -> RlsuiteError:
        return RlsuiteError(
            f"{type(model).__name__} failed on {len(self.points):,} points "
            f"({one_line(error):.200}); change the model setting"
        )
