"""`score`: how far a policy falls short of the optimum, exactly."""

import dataclasses
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from rlsuite.arrays import Bools, Floats
from rlsuite.errors import RlsuiteError
from rlsuite.models.mdp import MDP, judged_by
from rlsuite.origin import origin_of
from rlsuite.planning.bellman import expectation
from rlsuite.planning.policy_evaluation import values_by_criterion
from rlsuite.planning.solving import optimum
from rlsuite.protocols import Agent, Policy, StochasticPolicy, as_followed, missing, offers

# What a policy earns from each state, and a way to get its values, which a gain does not need.
_Worth = tuple[Floats, Callable[[], Floats]]

_latest: weakref.WeakKeyDictionary[MDP, tuple[np.ndarray, _Worth]] = weakref.WeakKeyDictionary()


@dataclasses.dataclass(frozen=True)
class Score:
    """Values from the start distribution, with no time limit: discounted, or else per step."""

    policy_value: float
    optimal_value: float
    policy_loss: float


def values_of(mdp: MDP, policy: np.ndarray) -> Floats:
    """V^π, or under the average criterion the bias."""
    return _remembered(mdp, policy)[1]()


def _remembered(mdp: MDP, policy: np.ndarray) -> _Worth:
    """Kept for the latest policy: along a learning curve it is often the same again."""
    latest = _latest.get(mdp)
    if not latest or latest[0].dtype != policy.dtype or not np.array_equal(latest[0], policy):
        latest = _latest[mdp] = policy.copy(), values_by_criterion(mdp, policy)
    return latest[1]


def score(agent: Any, mdp: MDP, *, greedy: bool = True, criterion: str | None = None) -> Score:
    """For an array as it is given, or an agent whose action depends on the state alone."""
    mdp = judged_by(mdp, criterion or own_criterion(agent))
    is_agent = offers(agent, Agent) or offers(agent, Policy)
    policy = policy_of(agent, mdp, greedy and not as_followed(agent)) if is_agent else agent
    best = optimum(mdp)
    earned, _ = (_remembered if is_agent else values_by_criterion)(mdp, policy)
    value = float(expectation(mdp.start, earned))
    loss = best.start_value - value
    # The bound is for every state, and one with a huge value must not hide a real loss.
    noise = min(best.error_bound, 1e-8 * max(1.0, abs(best.start_value)))
    return Score(value, best.start_value, 0.0 if loss <= noise else loss)


def own_criterion(agent: Any) -> str | None:
    """That of an agent or its class. None is the usual one, discounted."""
    # In a plug-in the name may well be taken, by a loss function.
    return "average" if str(getattr(agent, "criterion", "")) == "average" else None


def masks_for(agent: Any, mdp: MDP) -> Bools:
    """(S, A): the masks that the agent is shown in this world."""
    return (
        mdp.legal & mdp.action_masks
        if mdp.action_masks is not None and origin_of(agent).sees_masks
        else mdp.legal
    )


def policy_of(agent: Any, mdp: MDP, greedy: bool = True) -> np.ndarray:
    """What the agent does on seeing each state: (S,) actions, or (S, A) probabilities."""
    check_scorable(agent, mdp, greedy)
    legal = masks_for(agent, mdp)
    if mdp.observation is None and greedy and hasattr(agent, "greedy_actions"):
        return agent.greedy_actions(legal)
    ask, see = agent.predict if greedy else agent.action_probabilities, mdp.observation or int
    if legal.all():
        return np.array([ask(see(s)) for s in range(mdp.n_states)])
    return np.array([ask(see(s), mask=mask) for s, mask in enumerate(legal.astype(np.int8))])


def check_scorable(agent: Any, mdp: MDP, greedy: bool) -> None:
    for method in missing(agent, Policy if greedy else StochasticPolicy):
        raise RlsuiteError(f"{type(agent).__name__} cannot be scored; give it a {method} method")
    shown = getattr(mdp.observation, "space", None) if mdp.observation else Discrete(mdp.n_states)
    for name, own in ("observation_space", shown), ("action_space", Discrete(mdp.n_actions)):
        space = getattr(agent, name, None)
        if not isinstance(own, Discrete) or space is None:
            continue
        if (getattr(space, "n", 0), getattr(space, "start", 0)) != (own.n, own.start):
            raise RlsuiteError(
                f"the agent's {name} is {space}, but this world's is {own}; "
                "score it on the world it was made for"
            )
