"""How near an agent's policy and values are to the truth, in a world whose model is known."""

import contextlib
import math
from typing import Any

import numpy as np

from rlsuite.agents.approximate import ValueAgent
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.envs.description import WorldDescription
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.scoring import Score, acts_by_state, optimal_range, score_of, values_of
from rlsuite.models.mdp import MDP, judged_by
from rlsuite.models.observed import hidden_in
from rlsuite.planning.controller_value import EFFORT
from rlsuite.planning.solving import optimum
from rlsuite.policies.forms import policy_of
from rlsuite.protocols import (
    Predictor,
    ValueFunction,
    as_followed,
    offers,
    own_criterion,
    own_gamma,
    own_horizon,
)

LONGEST_HORIZON = 1000


def known_model(
    agent: object,
    world: WorldDescription,
    criterion: str | None = None,
    horizon: int | None = None,
    gamma: float | None = None,
) -> MDP | None:
    """The world's current model, if it can be trusted, as the agent is to be judged."""
    if (mdp := world.model) is None:
        return None
    is_average = (criterion or own_criterion(agent)) == "average"
    if is_average and horizon is None:
        return judged_by(mdp, "average")
    gamma = gamma if gamma is not None else 1.0 if is_average else own_gamma(agent)
    mdp, horizon = mdp if gamma is None else mdp.with_gamma(gamma), horizon or own_horizon(agent)
    mdp = judged_by(mdp, None, horizon)
    if not (world.explores and mdp.gamma == 1):
        return mdp
    # Many a class has a finite return only because it truncates.
    with contextlib.suppress(RlsuiteError):
        return mdp if optimum(mdp) else None
    limit = world.episode_limit
    return judged_by(mdp, None, limit) if limit and limit <= LONGEST_HORIZON else None


def learned_actions(agent: Any, mdp: MDP) -> Ints:
    """The learned policy's action in each state, or −1 where it is a matter of chance."""
    policy = policy_of(agent).table(mdp)
    if policy.ndim == 1:
        return policy
    return np.where(policy.max(axis=1) == 1, policy.argmax(axis=1), -1)


def rows_by_state(agent: TabularAgent, mdp: MDP) -> list[int] | slice:
    """Picks from one of the agent's tables the row for each true state."""
    if mdp.observation is None and agent.n_states == mdp.n_states:
        return slice(None)
    see = mdp.observation or int
    return [agent.encoder.index(see(s)) for s in range(mdp.n_states)]


def exact_score(agent: Any, mdp: MDP, is_hurried: bool = False) -> Score:
    """A policy with a memory may have to be sampled, and in a hurry is sampled less."""
    if not offers(agent, Predictor):
        best, upper = optimal_range(mdp)
        return Score(math.nan, best, math.nan, upper, math.nan, math.nan, True, mdp)
    return score_of(policy_of(agent), mdp, EFFORT // 10 if is_hurried else EFFORT)


def learned_values(agent: Any, mdp: MDP) -> tuple[Floats, Bools] | None:
    """The agent's value for each true state, and which of them it has visited."""
    if not acts_by_state(agent, mdp):
        return None
    if isinstance(agent, TabularAgent) and hasattr(agent, "values"):
        rows = rows_by_state(agent, mdp)
        return agent.values[rows], agent.state_visits[rows] > 0
    if offers(agent, ValueFunction):
        see = mdp.observation or int
        # An action that is never allowed keeps the value that it started with.
        masks = (
            {"mask": mask} if isinstance(agent, ValueAgent) else {}
            for mask in policy_of(agent).masks(mdp)
        )
        values = np.array([agent.value(see(s), **mask) for s, mask in enumerate(masks)], np.float64)
        return values, mdp.is_live
    return None


def value_error(agent: Any, mdp: MDP) -> float:
    """RMS error over the visited states: from V^π for a passive agent, and otherwise from V*."""
    return value_errors(agent, mdp)["value_error"]


def value_errors(agent: Any, mdp: MDP) -> dict[str, float]:
    """`value_error`, the same over all states, and the squared error of the start."""
    names = "value_error", "full_value_error", "start_error"
    learned = learned_values(agent, mdp)
    if learned is None or not learned[1].any() or hidden_in(mdp):
        return dict.fromkeys(names, math.nan)
    values, visited = learned
    if as_followed(agent):
        truth = values_of(mdp, policy_of(agent, greedy=False).table(mdp))
    else:
        truth = optimum(mdp).values
    every, starts = visited | mdp.is_live, mdp.start > 0
    with np.errstate(invalid="ignore"):
        off = values[starts] - truth[starts] - offset(mdp, values[visited], truth[visited])
        errors = [rms_error(mdp, values[each], truth[each]) for each in (visited, every)]
        return dict(zip(names, [*errors, float(mdp.start[starts] @ off**2)], strict=True))


def rms_error(mdp: MDP, values: Floats, truth: Floats) -> float:
    return float(np.sqrt(np.mean((values - truth - offset(mdp, values, truth)) ** 2)))


def offset(mdp: MDP, values: Floats, truth: Floats) -> float:
    """Under the average criterion only differences of values count, so a constant is no error."""
    return float(np.mean(values - truth)) if mdp.criterion == "average" else 0.0
