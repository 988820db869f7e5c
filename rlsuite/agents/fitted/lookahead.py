from collections.abc import Callable

import numpy as np
from pydantic import Field

from rlsuite.agents.fitted.batch_agent import BatchAgent, BatchSettings, Ridge
from rlsuite.agents.parts.replay import Batch, check_room
from rlsuite.agents.settings import Epsilon
from rlsuite.approx.features import OneHot
from rlsuite.approx.regression import LeastSquares
from rlsuite.arrays import Floats, check_table_size
from rlsuite.jit import Struct, compiled
from rlsuite.spaces.numbering import ActionEncoder, Levels, is_continuous

_MOST_LEVELS = 243


class LinearDynamics(Struct):
    """`weights[a] @ φ` is the reward, P(end), and the change in each coordinate."""

    def __init__(self, n_actions: int, n_features: int, size: int, plans: np.ndarray) -> None:
        check_table_size(n_features * size, n_actions)
        self.weights = np.zeros((n_actions, 2 + size, n_features))
        self.low, self.high = np.zeros(size), np.zeros(size)
        self.plans = plans
        self.scratch_outcome = np.zeros(2 + size)

    def best_returns(self, state: Floats, phi: Callable[[Floats], Floats], gamma: float) -> Floats:
        """For each action, the return of the best plan that starts with it."""
        horizon, n_plans = self.plans.shape
        states, alive, returns = np.tile(state, (n_plans, 1)), np.ones(n_plans), np.zeros(n_plans)
        for t in range(horizon):
            self._advance(t, phi(states), states, alive, returns, gamma)
        return returns.reshape(-1, len(self.weights)).max(axis=0)

    @compiled
    def _advance(
        self, t: int, phi: Floats, states: Floats, alive: Floats, returns: Floats, gamma: float
    ) -> None:
        outcome = self.scratch_outcome
        for plan in range(len(states)):
            np.dot(self.weights[self.plans[t, plan]], phi[plan], outcome)
            returns[plan] += alive[plan] * outcome[0]
            alive[plan] *= gamma * min(max(1 - outcome[1], 0.0), 1.0)
            for i in range(len(self.low)):
                moved = states[plan, i] + outcome[2 + i]
                states[plan, i] = min(max(moved, self.low[i]), self.high[i])


def draw_plans(n_actions: int, n_plans: int, horizon: int, rng: np.random.Generator) -> np.ndarray:
    """(horizon, plans). Drawn once, so that planning is the same whenever it is asked for.

    Every first action is followed by the same continuations, so that luck favours none. These
    range from changing action at every step to never changing it.
    """
    n_tails = max(1, n_plans // n_actions)
    tails = rng.integers(n_actions, size=(horizon, n_tails))
    keeps = rng.random(tails.shape) < np.linspace(0, 1, n_tails) ** 0.5
    for t in range(1, horizon):
        tails[t] = np.where(keeps[t], tails[t - 1], tails[t])
    plans = np.repeat(tails, n_actions, axis=1)
    plans[0] = np.tile(np.arange(n_actions), n_tails)
    return plans


class Lookahead(BatchAgent):
    """Model-predictive control: regresses what each action does, and tries plans on that model.

    (r, P(end), s' − s) ≈ Wₐ φ(s),   Q(s,a) = max over plans that start with a of Σ γᵗ P(alive) rₜ

    It takes the best plan's first action, and then plans again.
    Random shooting, as in Nagabandi et al. 2018.
    """

    _usual_features = "polynomial:3"
    _why_no_graph = "it plans anew at each step, and its observations are not finite"

    class Settings(BatchSettings):
        horizon: int = Field(15, ge=1, le=1000)
        """steps in a plan"""
        plans: int = Field(64, ge=1, le=100_000)
        """plans tried at each step, and at least one for each action"""
        epsilon: Epsilon = "max(0.1,1-step/3000)"
        ridge: Ridge = 1e-3

    def _make_action_encoder(self) -> ActionEncoder:
        if is_continuous(self.action_space):
            return Levels(self.action_space, self.settings.levels, _MOST_LEVELS)
        return super()._make_action_encoder()

    def setup(self) -> None:
        super().setup()
        settings, n_features = self.settings, self.features.n
        # An average of states' numbers means nothing, so there the model moves a distribution.
        self._on_beliefs = isinstance(self.features, OneHot)
        size = n_features if self._on_beliefs else self.encoder.coordinates.size
        self._regression = LeastSquares(n_features, 2 + size, settings.ridge)
        check_room("plans", settings.plans, max(n_features, settings.horizon))
        plans = draw_plans(self.n_actions, settings.plans, settings.horizon, self.rng)
        self.dynamics = LinearDynamics(self.n_actions, n_features, size, plans)

    def fit_to(self, steps: Batch) -> None:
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
        # The model knows nothing of what lies beyond the states that it was fitted to.
        seen = np.concatenate([state, after])
        self.dynamics.low, self.dynamics.high = seen.min(axis=0), seen.max(axis=0)

    def action_values(self, s: int) -> Floats:
        if not self.fits:
            return np.zeros(self.n_actions)
        if self._on_beliefs:
            return self.dynamics.best_returns(self.dense_phi(s), lambda same: same, self.gamma)
        return self.dynamics.best_returns(self.point(s), self.features.transform, self.gamma)
