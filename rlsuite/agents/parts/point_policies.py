"""A fixed policy, for an agent that holds its observations as coordinates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlsuite.agents.parts import fixed_policy
from rlsuite.agents.parts.choosing import count
from rlsuite.approx.features import Lattice
from rlsuite.approx.vectors import copy
from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, rule
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import ActionEncoder, Numbering


class RandomPolicy(Struct):
    _is_saved = False  # it is rebuilt from the settings

    @rule
    def weigh(self, x: Floats, legal: Bools, out: Floats) -> None:
        """Fill `out` with each action's probability."""
        n_legal = count(legal)
        for a in range(len(out)):
            out[a] = legal[a] / n_legal


class TablePolicy(RandomPolicy):
    def __init__(self, table: Floats, seen: Coordinates) -> None:
        self.table, self.lattice = np.array(table, order="C"), Lattice(seen.low, seen.high)

    @rule
    def weigh(self, x: Floats, legal: Bools, out: Floats) -> None:
        copy(self.table[self.lattice.index(x)], out)


class FunctionPolicy(RandomPolicy):
    def __init__(
        self, function: Callable[..., Any], seen: Coordinates, actions: ActionEncoder
    ) -> None:
        self._function, self._seen, self._actions = function, seen, actions

    def weigh(self, x: Floats, legal: Bools, out: Floats) -> None:
        out[:] = fixed_policy.row_of(self._function(self._seen.element(x)), self._actions)


def policy_on_points(policy: Any, seen: Coordinates, actions: ActionEncoder) -> RandomPolicy:
    """From the setting: "random", an array or a function."""
    if isinstance(policy, str):
        return RandomPolicy()
    if callable(policy):
        return FunctionPolicy(policy, seen, actions)
    if not seen.whole:
        raise RlsuiteError("a policy for continuous observations must be a function or a run")
    n_states = Numbering(seen.space, "observation").n
    return TablePolicy(fixed_policy.table_of(policy, n_states, actions), seen)
