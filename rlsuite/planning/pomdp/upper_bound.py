"""The upper bound: values known at some beliefs, carried to the others by convexity."""

import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.jit import Struct, rule
from rlsuite.planning.pomdp.belief_set import BeliefSet
from rlsuite.planning.pomdp.lower_bound import NONE


class UpperBound(Struct):
    """A belief b is a share φ = min_s b(s) / p(s) of any point p, and a remainder. So

        V(b) ≤ φ V(p) + max_a Q_a · (b − φ p)

    where Q is a first upper bound. This is the sawtooth rule, with Q in place of corner values.
    """

    growing = ("belief", "before", "saving", "top_chance", "is_outdated")

    def __init__(self, q: Floats, beliefs: BeliefSet) -> None:
        self.q, self.beliefs, self.count, self.work = q.copy(), beliefs, 0, 0
        self.belief, self.top_chance = np.zeros(8, np.int64), np.zeros(8)
        self.saving = np.zeros((8, q.shape[1]))  # Q_a · p − V(p)
        self.is_outdated = np.zeros(8, np.bool_)
        # A point matters only where its likeliest state is possible, so each state lists its own.
        self.latest, self.before = np.full(len(q), NONE), np.zeros(8, np.int64)
        self.dense, self.first_values = np.zeros(len(q)), np.zeros(q.shape[1])

    @rule
    def first_bound(self, states: Ints, chances: Floats) -> int:
        """Leaves Q_a · b in `first_values`, and returns the best action."""
        values, best = self.first_values, 0
        for a in range(len(values)):
            total = 0.0
            for i in range(len(states)):
                total += chances[i] * self.q[states[i], a]
            values[a] = total
            best = a if total > values[best] else best
        return best

    @rule
    def at(self, states: Ints, chances: Floats, value: float, since: int) -> float:
        """The bound at a belief, given its `value` by the points older than `since`."""
        a, work = self.first_bound(states, chances), len(states) * len(self.first_values)
        ceiling = self.first_values[a]
        value = min(value, ceiling)
        for i in range(len(states)):
            self.dense[states[i]] = chances[i]
        for i in range(len(states)):
            point, newer = self.latest[states[i]], NONE
            while point >= since:
                if self.is_outdated[point] and newer != NONE:
                    self.before[newer] = self.before[point]
                else:
                    share, newer = min(1.0, chances[i] / self.top_chance[point]), point
                    if share * self.saving[point, a] > ceiling - value:
                        least = (ceiling - value) / self.saving[point, a]
                        value = self._through(point, share, least, value)
                point, work = self.before[point], work + 8
        for s in states:
            self.dense[s] = 0.0
        self.work += work
        return value

    @rule
    def _through(self, point: int, share: float, least: float, value: float) -> float:
        """The better of `value` and the bound by one point, whose share must exceed `least`."""
        states, chances = self.beliefs.get(self.belief[point])
        for i in range(len(states)):
            if self.dense[states[i]] < share * chances[i]:
                share = self.dense[states[i]] / chances[i]
                if share <= least:
                    return value
        bound = -np.inf
        for a in range(len(self.first_values)):
            bound = max(bound, self.first_values[a] - share * self.saving[point, a])
        return min(value, bound)

    @rule
    def add(self, belief: int, value: float, replacing: int) -> int:
        states, chances = self.beliefs.get(belief)
        point = self.count
        self.first_bound(states, chances)
        for a in range(len(self.first_values)):
            self.saving[point, a] = self.first_values[a] - value
        self.belief[point], self.top_chance[point] = belief, chances[0]
        self.before[point], self.latest[states[0]] = self.latest[states[0]], point
        if replacing != NONE:
            self.is_outdated[replacing] = True
        self.count += 1
        return point

    @rule
    def is_full(self) -> bool:
        return self.count == len(self.belief)
