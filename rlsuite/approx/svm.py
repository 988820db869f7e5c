"""A hard-margin support vector machine, solved in the dual."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.errors import RlsuiteError


def _gaussian(x: Floats, y: Floats) -> Floats:
    distance = (x * x).sum(axis=1)[:, None] + (y * y).sum(axis=1) - 2 * x @ y.T
    return np.exp(-distance / x.shape[1])


KERNELS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "gaussian": _gaussian,
    "linear": lambda x, y: x @ y.T,
    "polynomial": lambda x, y: (1 + x @ y.T / x.shape[1]) ** 3,
}

_INSEPARABLE = "no margin separates the classes"
_TOLERANCE = 1e-7
# A margin below this share of the points' own size is lost in rounding.
_THINNEST = 1e-6


class Separator(NamedTuple):
    """f(x) = Σ coefficientᵢ K(x, pointᵢ) + bias, ≥ 1 on one class and ≤ −1 on the other."""

    coefficients: Floats  # αᵢ yᵢ, which is 0 except at the support vectors
    bias: float
    duality_gap: float  # (primal − dual) / primal: 0 proves that no margin is wider


def separate(gram: Floats, positive: Bools) -> Separator:
    """Maximise Σ αᵢ − ½ Σ αᵢ αⱼ yᵢ yⱼ Kᵢⱼ, subject to α ≥ 0 and Σ αᵢ yᵢ = 0.

    Up to scale, α gives the nearest points of the two classes' convex hulls (Bennett &
    Bredensteiner 2000). Wolfe's (1976) active-set method finds those, however thin the margin.
    """
    y = np.where(positive, 1.0, -1.0)
    support, share = np.array([positive.argmax(), positive.argmin()]), np.ones(2)
    closest = np.inf
    while True:
        height = (share * y[support]) @ gram[support]  # of each point, along the hulls' gap
        distance = float((share * y[support]) @ height[support])  # squared
        if distance <= _THINNEST**2 * gram.diagonal().max():
            raise RlsuiteError(_INSEPARABLE)
        floor, ceiling = height[positive].min(), height[~positive].max()
        if floor - ceiling >= distance * (1 - _TOLERANCE) or distance >= closest:
            break
        closest = distance
        # Each class's support lies level. Bring in the point that reaches farthest past it.
        level = [height[support[positive[support] == side][0]] for side in (False, True)]
        intruder = (y * (height - np.where(positive, level[1], level[0]))).argmin()
        if intruder in support:
            break
        support, share = _nearest(gram, y, np.append(support, intruder), np.append(share, 0.0))
    if floor <= ceiling:
        raise RlsuiteError(_INSEPARABLE)
    coefficients = np.zeros(len(y))
    coefficients[support] = share * y[support] * 2 / (floor - ceiling)
    primal, dual = 2 * distance / (floor - ceiling) ** 2, 2 / distance
    return Separator(coefficients, (floor + ceiling) / (ceiling - floor), max(1 - dual / primal, 0))


def _nearest(gram: Floats, y: Floats, support: Ints, share: Floats) -> tuple[Ints, Floats]:
    """Bring the two weighted means together, dropping each point whose share runs out."""
    while True:
        signs = y[support]
        sides = np.array([signs > 0, signs < 0], np.float64)
        curvature = gram[np.ix_(support, support)] * np.outer(signs, signs)
        system = np.block([[curvature, sides.T], [sides, np.zeros((2, 2))]])
        try:
            best = np.linalg.solve(system, np.append(np.zeros(len(support)), [1, 1]))[:-2]
        except np.linalg.LinAlgError:
            raise RlsuiteError(_INSEPARABLE) from None
        if (best >= 0).all():
            return support, best
        falling = np.flatnonzero(best < 0)
        room = share[falling] / (share[falling] - best[falling])
        share, spent = share + room.min() * (best - share), falling[room.argmin()]
        support, share = np.delete(support, spent), np.delete(share, spent)
