"""A policy as a table: each observation, and the action for it."""

import csv
import io
import re
from typing import Any

from rlsuite.errors import RlsuiteError
from rlsuite.io.names import written
from rlsuite.policies.export.policy import Exportable, states_of
from rlsuite.spaces.terms import Naming

_NEGATIVE = re.compile(r"-[0-9.]+(?:e[+-]?[0-9]+)?")


def as_table(policy: Exportable, separator: str) -> bytes:
    if not policy.is_table:
        raise RlsuiteError(
            f"{policy.name} cannot be exported as a table, since its observations are continuous "
            "or too many to list; give --out a name that ends in .py or .onnx"
        )
    seen, taken = policy.terms
    table = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n")
    table.writerow(map(written, seen.headings + taken.headings))
    for state, action in zip(states_of(policy.seen), policy.best_actions(policy.seen), strict=True):
        if all(cells := _cells(seen, state)):  # a number that no name stands for is no state
            table.writerow(cells + _cells(taken, action))
    return text.getvalue().encode()


def _cells(naming: Naming, row: Any) -> list[str]:
    """A spreadsheet must take none of them for a formula."""
    return [cell if _NEGATIVE.fullmatch(cell) else written(cell) for cell in naming.cells(row)]
