"""Decides whether a log's whole numbers are states and actions, or measurements."""

from collections.abc import Callable

import numpy as np

from rlsuite.approx.features import MAX_FEATURES
from rlsuite.approx.regression import MAX_INPUTS
from rlsuite.arrays import Floats, distinct
from rlsuite.spaces.terms import Naming

_OFTEN = 20  # appearances on average, as observation or next observation
_SPARSE = 10  # times as many numbers in a column's range as occur
_EXACT = 2**53


def is_discrete(values: Floats, are_named: bool = False) -> bool:
    """Whether a table can have a row for every combination within their ranges."""
    if (values % 1).any() or abs(values).max() > _EXACT:
        return False
    span = np.log(np.ptp(values, axis=0) + 1).sum()
    if span <= np.log(MAX_INPUTS) or (are_named and values.shape[1] == 1):
        return True
    if span > np.log(MAX_FEATURES):
        return False
    return are_named or _OFTEN * len(distinct(values)[0]) <= len(values)


def name_ids(
    table: Floats, naming: Naming, exact: Callable[[int], list[int] | None], are_actions: bool
) -> None:
    """Numbers far-apart ids from 0, in place, and keeps their digits as their names.

    `exact` gives a column with every digit. Each row of `table` is one appearance of a state.
    """
    # An agent weighs every action in the range at each step, so they must be fewer.
    are_many = are_actions and np.ptp(table) > MAX_INPUTS
    if (table != table.round()).any() or (is_discrete(table, all(naming.names)) and not are_many):
        return
    ranks, names = table.copy(), list(naming.names)
    for i, column in enumerate(table.T):
        digits = exact(i) if abs(column).max() > _EXACT else None
        ids, which = np.unique(np.array(digits, object) if digits else column, return_inverse=True)
        span = np.ptp(column) + 1
        if not names[i] and (span > min(_SPARSE * len(ids), MAX_FEATURES) or digits):
            ranks[:, i], names[i] = which, [str(int(each)) for each in ids]
    # A state that is entered and left once appears twice.
    if np.median(np.bincount(distinct(ranks)[1])) > 2 and is_discrete(ranks, are_named=True):
        table[:], naming.names[:] = ranks, names
