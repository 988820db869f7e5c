"""What is known of each state, and the layers that colour it."""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.models.mdp import MDP
from rlsuite.planning.solution import Solution
from rlsuite.viewer.scales import Scale, extent, rounded_out

TITLES = {
    "values": "Value of each state",
    "q": "Q-value of each action",
    "actions": "Best action in each state",
    "visits": "Visits to each state",
    "error": "Value minus the exact value",
    "belief": "Belief: chance of each state",
    "world": "The world",
}
# In a larger world the exact values dwarf what has been learned for most of a run.
_MOST_STATES_ON_EXACT_SCALE = 2000


class Layer(NamedTuple):
    numbers: Floats  # a copy: (n, 1), or (n, A) for the Q layer; NaN where nothing is known
    scale: Scale
    is_plain: bool = False  # whether it has no numbers, and leaves the world its own colours


@dataclasses.dataclass
class Tables:
    """Each has a row for each state, or is None. They may be an agent's own, so are only read.

    Methods take the states in view, which keeps a frame's cost independent of the world's size.
    """

    q: Floats | None = None
    values: Floats | None = None  # if None, the best of q
    policy: np.ndarray | None = None  # (S,) actions, or (S, A) preferences among them
    visits: Ints | None = None
    exact: Floats | None = None
    belief: Floats | None = None  # where the state is hidden
    legal: Bools | None = None  # if None, every action is
    # The states where the action does not matter, in order, and the value to show for each.
    exits: tuple[Ints, Floats] | None = None

    @property
    def n_states(self) -> int:
        return next(
            (len(t) for t in (self.q, self.values, self.policy, self.belief) if t is not None), 0
        )

    def lacks(self, layer: str) -> str | None:
        """Why a layer cannot be shown."""
        if layer == "q" and self.q is None:
            return "There are no Q-values here."
        if layer in ("values", "error") and self.q is None and self.values is None:
            return "There are no values here."
        if layer == "actions" and self.policy is None:
            return "There is no policy here."
        if layer == "visits" and self.visits is None:
            return "Visits are not counted here."
        if layer == "error" and self.exact is None:
            return "The exact values are not known here."
        if layer == "belief" and self.belief is None:
            return "The state is not hidden here."
        return None

    def q_at(self, states: Ints) -> Floats:
        assert self.q is not None
        return self._as_shown(states, self._where_legal(states, self.q))

    def values_at(self, states: Ints) -> Floats:
        if self.values is not None:
            return self._as_shown(states, self.values.take(states))
        assert self.q is not None
        best = functools.reduce(np.fmax, self._where_legal(states, self.q).T)
        return self._as_shown(states, best)

    def actions_at(self, states: Ints) -> Ints:
        """The best action, or −1 where there is no preference yet."""
        if self.policy is None:
            return np.full(len(states), -1)
        if self.policy.ndim == 1:
            return self.policy.take(states)
        liking = self._where_visited(states, self._where_legal(states, self.policy))
        best, worst = (functools.reduce(pick, liking.T) for pick in (np.fmax, np.fmin))
        is_decided = (best > worst) | ((liking == liking).sum(axis=1) == 1)
        return np.where(is_decided, (liking == best[:, None]).argmax(axis=1), -1)

    def layer(self, layer: str, states: Ints) -> Layer:
        if layer == "world" or self.lacks(layer):
            return Layer(np.full((len(states), 1), np.nan), Scale(), is_plain=True)
        if layer == "belief":
            assert self.belief is not None
            most = next(top for top in (0.02, 0.2, 1.0) if self.belief.max() <= top + 1e-9)
            return Layer(self.belief.take(states)[:, None], Scale("chance", 0, most))
        if layer == "actions":
            assert self.policy is not None
            table, actions = self.policy if self.q is None else self.q, self.actions_at(states)
            last = table.shape[1] - 1 if table.ndim == 2 else int(table.max())
            numbers = np.where(actions < 0, np.nan, actions)[:, None]
            return Layer(numbers, Scale("action", 0, max(last, 1)))
        if layer == "visits":
            assert self.visits is not None
            visits = self.visits.take(states)[:, None]
            hundreds = math.ceil(math.log10(visits.max(initial=2)) / 2)
            return Layer(np.where(visits > 0, visits, np.nan), Scale("count", 1, 100.0**hundreds))
        values = self.values_at(states)
        if layer == "error":
            assert self.exact is not None
            with np.errstate(invalid="ignore"):
                errors = values - self.exact.take(states)
            # The floor keeps rounding from being painted as a large error.
            floor = 0.01 * max(*map(abs, rounded_out(*extent(values))))
            limit = rounded_out(0, max(extent(np.abs(errors))[1], floor))[1]
            return Layer(errors[:, None], Scale("error", -limit, limit))
        numbers = self.q_at(states) if layer == "q" else values[:, None]
        # Q shares the scale of V, or one terrible action would leave all the rest one colour.
        low, high = extent(numbers if len(states) == 1 else values)
        if self.exact is not None and len(self.exact) <= _MOST_STATES_ON_EXACT_SCALE:
            low, high = extent(np.append(self.exact, [low, high]))
        low, high = rounded_out(low, high)
        is_clipped = layer == "q" and bool((numbers < low - 1e-6 * (high - low)).any())
        return Layer(numbers, Scale("value", low, high, is_clipped))

    def _as_shown(self, states: Ints, rows: Floats) -> Floats:
        if self.exits and len(self.exits[0]):
            exits, worth = self.exits
            places = np.minimum(np.searchsorted(exits, states), len(exits) - 1)
            is_exit = exits[places] == states
            rows = rows.copy()
            rows.T[..., is_exit] = worth[places[is_exit]]
        return self._where_visited(states, rows)

    def _where_legal(self, states: Ints, table: Floats) -> Floats:
        rows = table.take(states, axis=0)
        return rows if self.legal is None else np.where(self.legal[states], rows, np.nan)

    def _where_visited(self, states: Ints, rows: Floats) -> Floats:
        if self.visits is None:
            return rows
        visited = self.visits.take(states) > 0
        return np.where(visited if rows.ndim == 1 else visited[:, None], rows, np.nan)


def tables_of(solution: Solution, mdp: MDP) -> Tables:
    legal = None if mdp.legal.all() else mdp.legal
    return Tables(solution.q_values, solution.values, solution.policy, legal=legal)
