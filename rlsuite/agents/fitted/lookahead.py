from typing import Any

import numpy as np
from pydantic import Field

from rlsuite.agents.fitted.batch_agent import BatchAgent, BatchSettings, Ridge
from rlsuite.agents.parts.replay import check_room
from rlsuite.agents.parts.rollouts import LinearDynamics, draw_plans
from rlsuite.agents.settings import Epsilon
from rlsuite.approx.features import OneHot
from rlsuite.approx.linear import LeastSquares
from rlsuite.arrays import Floats
from rlsuite.spaces.actions import Levels, is_continuous

_MOST_LEVELS = 243


class Lookahead(BatchAgent):
    """Model-predictive control: regresses what each action does, and tries plans on that model.

    (r, P(end), s' − s) ≈ Wₐ φ(s),   Q(s,a) = max over plans that start with a of Σ γᵗ P(alive) rₜ

    It takes the best plan's first action, and then plans again.
    Random shooting, as in Nagabandi et al. 2018.
    """

    _usual_features = "polynomial:3"

    class Settings(BatchSettings):
        horizon: int = Field(15, ge=1, le=1000)
        """steps in a plan"""
        plans: int = Field(64, ge=1, le=100_000)
        """plans tried at each step, and at least one for each action"""
        epsilon: Epsilon = "max(0.1,1-t/3000)"
        ridge: Ridge = 1e-3

    def _read_actions(self) -> Any:
        if is_continuous(self.action_space):
            return Levels(self.action_space, self.settings.levels, _MOST_LEVELS)
        return super()._read_actions()

    def setup(self) -> None:
        super().setup()
        settings, n_features = self.settings, self.features.n
        # An average of states' numbers means nothing, so there the model moves a distribution.
        self._on_beliefs = isinstance(self.features, OneHot)
        size = n_features if self._on_beliefs else self._seen.size
        self._regression = LeastSquares(n_features, 2 + size, settings.ridge)
        check_room("plans", settings.plans, max(n_features, settings.horizon))
        plans = draw_plans(self.n_actions, settings.plans, settings.horizon, self.rng)
        self.dynamics = LinearDynamics(self.n_actions, n_features, size, plans)

    def fit_to(self, steps: Any) -> None:
        self.features.fit(steps.x)
        phi = self.features.transform(steps.x)
        state, after, ends = steps.x, steps.x_next, steps.terminated
        if self._on_beliefs:
            # The share that ends just leaves the distribution.
            state, after = phi, self.features.transform(after) * ~ends[:, None]
            ends = np.zeros_like(ends)
        outcomes = np.column_stack([steps.reward, ends, after - state])
        for a in np.unique(steps.action):
            self._regression.fitter(phi[steps.action == a])(outcomes[steps.action == a])
            self.dynamics.weights[a] = self._regression.weights.T
        self.dynamics.keep_within(np.concatenate([state, after]))

    def action_values(self, s: int) -> Floats:
        if not self.fits:
            return np.zeros(self.n_actions)
        if self._on_beliefs:
            return self.dynamics.best_returns(self.dense_phi(s), lambda same: same, self.gamma)
        return self.dynamics.best_returns(self.point(s), self.features.transform, self.gamma)
