"""Planners. Each yields better and better values, and returns once they are good enough."""

from collections.abc import Callable, Iterator

from rlsuite.arrays import Floats
from rlsuite.mdp.planners.linear_program import linear_program
from rlsuite.mdp.planners.modified_policy_iteration import modified_policy_iteration
from rlsuite.mdp.planners.policy_iteration import policy_iteration
from rlsuite.mdp.planners.textbook_value_iteration import textbook_value_iteration
from rlsuite.mdp.planners.value_iteration import value_iteration
from rlsuite.mdp.problem import Problem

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
