"""What a policy with a memory is worth: exactly if its product chain is small, else by sampling."""

import math
from typing import NamedTuple

import numpy as np

from rlsuite.arrays import Bools
from rlsuite.models.mdp import MDP, judged_by
from rlsuite.planning.bellman import expectation
from rlsuite.planning.pomdp.policy_graph import PolicyGraph
from rlsuite.planning.pomdp.product_chain import product_chain
from rlsuite.planning.pomdp.sampled_value import Sampler
from rlsuite.planning.solving import values_by_criterion
from rlsuite.protocols import Controller

EFFORT = 1_500_000  # a count of work, in units of about a microsecond


class Worth(NamedTuple):
    """`low` and `high` are the value itself, or else a 95% interval."""

    value: float
    low: float
    high: float
    is_exact: bool


def worth_of(
    controller: Controller,
    mdp: MDP,
    greedy: bool = True,
    masks: Bools | None = None,
    effort: int = EFFORT,
) -> Worth:
    """The start value, or the gain. `mdp` underlies a POMDP, or is a world that shows its state."""
    graph = PolicyGraph(controller, mdp, greedy, mdp.legal if masks is None else masks)
    if chain := product_chain(graph, effort // 2):
        model = judged_by(chain.mdp, mdp.criterion)
        values, _ = values_by_criterion(model, np.zeros(model.n_states, np.int64))
        value = float(expectation(model.start, values))
        return Worth(value, value, value, True)
    if mdp.criterion == "average":
        return Worth(math.nan, -math.inf, math.inf, False)
    return Worth(*Sampler(graph).estimate(effort), False)
