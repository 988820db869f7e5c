"""The directions in which evolution strategies try a network's weights."""

import numpy as np

from rlsuite.arrays import Singles
from rlsuite.jit import Struct, compiled


class Perturbations(Struct):
    """Each row of `noise` is an ε, drawn from the standard normal."""

    def __init__(self, pairs: int, size: int, rng: np.random.Generator) -> None:
        self.noise = rng.standard_normal((pairs, size))

    @compiled
    def redraw(self, rng: np.random.Generator) -> None:
        for pair in range(len(self.noise)):
            for i in range(self.noise.shape[1]):
                self.noise[pair, i] = rng.standard_normal()

    @compiled
    def add(self, out: Singles, start: Singles, factor: float, pair: int) -> None:
        """out = start + factor · ε"""
        noise = self.noise[pair]
        # Comparing lengths first lets the compiler drop the bounds checks, and so vectorise.
        if len(out) != len(noise) or len(start) != len(noise):
            raise IndexError
        for i in range(len(noise)):
            out[i] = start[i] + factor * noise[i]
