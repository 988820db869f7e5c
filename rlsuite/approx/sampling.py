"""Features that are laid out once, from the first points of a stream."""

import numpy as np

from rlsuite.approx.features import Scaled
from rlsuite.approx.scaler import Scaler
from rlsuite.arrays import Floats


class Sampling(Scaled):
    """Gathers `needed` points, fits itself to them, and then stays as it is."""

    growing = ("sample",)

    def __init__(self, scaler: Scaler, needed: int) -> None:
        super().__init__(scaler)
        self.sample, self.sampled = np.zeros((needed, len(scaler.centre))), 0

    @property
    def placed(self) -> bool:
        return not len(self.sample)

    def watch(self, x: Floats) -> None:
        if not self.placed:
            self.sample[self.sampled] = x
            self.sampled += 1
            if self.sampled == len(self.sample):
                self.fit(self.sample)

    def fit(self, points: Floats) -> None:
        super().fit(points)
        self.sample = self.sample[:0].copy()
