"""Planners. Each yields better and better values, and returns once they are good enough."""

from collections.abc import Callable, Iterator

from rlsuite.arrays import Floats
from rlsuite.planning.planners.linear_program import linear_program
from rlsuite.planning.planners.modified_policy_iteration import modified_policy_iteration
from rlsuite.planning.planners.policy_iteration import policy_iteration
from rlsuite.planning.planners.textbook_value_iteration import textbook_value_iteration
from rlsuite.planning.planners.value_iteration import value_iteration
from rlsuite.planning.problem import Problem

PLANNERS: dict[str, Callable[[Problem, float], Iterator[Floats]]] = {
    "vi": value_iteration,
    "vi-textbook": textbook_value_iteration,
    "pi": policy_iteration,
    "mpi": modified_policy_iteration,
    "lp": linear_program,
}
# Those whose iterations are not the books', and what every report of them says.
TUNED = {
    "vi": "vi is tuned for speed, so its iterations are not the textbook's. "
    "For those, use vi-textbook."
}
