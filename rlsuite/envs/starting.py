"""Starts a world's episodes in a chosen state, or in any state."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlsuite.arrays import rows_of_entries
from rlsuite.errors import RlsuiteError
from rlsuite.models.absorbing import Model
from rlsuite.models.mdp import MDP, Geometry

ANYWHERE = "anywhere"


def asked_state(options: Mapping[str, Any] | None) -> Any:
    """The state that the `options` of a reset ask for, or None."""
    if others := [key for key in options or {} if key != "state"]:
        warnings.warn(f"reset ignores the option {others[0]!r}; it takes 'state'", stacklevel=3)
    return (options or {}).get("state")


def number_of(mdp: MDP, state: Any) -> int:
    """A whole number is a state's number. Anything else is its name, its value or its cell."""
    if isinstance(state, int | np.integer) and not isinstance(state, bool):
        if 0 <= state < mdp.n_states:
            return int(state)
        raise RlsuiteError(f"there is no state {state}; they run from 0 to {mdp.n_states - 1:,}")
    wanted = tuple(np.ravel(state).tolist()) if isinstance(state, np.ndarray) else state
    wanted = tuple(wanted) if isinstance(wanted, list) else wanted
    cells = mdp.geometry.positions if isinstance(mdp.geometry, Geometry) else None
    known: Any = mdp.states if cells is None else [*map(tuple, cells.tolist())]
    if wanted in known and not isinstance(known, range):
        return known.index(wanted)
    if isinstance(wanted, tuple) and str(wanted) in known:
        return known.index(str(wanted))
    example = "" if isinstance(known, range) else f", or a state such as {known[0]!r}"
    raise RlsuiteError(
        f"there is no state {state!r:.60}; give a number from 0 to {mdp.n_states - 1:,}{example}"
    )


def starting_in(mdp: Model, where: Any) -> Model:
    """The same world, whose episodes start in one state, or in any that is not terminal."""
    chosen = np.zeros(mdp.n_states, np.bool_)
    if isinstance(where, str) and where == ANYWHERE:
        origin = rows_of_entries(mdp.offsets) // mdp.n_actions
        chosen[origin[~mdp.terminated | (mdp.reward != 0) | (mdp.next_state != origin)]] = True
        chosen |= mdp.start > 0
    else:
        chosen[number_of(mdp, where)] = True
    return dataclasses.replace(mdp, start=chosen / chosen.sum())
