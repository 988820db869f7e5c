"""A policy that goes by the observation, from the optimum of a model whose states look alike."""

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.models.graphs import mix_rows
from rlsuite.models.mdp import MDP

_LONGEST, _UNREACHED, _TIED = 2000, 1e-12, 1e-9


def by_observation(mdp: MDP, shown: Ints, policies: Ints, q: Floats) -> tuple[Ints, Ints]:
    """For each row of `policies`, one that acts alike in states that are `shown` alike. Also, for
    each observation, the state in which it is most often met.

    π(o) = argmax_a Σ d(s) [Q*(s,a) − V*(s)] over the states that show o, where d is the optimal
    policy's occupancy. With a horizon it is the action that has most of d at that step.
    """
    actions, chosen, total = np.arange(mdp.n_actions), [], np.zeros(mdp.n_states)
    with np.errstate(invalid="ignore"):
        regret = np.nan_to_num(q.max(axis=1, keepdims=True) - q, posinf=1e100)
    now, is_stationary = mdp.start, mdp.horizon is None
    for policy in policies:
        is_taken, weight = actions == policy[:, None], _UNREACHED * mdp.is_live
        moves = mix_rows(mdp.transitions, is_taken).T.tocsr()
        for _ in range(_LONGEST if is_stationary else 1):
            weight, now = weight + now, mdp.gamma * (moves @ now)
            if now.sum() < _UNREACHED:
                break
        merit = np.zeros((shown.max() + 1, mdp.n_actions))
        each = _TIED * is_taken - regret if is_stationary else is_taken
        np.add.at(merit, shown, weight[:, None] * each)
        chosen.append(merit.argmax(axis=1)[shown])
        total += weight
    order = np.lexsort((-total, shown))
    followed = np.array(chosen)
    is_legal = mdp.legal[np.arange(mdp.n_states), followed]
    return np.where(is_legal, followed, policies), order[np.diff(shown[order], prepend=-1) > 0]
