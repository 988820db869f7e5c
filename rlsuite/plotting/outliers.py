"""Keeps a few extreme numbers from flattening all the others."""

import numpy as np
from numpy.typing import ArrayLike

_FAR = 5


def usual_range(numbers: ArrayLike, share: float) -> tuple[float, float]:
    """The least and the greatest finite number, leaving out outliers. NaN if there are none.

    Outliers are at most a `share` of the numbers at either end, and a gap parts them from the rest
    that is five times as wide as the rest's whole range.
    """
    ordered = np.sort(np.asarray(numbers, np.float64), axis=None)
    ordered = ordered[np.isfinite(ordered)]
    if not len(ordered):
        return np.nan, np.nan
    most = int(share * len(ordered))
    return -_top(-ordered[::-1][most:], most), _top(ordered[most:], most)


def _top(ordered: np.ndarray, most: int) -> float:
    """The last number before the first wide gap among the `most` greatest."""
    spans, gaps = ordered[:-1] - ordered[0], np.diff(ordered)
    is_wide = (spans > 1e-9 * np.abs(ordered[:-1])) & (gaps / _FAR > spans)
    is_wide[: max(len(is_wide) - most, 0)] = False
    return float(ordered[is_wide.argmax() if is_wide.any() else -1])
