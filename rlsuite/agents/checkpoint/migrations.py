"""Brings an agent's saved state up to today's format.

To add, rename or reshape an attribute of a built-in agent, append a migration to `_MIGRATIONS`,
and store a sample of the new format in tests/release.
"""

from typing import Any

import numpy as np

from rlsuite.errors import RlsuiteError
from rlsuite.jit import is_ours

State = dict[str, Any]
KEY = "_format"  # format 1 has none


def _from_1(agent: Any, state: State) -> None:
    """Agents on features joined the tabular agents' life cycle, and some parts were renamed."""
    bases = {cls.__name__ for cls in type(agent).__mro__ if is_ours(cls)}
    if "ApproximateAgent" not in bases:
        return
    point, mask = state["here"], state["legal"]
    is_open = not np.isnan(point[0])
    state["here"] = 0 if is_open else -1
    state["points"], state["legal"] = np.zeros((3, len(point))), np.ones((4, len(mask)), np.bool_)
    state["points"][0], state["legal"][0] = np.nan_to_num(point), mask

    if "LinearControl" in bases:
        state |= state.pop("q")
    if "LinearTD" in bases:
        u = state.pop("u")
        state |= u | {"w": u["w"][0], "e": u["e"][0]}
    if "FittedQ" in bases:
        state["models"] = [state.pop(f"model{a}") for a in range(state["n_actions"])]
    for old, new in ("memory", "buffer"), ("imagination", "dynamics"):
        if old in state:
            state[new] = state.pop(old)
    for name in state.keys() & {"buffer", "episode", "recent"}:
        state[name] = state[name] | {"is_last": np.zeros_like(state[name]["terminated"])}
    if "DQN" in bases:
        _mark_episode_ends(state["buffer"], agent.settings.memory, is_open)


def _mark_episode_ends(buffer: State, capacity: int, is_open: bool) -> None:
    """Format 1 took an episode to go on wherever a step starts at the last one's end."""
    if size := min(buffer["added"], capacity):
        jumps = (buffer["x_next"][:size] != np.roll(buffer["x"][:size], -1, axis=0)).any(axis=1)
        buffer["is_last"][:size] = jumps | buffer["terminated"][:size]
        buffer["is_last"][(buffer["added"] - 1) % size] = not is_open


_MIGRATIONS = [_from_1]
FORMAT = len(_MIGRATIONS) + 1


def upgraded(agent: Any, saved: State) -> State:
    state = dict(saved)
    if (found := state.pop(KEY, 1)) > FORMAT:
        raise RlsuiteError(f"this state has format {found}, newer than {FORMAT}; upgrade rlsuite")
    for migrate in _MIGRATIONS[found - 1 :]:
        migrate(agent, state)
    return state
