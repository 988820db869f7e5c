"""Plays plans out in a linear model of the world."""

from collections.abc import Callable

import numpy as np

from rlsuite.arrays import Floats, check_table_size
from rlsuite.jit import Struct, compiled


class LinearDynamics(Struct):
    """`weights[a] @ φ` is the reward, the chance of ending, and the change in each coordinate."""

    def __init__(self, n_actions: int, n_features: int, size: int, plans: np.ndarray) -> None:
        check_table_size(n_features * size, n_actions)
        self.weights = np.zeros((n_actions, 2 + size, n_features))
        self.low, self.high = np.zeros(size), np.zeros(size)
        self.plans = plans
        self.scratch_outcome = np.zeros(2 + size)

    def keep_within(self, states: Floats) -> None:
        """The model knows nothing of what lies beyond the states that it was fitted to."""
        self.low, self.high = states.min(axis=0), states.max(axis=0)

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
