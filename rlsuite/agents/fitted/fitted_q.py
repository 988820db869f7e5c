from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator
from scipy import sparse

from rlsuite.agents.approximate import Hidden, ValueAgent
from rlsuite.agents.fitted.batch_agent import BatchAgent, BatchSettings, Ridge
from rlsuite.agents.parts.replay import Batch
from rlsuite.agents.settings import Epsilon
from rlsuite.approx import regression
from rlsuite.approx.features import MAX_FEATURES, OneHot
from rlsuite.approx.graph import ExportError, Graph
from rlsuite.approx.network import NetworkRegressor
from rlsuite.approx.regression import LeastSquares
from rlsuite.arrays import Floats, distinct, row_max
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.features import FeatureEncoder

_SETTLED = 1e-6
_TO_SETTLE = 2000


def _check_model(given: object) -> str | Callable:
    if isinstance(given, str):
        if given not in ("linear", "network"):
            regression.build(given)
        return given
    if callable(given):
        return given
    if not hasattr(given, "get_params"):
        raise ValueError("it must be linear, network or a scikit-learn regressor")
    return regression.describe(given)


class FittedQ(BatchAgent, ValueAgent):
    """Fitted Q iteration: value iteration on a batch of steps, with regression as the backup.

    Qₖ₊₁ ← the fit of (s, a) ↦ r + γ max Qₖ(s',·)

    Each fit goes on from the last one's Q.
    Ernst, Geurts & Wehenkel 2005; Riedmiller 2005.
    """

    cure_for_divergence = "lower gamma, raise ridge, or choose features that average, such as rbf"

    class Settings(BatchSettings):
        model: Annotated[str | Callable, PlainValidator(_check_model)] = "linear"
        """linear, network, or a scikit-learn regressor: ExtraTreesRegressor(n_estimators=20)"""
        iterations: int = Field(100, ge=1, le=10**6)
        """most backups in each fit"""
        epsilon: Epsilon = "max(0.1,1-step/10000)"
        ridge: Ridge = 1e-3
        hidden: Hidden = [64, 64]  # noqa: RUF012

    @classmethod
    def settings_for_batch(
        cls, n: int, seen: Coordinates, given: dict[str, object]
    ) -> dict[str, object]:
        """A table's backups are cheap, and no later fit will go on with them."""
        is_plain = not given.keys() & {"model", "features"} and seen.count <= MAX_FEATURES
        more = {"iterations": _TO_SETTLE} if is_plain else {}
        return more | super().settings_for_batch(n, seen, given)

    def _make_encoder(self) -> FeatureEncoder:
        self._usual_features = "rbf" if self.settings.model == "linear" else "coordinates"
        return super()._make_encoder()

    def setup(self) -> None:
        super().setup()
        self.models = [self._make_model() for _ in range(self.n_actions)]

    def why_not_fused(self) -> str | None:
        if isinstance(self.models[0], regression.ScikitRegressor):
            return "a scikit-learn model runs in Python"
        return super().why_not_fused()

    def _make_model(self) -> Any:
        if self.settings.model == "linear":
            return LeastSquares(self.features.n, 1, self.settings.ridge, self._is_table())
        if self.settings.model == "network":
            return NetworkRegressor([self.features.n, *self.settings.hidden, 1], self.rng)
        return regression.ScikitRegressor(self.settings.model, self.rng)

    def _is_table(self) -> bool:
        return self.settings.model == "linear" and isinstance(self.features, OneHot)

    def action_values(self, s: int) -> Floats:
        if self._is_table():
            return np.array([model.weights[self.phi.indices[s, 0], 0] for model in self.models])
        return self._q(self.dense_phi(s)[None])[0]

    def _q(self, phi: Floats) -> Floats:
        return np.concatenate([model.predict(phi) for model in self.models], axis=1)

    def fit_to(self, steps: Batch) -> None:
        if self._is_table():
            self._fit_table(steps)
            return
        targets = self.backup(steps, self.features.transform(steps.x_next))
        self.features.fit(steps.x)
        phi_next = self.features.transform(steps.x_next)
        rows = {a: np.flatnonzero(steps.action == a) for a in np.unique(steps.action)}
        fits = {a: self.models[a].fitter(self.features.transform(steps.x[rows[a]])) for a in rows}
        for _ in range(self.settings.iterations):
            for a, fit in fits.items():
                fit(targets[rows[a], None])
            if self._is_over(targets, targets := self.backup(steps, phi_next)):
                break

    def _is_over(self, before: Floats, after: Floats) -> bool:
        self.check_size(np.abs(after).max())
        return self.has_diverged or np.abs(after - before).max() <= _SETTLED * self.largest_reward

    def backup(self, steps: Batch, phi_next: Floats) -> Floats:
        future = np.where(steps.legal_next, self._q(phi_next), -np.inf).max(axis=1)
        if self.gamma < 1:
            # No return lies outside these, and a regressor that says so would feed on its error.
            low, high = min(steps.reward.min(), 0), max(steps.reward.max(), 0)
            future = future.clip(low / (1 - self.gamma), high / (1 - self.gamma))
        return steps.reward + self.gamma * np.where(steps.terminated, 0.0, future)

    def _fit_table(self, steps: Batch) -> None:
        """On one-hot features the fit is each pair's mean target, so like steps are merged."""
        assert isinstance(self.features, OneHot)
        s, s_next = map(self.features.lattice.indices, (steps.x, steps.x_next))
        firsts, arrival = distinct(np.column_stack([s_next, np.packbits(steps.legal_next, axis=1)]))
        pairs, pair = np.unique(s * self.n_actions + steps.action, return_inverse=True)
        share = 1 / (np.bincount(pair) + self.settings.ridge)
        reward = np.bincount(pair, steps.reward) * share
        leads_to = sparse.csr_array((~steps.terminated * share[pair], (pair, arrival)))
        s_next, barred = s_next[firsts], np.where(steps.legal_next[firsts], 0.0, -np.inf)
        q = np.hstack([model.weights for model in self.models])

        def backup() -> Floats:
            return reward + self.gamma * (leads_to @ row_max(q[s_next] + barred))

        targets = backup()
        for _ in range(self.settings.iterations):
            q.flat[pairs] = targets
            if self._is_over(targets, targets := backup()):
                break
        for a, model in enumerate(self.models):
            model.weights = q[:, [a]].copy()

    def _export_outputs(self, g: Graph, x: str) -> str:
        if self.settings.model == "linear":
            return self.features.export_product(g, x, np.hstack([m.weights for m in self.models]))
        if self.settings.model != "network":
            raise ExportError("its model is scikit-learn's, and its observations are not finite")
        return g.joined("outputs", *(m.network.export(g, x, self.features) for m in self.models))
