"""The distribution of a policy's return over a horizon, by a forward pass over (state, total).

The totals are kept apart while they are few enough, as they are on a lattice. Past that they are
rounded to a grid. No episode's return then moves by more than the sum of the steps' roundings, so
that sum bounds the error of every quantile and CVaR.
"""

import dataclasses
from numbers import Real

import numpy as np

from rlsuite.arrays import Floats, Ints, entries_of
from rlsuite.errors import RlsuiteError
from rlsuite.jit import Struct, compiled, unchecked
from rlsuite.planning.bellman import legal_probabilities
from rlsuite.planning.occupancy import RewardProcess

MAX_HORIZON = 10_000
_MOST_CELLS = 50_000_000  # of a state and a total
_EXACT_WORK, _ROUNDED_WORK = 2e10, 6e9  # in multiplications, over all the steps
_SORTING = 30  # the work of placing one total, where that of a multiplication is 1
_FINEST, _COARSEST = 30_000, 100  # the totals on a grid
_MOST_REWARDS = 4096  # that differ, in one step
_NEGLIGIBLE = 1e-15  # a probability, of all the totals together that a step drops from a tail


@dataclasses.dataclass(frozen=True, eq=False)
class Returns:
    """Each possible return, in order, and its probability. Any may be out by `error_bound`."""

    values: Floats
    probabilities: Floats
    error_bound: float

    def quantile(self, level: float) -> float:
        below = self.probabilities.cumsum()[:-1]
        return float(self.values[below.searchsorted(_checked(level) * (1 - 1e-11))])

    def cvar(self, level: float) -> float:
        """q − E[(q − G)⁺] / α, where q is the quantile at α (Rockafellar & Uryasev 2000)."""
        q = self.quantile(level)
        return q - float(self.probabilities @ np.maximum(q - self.values, 0.0)) / level


def _checked(level: float) -> float:
    if not (isinstance(level, Real) and 0 < level <= 1):
        raise RlsuiteError(
            f"the level is {level!r:.40}; it must be above 0 and at most 1, as 0.05 is"
        )
    return level


def returns_of(process: RewardProcess) -> Returns:
    mdp, horizon = process.mdp, process.mdp.horizon
    if horizon is None or horizon > MAX_HORIZON:
        raise RlsuiteError(
            f"the distribution of the return needs a horizon of at most {MAX_HORIZON:,} steps; "
            "give score one, as in horizon=12"
        )
    if mdp.reward_std is not None:
        raise RlsuiteError(
            "this world's rewards are noisy, so only their mean is exact; play episodes"
        )
    # An episode that has ended goes on in one more state, which pays nothing.
    ended, found = mdp.n_states, _Totals(mdp.start, horizon)
    for t, table in enumerate(process.steps):
        live = found.states[found.states != ended]
        pi = legal_probabilities(mdp, table)[live]
        source, a = np.nonzero(pi)
        pair, i = entries_of(mdp.offsets, live[source] * mdp.n_actions + a)
        after = np.where(mdp.terminated[i], ended, mdp.next_state[i])
        paid = mdp.gamma**t * mdp.reward[i].astype(np.float64)
        columns = [source[pair], after, paid, pi[source, a][pair] * mdp.probability[i]]
        if len(live) < len(found.states):
            columns = [*map(np.append, columns, (len(live), ended, 0.0, 1.0))]
        found.advance(*columns)
    n, last = len(found.states), np.append(mdp.gamma**horizon * mdp.last_values, 0.0)
    found.advance(np.arange(n), np.zeros(n, np.int64), last[found.states], np.ones(n))
    return Returns(found.totals + 0.0, found.mass[0] / found.mass.sum(), found.error)


class _Totals:
    """`mass` has the probability of each of the `states` with each of the `totals`."""

    def __init__(self, start: Floats, horizon: int) -> None:
        self.states, self.totals, self.error = np.flatnonzero(start), np.zeros(1), 0.0
        self.mass, self._steps, self._adder = start[self.states, None], horizon + 1, _Adder()

    def advance(self, source: Ints, after: Ints, paid: Floats, probability: Floats) -> None:
        """Each outcome leads from a row of `mass` to a state."""
        self.states, target = np.unique(after, return_inverse=True)
        which: Ints
        rewards, which = np.unique(paid, return_inverse=True)
        if len(rewards) > _MOST_REWARDS:
            rewards, which = self._rounded(paid, _MOST_REWARDS)
        work = self._steps * (len(paid) + _SORTING * len(rewards))
        room = _MOST_CELLS // max(len(self.states), 4 * len(rewards))
        most = min(room, _ROUNDED_WORK // work, _FINEST)
        if len(self.totals) > (limit := min(room, _EXACT_WORK // work)):  # as outcomes multiply
            self.totals, place = self._rounded(self.totals[None], most)
            self.mass = np.add.reduceat(self.mass, np.unique(place, return_index=True)[1], axis=1)
        sums = rewards[:, None] + self.totals
        # Once rounding has begun, sorting many sums to find that they differ is wasted.
        exact = None if self.error and sums.size > 10 * most else _merged(sums)
        fits = exact and len(exact[0]) <= (most if self.error else limit)
        totals, place = exact if exact and fits else self._rounded(sums, most)
        mass = np.zeros((len(self.states), len(totals)))
        self._adder.add(self.mass, mass, source, target, place, which, probability)
        each = mass.sum(axis=0)
        tail = np.minimum(each.cumsum(), each[::-1].cumsum()[::-1])
        kept = (each > 0) & (tail > _NEGLIGIBLE)
        self.totals, self.mass = totals[kept], mass.compress(kept, axis=1)

    def _rounded(self, sums: Floats, count: float) -> tuple[Floats, Ints]:
        """The points of a grid that these are nearest to, and the place of each."""
        if count < _COARSEST:
            raise RlsuiteError(
                "the distribution of the return is too large to work out; shorten the horizon, "
                "or play episodes"
            )
        # With a power of two, the totals already lie on it, and a small reward moves them little.
        low, width = sums.min(), 2 ** np.ceil(np.log2((np.ptp(sums) or 1.0) / (count - 1)))
        cell = np.rint((sums - low) / width).astype(np.int64)
        self.error += float(np.abs(low + width * cell - sums).max())
        is_used = np.bincount(cell.ravel()) > 0
        return low + width * np.flatnonzero(is_used), (is_used.cumsum() - 1)[cell]


def _merged(sums: Floats) -> tuple[Floats, Ints]:
    """The distinct ones, and the place of each. 0.1 + 0.2 is the same total as 0.3."""
    values, place = np.unique(sums, return_inverse=True)
    is_first = np.append(True, np.diff(values) > 1e-13 * np.abs(values).max())
    return values[is_first], (is_first.cumsum() - 1)[place.reshape(sums.shape)]


class _Adder(Struct):
    @compiled
    @unchecked
    def add(
        self,
        before: Floats,
        after: Floats,
        source: Ints,
        target: Ints,
        place: Ints,
        reward: Ints,
        probability: Floats,
    ) -> None:
        for i in range(len(source)):
            old, new, to = before[source[i]], after[target[i]], place[reward[i]]
            for j in range(len(old)):
                new[to[j]] += probability[i] * old[j]
