"""An MDP as a `Simulator`."""

from typing import Any

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.envs.observations import sight_of
from rlsuite.jit import Struct, rule
from rlsuite.models.beliefs import Dynamics
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import observed_in
from rlsuite.models.pomdp import POMDP

Index = int | np.int64
# Beside an outcome's next state, in its lowest bits.
_TERMINATES, _IS_NOISY, _FLAG_BITS = 1, 2, 2


def _read_only(array: np.ndarray) -> np.ndarray:
    """Arrays that differ in this would each need their own compile."""
    return np.broadcast_to(array, array.shape)


@rule
def _search(cumulative: Floats, first: Index, last: Index, u: float) -> Index:
    """The first entry whose running sum exceeds `u`, or else the last."""
    while first < last:
        middle = (first + last) >> 1
        first, last = (middle + 1, last) if cumulative[middle] <= u else (first, middle)
    return first


class TableSimulator(Struct):
    """An MDP that can be sampled, draw for draw as its environment samples it.

    A step is a few dozen instructions, so each array read, and each check of an index, counts.
    """

    def __init__(self, mdp: MDP, visits: Ints | None) -> None:
        self.n_actions, self.offsets = mdp.n_actions, mdp.offsets.astype(np.uint32)
        self.cumulative = mdp.cumulative
        self.reward, self.reward_std = _read_only(mdp.reward), _read_only(np.zeros(0))
        self.arrivals = mdp.next_state.astype(np.uint32)
        self.arrivals <<= _FLAG_BITS
        self.arrivals |= mdp.terminated
        if seen := observed_in(mdp):
            self.arrivals ^= seen.truncates[mdp.next_state]
        if mdp.reward_std is not None:
            self.reward_std = _read_only(mdp.reward_std)
            self.arrivals[mdp.reward_std != 0] |= _IS_NOISY
        starts, self.start_cumulative = mdp.start_table
        self.starts = starts.astype(np.uint32)
        self.visits = np.zeros(0, np.int64) if visits is None else visits.reshape(-1)
        self.sight: Any = sight_of(mdp)

    @rule
    def start(self, rng: np.random.Generator) -> Index:
        return self._first_state(rng)

    @rule
    def transition(self, s: int, a: int, rng: np.random.Generator) -> tuple[Index, float, bool]:
        return self._arrive(self._outcome(s, a, rng), rng)

    @rule
    def _first_state(self, rng: np.random.Generator) -> Index:
        i = _search(self.start_cumulative, 0, len(self.starts) - 1, rng.random())
        return np.int64(self.starts[i])

    @rule
    def _outcome(self, s: int, a: int, rng: np.random.Generator) -> Index:
        row, u, cumulative = s * self.n_actions + a, rng.random(), self.cumulative
        if len(self.visits):
            self.visits[row] += 1
        first = np.int64(self.offsets[np.uint64(row)])
        # Most rows have few outcomes. Counting has no branch on the draw, to be mispredicted.
        three, two, one = cumulative[first + 2], cumulative[first + 1], cumulative[first]
        i = first + (one <= u) + ((one <= u) & (two <= u))
        if max(one, two, three) <= u:
            i = _search(cumulative, i, np.int64(self.offsets[row + 1]) - 1, u)
        return i

    @rule
    def _arrive(self, i: Index, rng: np.random.Generator) -> tuple[Index, float, bool]:
        at = np.uint64(i)
        reward, arrival = np.float64(self.reward[at]), np.int64(self.arrivals[at])
        if arrival & _IS_NOISY:
            reward += self.reward_std[i] * rng.standard_normal()
        return arrival >> _FLAG_BITS, reward, bool(arrival & _TERMINATES)

    @rule
    def observe(self, s: int) -> tuple[float] | Floats:
        return self.sight.of(s)

    def read_from(self, core: Any) -> int:
        return int(core.s)

    def write_to(self, core: Any, s: int, action: int) -> None:
        core.s, core.lastaction = s, action  # Gymnasium's pictures face that way


class EmittingSimulator(TableSimulator):
    """A POMDP. It holds the latest observation, so it serves one stream."""

    def __init__(self, pomdp: POMDP, visits: Ints | None) -> None:
        super().__init__(pomdp.mdp, visits)
        self.blank = self.seen = pomdp.blank
        offsets, rows = pomdp.emissions.indptr.astype(np.int64), pomdp.emission_row
        self.first, self.last = offsets[rows], offsets[rows + 1] - 1
        self.emitted = pomdp.emissions.indices.astype(np.int64)
        self.emission_cumulative = pomdp.emission_cumulative
        paid = pomdp.observation_model.rewards
        self.paid, self.paid_from = np.array(() if paid is None else paid), pomdp.joint_offsets
        # The environment's own belief, if the viewer has asked for one.
        self.filter, self.belief, self.first_belief = Dynamics(pomdp), np.zeros(0), +pomdp.start

    @rule
    def start(self, rng: np.random.Generator) -> Index:
        self.seen = self.blank
        for s in range(len(self.belief)):
            self.belief[s] = self.first_belief[s]
        return self._first_state(rng)

    @rule
    def transition(self, s: int, a: int, rng: np.random.Generator) -> tuple[Index, float, bool]:
        i = self._outcome(s, a, rng)
        s_next, reward, terminated = self._arrive(i, rng)
        j = self.first[i]
        if j < self.last[i]:
            j = _search(self.emission_cumulative, j, self.last[i], rng.random())
        self.seen = self.emitted[j]
        if len(self.belief) and not terminated:
            self.filter.update(self.belief, a, self.seen)
        if len(self.paid):
            reward = self.paid[self.paid_from[i] + j - self.first[i]]
        return s_next, reward, terminated

    @rule
    def observe(self, s: int) -> tuple[float] | Floats:
        return self.sight.of(self.seen)

    def read_from(self, core: Any) -> int:
        self.seen = core.seen
        if core.belief is not None:
            self.belief = core.belief
        return int(core.s)

    def write_to(self, core: Any, s: int, action: int) -> None:
        core.s, core.seen = s, self.seen
