"""Importance sampling, which learns about one policy from the returns of another."""

import numpy as np

from rlsuite.jit import Struct, rule

_LARGEST = 1e150  # a product of ratios must stay finite


class ImportanceSampling(Struct):
    """With α = 1/n, the ordinary estimate is Σ ρ G / n and the weighted one is Σ ρ G / Σ ρ."""

    per_stream = ()

    def __init__(self, n_entries: int, is_weighted: bool) -> None:
        self.is_weighted = is_weighted
        self.total = np.zeros(n_entries)  # Σ ρ

    @rule
    def step(self, entry: int, g: float, rho: float, alpha: float, n: int) -> tuple[float, float]:
        """The step size and the target for an entry's n-th return."""
        if not self.is_weighted:
            return alpha, rho * g
        self.total[entry] += rho
        return (min(1.0, alpha * n * rho / self.total[entry]) if rho else 0.0), g


@rule
def times(rho: float, ratio: float) -> float:
    return min(rho * ratio, _LARGEST)
