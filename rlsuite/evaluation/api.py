"""`score`, for a model of either kind."""

from typing import Any

from rlsuite.errors import RlsuiteError
from rlsuite.evaluation import hidden_state
from rlsuite.evaluation.scoring import Score
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP


def score(
    agent: Any, mdp: MDP | POMDP, *, greedy: bool = True, criterion: str | None = None
) -> Score:
    """Score an agent, or an (S,) or (S, A) policy.

    An array is scored as it is given. An agent takes its best action in each state, or with
    `greedy=False` explores. `criterion` is "discounted" or "average", and by default the one that
    the agent learns by.

    If the world hides its state or the agent has a memory, the result also has the optimum's
    `upper_bound`, and says whether the value `is_exact` or was sampled, from `low` to `high`.
    """
    if not isinstance(mdp, MDP | POMDP):
        raise RlsuiteError("score takes a model; get one with rlsuite.MDP.from_env(env)")
    return hidden_state.score(agent, mdp, greedy, criterion)
