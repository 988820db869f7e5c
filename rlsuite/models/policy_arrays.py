"""Checks a policy given as an array."""

import numpy as np
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import SUM_TOLERANCE


def as_probabilities(policy: ArrayLike, n_states: int, n_actions: int) -> Floats:
    """π(a|s) as (S, A), from that or from one action a state."""
    shapes = f"({n_states},) of actions or ({n_states}, {n_actions}) of probabilities"
    try:
        table = np.array(policy, np.float64)
    except (TypeError, ValueError):
        raise RlsuiteError(f"a policy must be an array: {shapes}") from None
    if table.shape == (n_states,):
        one_hot = table[:, None] == np.arange(n_actions)
        if (bad := ~one_hot.any(axis=1)).any():
            raise RlsuiteError(
                f"the policy takes action {table[bad][0]:g} in state {bad.argmax()}; "
                f"actions are whole numbers from 0 to {n_actions - 1}"
            )
        return one_hot.astype(np.float64)
    if table.shape != (n_states, n_actions):
        raise RlsuiteError(f"the policy has shape {table.shape}; this world needs {shapes}")
    totals = table.sum(axis=1)
    if (bad := ~(np.abs(totals - 1) <= SUM_TOLERANCE) | (table < 0).any(axis=1)).any():
        raise RlsuiteError(
            f"the policy's probabilities in state {bad.argmax()} sum to {totals[bad][0]:g}; "
            "they must be non-negative and sum to 1"
        )
    return table / totals[:, None]


def legal_probabilities(mdp: MDP, policy: ArrayLike) -> Floats:
    table = as_probabilities(policy, mdp.n_states, mdp.n_actions)
    if (illegal := (table > 0) & ~mdp.legal).any():
        s, a = np.argwhere(illegal)[0]
        raise RlsuiteError(
            f"the policy takes action {mdp.name_of_action(a)} in state {mdp.name_of_state(s)}, "
            "where it is illegal; choose among mdp.legal"
        )
    return table
