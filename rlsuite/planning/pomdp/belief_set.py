"""Numbers the beliefs that a search has visited, so that two ways to one belief meet."""

import math

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.jit import Struct, rule

_SLOTS = 1 << 16


class BeliefSet(Struct):
    """Each belief is stored with its likeliest state first.

    Beliefs that differ by a rounding error get one number. That only guides the search: every
    bound is worked out from the belief that it is for.
    """

    def __init__(self, n_states: int) -> None:
        self.count, self.first = 0, np.zeros(9, np.int64)
        self.states, self.chances = np.zeros(2 * n_states, np.uint32), np.zeros(2 * n_states)
        self.weight = 1 + np.random.default_rng(0).random(n_states)
        # A hash table, with a chain of beliefs for each slot.
        self.latest = np.full(_SLOTS, -1)
        self.key, self.before = np.zeros(9, np.int64), np.zeros(9, np.int64)

    @rule
    def get(self, belief: int) -> tuple[Ints, Floats]:
        first, end = self.first[belief], self.first[belief + 1]
        return self.states[first:end], self.chances[first:end]

    @rule
    def number(self, states: Ints, chances: Floats) -> int:
        """A belief that is new is added."""
        total, top = 0.0, 0
        for i in range(len(states)):
            # By logarithms, since the upper bound depends on the ratios of small chances.
            total += self.weight[states[i]] * (1 - math.log(chances[i]))
            top = i if chances[i] > chances[top] else top
        key = int(total * 1e10)
        belief = self.latest[key % _SLOTS]
        while belief >= 0:
            if self.key[belief] == key:
                return belief
            belief = self.before[belief]
        belief, first = self.count, self.first[self.count]
        for i in range(len(states)):
            j = top if i == 0 else 0 if i == top else i
            self.states[first + i], self.chances[first + i] = states[j], chances[j]
        self.key[belief], self.before[belief] = key, self.latest[key % _SLOTS]
        self.latest[key % _SLOTS], self.first[belief + 1] = belief, first + len(states)
        self.count += 1
        return belief

    @rule
    def is_full(self) -> bool:
        is_listed = self.count + 1 == len(self.first)
        return is_listed or self.first[self.count] + len(self.weight) > len(self.states)

    def grow(self) -> None:
        is_listed = self.count + 1 == len(self.first)
        self._double(("first", "key", "before") if is_listed else ("states", "chances"))
