"""The tree that Monte Carlo tree search grows."""

import math

import numpy as np

from rlsuite.jit import Struct, rule

ROOT, ABSENT = 0, -1


class SearchTree(Struct):
    """A state has one node, by whatever way it is reached, so what is learned of it is shared."""

    def __init__(self, most_nodes: int, n_states: int, n_actions: int) -> None:
        self.q = np.zeros((most_nodes, n_actions))
        # A simulation may come back to a node before its return is known, so there are two counts.
        self.n, self.n_returns = np.zeros((2, most_nodes, n_actions), np.int64)
        self.state, self.size = np.zeros(most_nodes, np.int64), 0
        self.node = np.full(n_states, ABSENT, np.int64)
        self.low, self.high = math.inf, -math.inf  # of the returns seen

    @rule
    def clear(self) -> None:
        for x in range(self.size):
            self.node[self.state[x]] = ABSENT
        self.size, self.low, self.high = 0, math.inf, -math.inf

    @rule
    def add(self, s: int) -> None:
        x, self.size = self.size, self.size + 1
        self.state[x], self.node[s] = s, x
        for a in range(self.q.shape[1]):
            self.q[x, a], self.n[x, a], self.n_returns[x, a] = 0.0, 0, 0

    @rule
    def spread(self) -> float:
        return self.high - self.low if self.high > self.low else 1.0
