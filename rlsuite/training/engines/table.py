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


def _read_only(array: np.ndarray) -> np.ndarray:
    """Arrays that differ in this would each need their own compile."""
    return np.broadcast_to(array, array.shape)


@rule
def _draw(cumulative: Floats, first: Any, last: Any, rng: np.random.Generator) -> Any:
    """The first entry whose running sum exceeds a uniform draw."""
    u = rng.random()
    while last - first > 8:
        middle = (first + last) // 2
        first, last = (middle + 1, last) if cumulative[middle] <= u else (first, middle)
    # Counting has no branch that depends on the draw, so none is mispredicted.
    chosen = first
    for i in range(first, last):
        chosen += cumulative[np.uint64(i)] <= u
    return np.uint64(chosen)


class TableSimulator(Struct):
    """An MDP that can be sampled, draw for draw as its environment samples it.

    Indices are unsigned, since handling negative ones would cost a tenth of each step.
    """

    def __init__(self, mdp: MDP, visits: Ints | None) -> None:
        self.n_actions, self.cumulative = mdp.n_actions, _read_only(mdp.cumulative)
        self.reward, self.terminated = _read_only(mdp.reward), _read_only(mdp.terminated)
        self.offsets = mdp.offsets.astype(np.uint32)
        self.next_state = mdp.next_state.astype(np.uint32)
        self.reward_std = _read_only(np.zeros(0) if mdp.reward_std is None else mdp.reward_std)
        starts, self.start_cumulative = mdp.start_table
        self.starts = starts.astype(np.uint32)
        self.visits = np.zeros(0, np.int64) if visits is None else visits.reshape(-1)

    @rule
    def start(self, rng: np.random.Generator) -> Any:
        return np.int64(self.starts[_draw(self.start_cumulative, 0, len(self.starts) - 1, rng)])

    @rule
    def transition(self, s: int, a: int, rng: np.random.Generator) -> tuple[Any, float, bool]:
        row = s * self.n_actions + a
        if len(self.visits):
            self.visits[row] += 1
        first, end = self.offsets[np.uint64(row)], self.offsets[np.uint64(row + 1)]
        i = _draw(self.cumulative, np.int64(first), np.int64(end) - 1, rng)
        reward = self.reward[i]
        if len(self.reward_std) and self.reward_std[i]:
            reward += self.reward_std[i] * rng.standard_normal()
        return np.int64(self.next_state[i]), reward, self.terminated[i]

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
    if is_blackjack(env.unwrapped):
        return "it deals its own cards"
    if (mdp := traits_of(env).mdp) and type(mdp.observation) not in _OURS:
        return "its observations come from a Python function"
    return None
