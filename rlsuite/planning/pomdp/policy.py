"""A policy on beliefs: take the action of the best alpha vector."""

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.jit import Struct, compiled
from rlsuite.models.beliefs import Dynamics
from rlsuite.models.pomdp import POMDP


class BeliefPolicy(Struct):
    """The caller holds the belief and updates it by `model`, so one policy serves many episodes."""

    growing = ("by_state", "action", "scores")

    def __init__(self, pomdp: POMDP, vectors: Floats, actions: Ints) -> None:
        self.model, self.by_state, self.action = Dynamics(pomdp), vectors.T.copy(), actions.copy()
        self.scores = np.zeros(len(actions))

    @compiled
    def best(self, belief: Floats, legal: Bools) -> int:
        """Ties go to the oldest vector. A newer one may only put off the same plan, for ever."""
        scores = self.scores
        for j in range(len(scores)):
            scores[j] = 0.0
        for s in range(len(belief)):
            chance, row = belief[s], self.by_state[s]
            if chance > 0:
                for j in range(min(len(scores), len(row))):
                    scores[j] += chance * row[j]
        best, needed = 0, -np.inf
        while not legal[best]:
            best += 1
        for j in range(len(scores)):
            if scores[j] > needed and legal[self.action[j]]:
                best, needed = self.action[j], scores[j] + 1e-14 * abs(scores[j])
        return best
