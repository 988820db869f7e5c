"""An agent's values as people are shown them.

In a grid's exit every action does the same, but an agent learns each apart. The best of them would
be one that it has not tried yet, so the exit is shown with the value of the one that it tried most.
"""

from typing import Any

import numpy as np

from rlsuite.agents.tabular.control.active_agent import ActiveAgent
from rlsuite.arrays import Floats, Ints
from rlsuite.envs.grid import Grid
from rlsuite.evaluation.measures import learned_values, rows_by_state
from rlsuite.models.mdp import MDP


def exit_values(agent: Any, mdp: MDP) -> tuple[Ints, Floats]:
    """The states where the action does not matter, in order, and the value to show for each."""
    if not (isinstance(agent, ActiveAgent) and isinstance(mdp.geometry, Grid)):
        return np.zeros(0, np.int64), np.zeros(0)
    states, all_rows = np.flatnonzero(mdp.geometry.ignores_action), rows_by_state(agent, mdp)
    rows = states if isinstance(all_rows, slice) else np.take(all_rows, states)
    return states, agent.q_values[rows, agent.visits[rows].argmax(axis=1)]


def shown_values(agent: Any, mdp: MDP) -> Floats | None:
    """(S,), and NaN where the agent has not been."""
    if not (learned := learned_values(agent, mdp)):
        return None
    values, (exits, worth) = learned[0].copy(), exit_values(agent, mdp)
    values[exits] = worth
    return np.where(learned[1], values, np.nan)
