"""A POMDP that lasts a fixed number of steps, as one whose state includes the step's number."""

import dataclasses

import numpy as np

from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP

MAX_HORIZON = 1000
MAX_ENTRIES = 2_000_000  # in its transitions and emissions, over all the steps


def unrolled(pomdp: POMDP, horizon: int) -> POMDP:
    """State t·S + s is state s at step t. The last step ends the episode."""
    S, A = pomdp.n_states, pomdp.n_actions
    longest = int(
        np.clip(MAX_ENTRIES // (len(pomdp.mdp.reward) + pomdp.emissions.nnz), 1, MAX_HORIZON)
    )
    if not isinstance(horizon, int | np.integer) or not 0 <= horizon <= longest:
        raise RlsuiteError(
            f"horizon is {horizon}; for a POMDP of this size it must be a whole number from 0 to "
            f"{longest:,}, so shorten it, or drop it and use a gamma below 1"
        )
    steps = max(int(horizon), 1)  # no steps are worth what one is that pays nothing
    t, (s, a) = np.arange(steps)[:, None], np.divmod(pomdp.row_of_outcome, A)
    mdp = MDP.from_outcomes(
        steps * S,
        A,
        state=t * S + s,
        action=a,
        next_state=np.minimum(t + 1, steps - 1) * S + pomdp.mdp.next_state,
        probability=pomdp.mdp.probability,
        reward=pomdp.mdp.reward if horizon else 0.0,
        terminated=pomdp.mdp.terminated | (t == steps - 1),
        start=np.pad(pomdp.start, (0, (steps - 1) * S)),
        gamma=pomdp.gamma,
        action_names=pomdp.mdp.action_names,
    )
    rows = np.tile(np.arange(A * S).reshape(A, S), steps).ravel()
    hidden = dataclasses.replace(
        pomdp.observation_model, emissions=pomdp.emissions[rows], rewards=None
    )
    return POMDP(dataclasses.replace(mdp, observation=hidden))
