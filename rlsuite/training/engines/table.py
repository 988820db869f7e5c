"""An MDP as a `Simulator`."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.envs import observations
from rlsuite.jit import Struct, rule
from rlsuite.mdp.model import MDP
from rlsuite.mdp.tables import is_blackjack, traits_of, why_no_model

_OURS = (type(None), observations.Coordinates, observations.OneHot, observations.AllAlike)


# Beside an outcome's next state, in its lowest bits.
_TERMINATES, _IS_NOISY, _FLAG_BITS = 1, 2, 2


def _read_only(array: np.ndarray) -> np.ndarray:
    """Arrays that differ in this would each need their own compile."""
    return np.broadcast_to(array, array.shape)


@rule
def _search(cumulative: Floats, first: Any, last: Any, u: float) -> Any:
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
        # No draw gets past a row's last outcome, and reading two beyond any outcome is safe.
        self.cumulative = np.append(mdp.cumulative, [2.0, 2.0])
        self.cumulative[mdp.offsets[1:] - 1] = 2.0
        self.reward, self.reward_std = _read_only(mdp.reward), _read_only(np.zeros(0))
        self.arrivals = mdp.next_state.astype(np.uint32) << _FLAG_BITS | mdp.terminated
        if mdp.reward_std is not None:
            self.reward_std = _read_only(mdp.reward_std)
            self.arrivals[mdp.reward_std != 0] |= _IS_NOISY
        starts, self.start_cumulative = mdp.start_table
        self.starts = starts.astype(np.uint32)
        self.visits = np.zeros(0, np.int64) if visits is None else visits.reshape(-1)

    @rule
    def start(self, rng: np.random.Generator) -> Any:
        i = _search(self.start_cumulative, 0, len(self.starts) - 1, rng.random())
        return np.int64(self.starts[i])

    @rule
    def transition(self, s: int, a: int, rng: np.random.Generator) -> tuple[Any, float, bool]:
        row, u, cumulative = s * self.n_actions + a, rng.random(), self.cumulative
        if len(self.visits):
            self.visits[row] += 1
        first = np.int64(self.offsets[np.uint64(row)])
        # Most rows have few outcomes. Counting has no branch on the draw, to be mispredicted.
        three, two, one = cumulative[first + 2], cumulative[first + 1], cumulative[first]
        i = first + (one <= u) + ((one <= u) & (two <= u))
        if max(one, two, three) <= u:
            i = _search(cumulative, i, np.int64(self.offsets[row + 1]) - 1, u)
        reward, arrival = self.reward[np.uint64(i)], np.int64(self.arrivals[np.uint64(i)])
        if arrival & _IS_NOISY:
            reward += self.reward_std[i] * rng.standard_normal()
        return arrival >> _FLAG_BITS, reward, bool(arrival & _TERMINATES)

    @rule
    def observe(self, s: int) -> Any:
        return (float(s),)

    def read_from(self, core: Any) -> int:
        return int(core.s)

    def write_to(self, core: Any, s: int, action: int) -> None:
        core.s = s
        if hasattr(core, "lastaction"):  # Gymnasium's pictures face that way
            core.lastaction = action


class _SeenAsPoints(TableSimulator):
    points: Floats

    @rule
    def observe(self, s: int) -> Floats:
        return self.points[s]


class _SeenOneHot(TableSimulator):
    flags: Floats

    @rule
    def observe(self, s: int) -> Floats:
        for i in range(len(self.flags)):
            self.flags[i] = i == s
        return self.flags


def table_simulator(mdp: MDP, visits: Ints | None) -> TableSimulator:
    """If there are `visits`, it counts each state and action in them."""
    see = mdp.observation
    if see is None:
        return TableSimulator(mdp, visits)
    if isinstance(see, observations.OneHot):
        flagged = _SeenOneHot(mdp, visits)
        flagged.flags = np.zeros(mdp.n_states)
        return flagged
    placed = _SeenAsPoints(mdp, visits)
    if isinstance(see, observations.Coordinates):
        placed.points = np.ascontiguousarray(see.table, np.float64)
    else:
        placed.points = np.tile(np.ravel(see(0)).astype(np.float64), (mdp.n_states, 1))
    return placed


def why_no_table_simulator(env: gym.Env) -> str | None:
    if not (hasattr(env.unwrapped, "P") or traits_of(env).mdp or is_blackjack(env.unwrapped)):
        return "it has no transition table, and no simulator made of rules"
    if reason := why_no_model(env):
        return reason
    if (mdp := traits_of(env).mdp) and type(mdp.observation) not in _OURS:
        return "its observations come from a Python function"
    return None
