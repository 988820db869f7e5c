"""Backward induction, for a fixed number of steps (Puterman §4.5)."""

from collections.abc import Callable

import numpy as np

from rlsuite.arrays import MAX_TABLE_ENTRIES, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import action_values
from rlsuite.planning.problem import imprecise
from rlsuite.planning.rounding import backup_error

_MAX_HORIZON = 1_000_000


def backward_induction(
    mdp: MDP, horizon: int, show: Callable[[Floats], object]
) -> tuple[Floats, Ints, float]:
    """V_H = 0, and V_t = T*V_(t+1). Returns the first Q, each step's policy, and an error bound."""
    longest = min(_MAX_HORIZON, MAX_TABLE_ENTRIES // mdp.n_states)
    if not isinstance(horizon, int | np.integer) or not 0 <= horizon <= longest:
        raise RlsuiteError(f"horizon is {horizon}; it must be a whole number from 0 to {longest:,}")
    values, q = np.zeros(mdp.n_states), np.where(mdp.legal, 0.0, -np.inf)
    policies = np.zeros((horizon, mdp.n_states), np.int64)
    (fixed, relative), largest, bound = backup_error(mdp), 0.0, 0.0
    for t in reversed(range(horizon)):
        q = action_values(mdp, values)
        values, policies[t] = q.max(axis=1), q.argmax(axis=1)
        largest = max(largest, float(np.abs(values).max()))
        if largest == np.inf:
            raise imprecise(mdp, np.isinf(values))
        bound = mdp.gamma * bound + fixed + relative * largest
        show(values)
    return q, policies, bound
