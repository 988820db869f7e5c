"""The tree that Monte Carlo tree search grows."""

import math

import numpy as np

from rlsuite.jit import Struct, rule

ROOT, ABSENT = 0, -1


class SearchTree(Struct):
    """A node is a state with a number of steps left, since its values depend on both.

    The paths that reach it share it. Nodes are found through a hash table with chaining.
    """

    def __init__(self, most_nodes: int, n_actions: int) -> None:
        self.q = np.zeros((most_nodes, n_actions))
        self.n = np.zeros((most_nodes, n_actions), np.int64)
        self.state, self.steps_left, self.next_in_bucket = np.zeros((3, most_nodes), np.int64)
        self.first_in_bucket, self.size = np.full(2 * most_nodes + 1, ABSENT, np.int64), 0
        self.low, self.high = math.inf, -math.inf  # of the returns seen

    @rule
    def clear(self) -> None:
        self.first_in_bucket[:] = ABSENT
        self.size, self.low, self.high = 0, math.inf, -math.inf

    @rule
    def bucket(self, s: int, steps_left: int) -> int:
        return (s * 1_000_003 + steps_left) % len(self.first_in_bucket)

    @rule
    def find(self, s: int, steps_left: int) -> int:
        x = self.first_in_bucket[self.bucket(s, steps_left)]
        while x != ABSENT and (self.state[x] != s or self.steps_left[x] != steps_left):
            x = self.next_in_bucket[x]
        return x

    @rule
    def add(self, s: int, steps_left: int) -> None:
        x, bucket = self.size, self.bucket(s, steps_left)
        self.state[x], self.steps_left[x] = s, steps_left
        self.next_in_bucket[x], self.first_in_bucket[bucket] = self.first_in_bucket[bucket], x
        self.size += 1
        for a in range(self.q.shape[1]):
            self.q[x, a], self.n[x, a] = 0.0, 0

    @rule
    def spread(self) -> float:
        return self.high - self.low if self.high > self.low else 1.0
