"""Scores a policy where the world hides its state, or the agent has a memory."""

import dataclasses
import math
from typing import Any

import numpy as np

from rlsuite.errors import RlsuiteError
from rlsuite.evaluation import scoring
from rlsuite.models.mdp import MDP, judged_by
from rlsuite.models.pomdp import POMDP, observes_in_part, pomdp_of
from rlsuite.models.validation import as_probabilities
from rlsuite.planning.controller_value import EFFORT, PolicyValue, Reactive, worth_of
from rlsuite.planning.solution import Solution
from rlsuite.protocols import Agent, Policy, as_followed, controller_of, offers


@dataclasses.dataclass(frozen=True)
class BoundedScore(scoring.Score):
    """The optimum lies from `optimal_value` to `upper_bound`, and the loss is from the first.

    Unless the policy's value `is_exact`, it was sampled, and `low` to `high` is its 95% interval.
    """

    upper_bound: float
    low: float
    high: float
    is_exact: bool


def optimal_range(mdp: MDP) -> tuple[float, float]:
    """Bounds on what the best agent earns, seeing only what the world shows."""
    pomdp = pomdp_of(mdp)
    if pomdp and mdp.criterion != "average":
        return scoring.optimum(pomdp).start_value, scoring.optimum(pomdp).upper_bound
    seeing = scoring.optimum(mdp).start_value
    return math.nan if pomdp else seeing, seeing


def acts_by_state(agent: Any, mdp: MDP) -> bool:
    """Whether the world's state alone decides what the agent is shown, and so what it does."""
    return controller_of(agent) is None and not observes_in_part(mdp)


def has_optimum(agent: Any, mdp: MDP) -> bool:
    """Whether there is a loss to measure. No solver bounds the best gain of a POMDP."""
    return not (pomdp_of(mdp) and mdp.criterion == "average") or acts_by_state(agent, mdp)


def score(
    agent: Any, mdp: MDP | POMDP, greedy: bool, criterion: str | None, effort: int = EFFORT
) -> scoring.Score:
    """An array has a row for each observation of a `POMDP`, or for each state of an `MDP`."""
    agent = agent.agent() if isinstance(agent, Solution) else agent
    is_agent = offers(agent, Agent) or offers(agent, Policy)
    if isinstance(mdp, POMDP):
        agent = agent if is_agent else _ByObservation(agent, mdp)
        mdp, is_agent = (mdp.mdp if is_agent else agent.mdp), True
    mdp = judged_by(mdp, criterion or scoring.own_criterion(agent))
    is_seen = not pomdp_of(mdp) or mdp.criterion == "average"
    if not is_agent or (is_seen and acts_by_state(agent, mdp)):
        return scoring.score(agent, mdp, greedy=greedy, criterion=mdp.criterion)
    greedy = greedy and not as_followed(agent)
    scoring.check_scorable(agent, mdp, greedy)
    lower, upper = optimal_range(mdp)
    controller = controller_of(agent) or Reactive(agent)
    worth = worth_of(controller, mdp, greedy, scoring.masks_for(agent, mdp), effort)
    return _against(worth, lower, upper)


def _against(worth: PolicyValue, lower: float, upper: float) -> BoundedScore:
    if worth.is_exact and worth.value > lower:
        lower, upper = worth.value, max(upper, worth.value)
    loss = lower - worth.value
    loss = 0.0 if loss <= 1e-8 * max(1.0, abs(lower)) else loss
    return BoundedScore(worth.value, lower, loss, upper, worth.low, worth.high, worth.is_exact)


class _ByObservation:
    """A policy from an array, in a twin of the world that shows its observations as numbers."""

    scored_as_followed = True

    def __init__(self, policy: Any, pomdp: POMDP) -> None:
        rows = pomdp.blank + 1
        if np.shape(policy)[:1] != (rows,):
            raise RlsuiteError(
                f"a policy here needs {rows} rows, one for each observation, with reset's last; "
                "to score one that sees the state, pass pomdp.mdp"
            )
        self._table = as_probabilities(policy, rows, pomdp.n_actions)
        self.mdp = pomdp.mdp
        if pomdp.observation_model.encoding:
            plain = dataclasses.replace(pomdp.observation_model, encoding=None)
            self.mdp = dataclasses.replace(pomdp.mdp, observation=plain)

    def predict(self, obs: int) -> int:
        return int(self._table[obs].argmax())

    def action_probabilities(self, obs: int) -> np.ndarray:
        return self._table[obs]
