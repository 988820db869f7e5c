"""Draws an action as the tabular agents do, so that twins take the same steps."""

import numpy as np

from rlsuite.agents.parts.choosing import any_action, best_action
from rlsuite.approx.kernels import FLAGS, VECTOR, fast
from rlsuite.arrays import Bools, Floats
from rlsuite.jit import Struct, rule


class Chooser(Struct):
    """Apart from the agents, so that it compiles once for all of them."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    @rule
    def draw(self, q: Floats, legal: Bools) -> int:
        return best_action(q, legal, self.rng) if len(q) else any_action(legal, self.rng)

    best = fast("draw", VECTOR, FLAGS)

    def any(self, legal: Bools) -> int:
        return self.best(VECTOR, legal)
