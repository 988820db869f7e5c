"""An MDP as a `Simulator`."""

from typing import Any

import numpy as np

from rlsuite.agents.tabular.base import TabularAgent
from rlsuite.jit import Struct, rule
from rlsuite.mdp.model import MDP


def _read_only(array: np.ndarray) -> np.ndarray:
    """Arrays that differ in this would each need their own compile."""
    return np.broadcast_to(array, array.shape)


class TableSimulator(Struct):
    """An MDP that can be sampled, draw for draw as its environment samples it.

    Indices are unsigned, since handling negative ones would cost a tenth of each step.
    """

    widest_unrolled = TabularAgent.widest_unrolled

    def __init__(self, mdp: MDP, rng: np.random.Generator) -> None:
        self.rng = rng
        self.legal, self.cumulative = _read_only(mdp.legal), _read_only(mdp.cumulative)
        self.reward, self.terminated = _read_only(mdp.reward), _read_only(mdp.terminated)
        self.offsets = mdp.offsets.astype(np.uint32)
        self.next_state = mdp.next_state.astype(np.uint32)
        self.reward_std = _read_only(np.zeros(0) if mdp.reward_std is None else mdp.reward_std)
        starts, self.start_cumulative = mdp.start_table
        self.starts = starts.astype(np.uint32)

    @rule
    def draw(self, cumulative: np.ndarray, first: Any, last: Any) -> Any:
        """The first entry whose running sum exceeds a uniform draw."""
        u = self.rng.random()
        while last - first > 8:
            middle = (first + last) // 2
            first, last = (middle + 1, last) if cumulative[middle] <= u else (first, middle)
        # Counting has no branch that depends on the draw, so none is mispredicted.
        chosen = first
        for i in range(first, last):
            chosen += cumulative[np.uint64(i)] <= u
        return np.uint64(chosen)

    @rule
    def reset(self) -> Any:
        return np.int64(self.starts[self.draw(self.start_cumulative, 0, len(self.starts) - 1)])

    @rule
    def allows(self, s: int, a: int) -> bool:
        return self.legal[s, a]

    @rule
    def step(self, s: int, a: int) -> tuple[Any, float, bool]:
        row = s * self.legal.shape[1] + a
        first, end = self.offsets[np.uint64(row)], self.offsets[np.uint64(row + 1)]
        i = self.draw(self.cumulative, np.int64(first), np.int64(end) - 1)
        reward = self.reward[i]
        if len(self.reward_std) and self.reward_std[i]:
            reward += self.reward_std[i] * self.rng.standard_normal()
        return np.int64(self.next_state[i]), reward, self.terminated[i]
