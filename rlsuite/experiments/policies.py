"""What a run records of its policy: text for each state beside the optimum, and a heat map."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Ints
from rlsuite.envs.checking import described
from rlsuite.envs.description import describe
from rlsuite.models.mdp import MDP
from rlsuite.planning.solving import optimum
from rlsuite.plotting.parts import Selection
from rlsuite.plotting.policy_map import PolicyMap
from rlsuite.policies.forms import policy_of

_MOST_CELLS, _MOST_ROWS, _MOST_MAPPED = 2500, 1000, 5000


def can_map(mdp: MDP | None) -> bool:
    return mdp is None or mdp.n_states <= _MOST_MAPPED


def maps_of(agent: Any, env: gym.Env, mdp: MDP | None) -> dict[str, Any]:
    """The agent's heat map and the optimal one, or else why there is none."""
    too_many = {"no_map": f"it has over {_MOST_MAPPED:,} states"}
    if not can_map(mdp):
        return too_many
    try:
        found = {"map": PolicyMap.of_policy(policy_of(agent, env), mdp, env, Selection()).as_data()}
        if mdp:
            found["optimal_map"] = PolicyMap.of_solution(optimum(mdp), mdp, env).as_data()
    except Exception as error:  # it is asked about observations that may never occur
        return {"no_map": described(error)}
    return found if len(found["map"]["actions"]) <= _MOST_MAPPED else too_many


def policy_entry(policy: Ints, env: gym.Env, mdp: MDP) -> dict[str, Any] | None:
    """None if it is too large to show. `policy` is −1 where the action is a matter of chance."""
    layout = describe(env).layout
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
