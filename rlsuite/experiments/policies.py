"""A policy beside the optimal one, as the text that the report shows for each state."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Ints
from rlsuite.envs.grid.layout import layout_of
from rlsuite.mdp.model import MDP
from rlsuite.mdp.scoring import optimum

_MOST_CELLS, _MOST_ROWS = 2500, 1000


def describe(policy: Ints, env: gym.Env, mdp: MDP) -> dict[str, Any] | None:
    """None if it is too large to show. `policy` is −1 where the action is a matter of chance."""
    layout = layout_of(env)
    if layout.state_at.size > _MOST_CELLS if layout else mdp.n_states > _MOST_ROWS:
        return None
    best, states = optimum(mdp), range(mdp.n_states)
    if layout:
        marks, names = layout.marks, list(layout.arrows)
    else:
        is_over = (mdp.ending == mdp.legal).all(axis=1) & ~mdp.expected_reward.any(axis=1)
        marks = dict.fromkeys(np.flatnonzero(is_over).tolist(), "·")
        names = [mdp.name_of_action(a) for a in range(mdp.n_actions)]

    def text(actions: Ints) -> list[str]:
        return [marks.get(s) or ("?" if actions[s] < 0 else names[actions[s]]) for s in states]

    worse = (policy >= 0) & (best.q_values[states, policy] < best.q_values.max(axis=1) - 1e-7)
    where = {"map": layout.state_at.tolist()} if layout else {}
    return (where or {"states": [mdp.name_of_state(s) for s in states]}) | {
        "learned": text(policy),
        "optimal": text(best.policy),
        "worse": [s for s in np.flatnonzero(worse).tolist() if s not in marks],
    }
