"""When a range of numbers needs a logarithmic scale. Figures and the window both ask."""

import numpy as np
from numpy.typing import ArrayLike

_DWARFED, _ROUNDING = 20, 1e-9


def log_threshold(numbers: ArrayLike) -> float | None:
    """The power of ten from which a scale should be logarithmic, or None if an even one will do.

    On an even one, a third of the numbers would be lost near zero beside the largest.
    """
    sizes = np.abs(np.asarray(numbers, np.float64)).ravel()
    sizes = sizes[np.isfinite(sizes)]
    sizes = sizes[sizes > _ROUNDING * min(sizes.max(initial=0), 1)]
    if not len(sizes):
        return None
    least, third = np.quantile(sizes, [0.05, 1 / 3], method="lower")
    return float(10 ** np.floor(np.log10(least))) if sizes.max() / _DWARFED > third else None
