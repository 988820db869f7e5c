"""How an agent stands against the optimum, as `train` and `eval` report it."""

import dataclasses
import math
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.plugins import source_of
from rlsuite.agents.registry import name_of
from rlsuite.cli.policy_text import policy_text
from rlsuite.errors import RlsuiteError
from rlsuite.mdp.average.model import criterion_of
from rlsuite.mdp.model import MDP
from rlsuite.mdp.scoring import optimum, score
from rlsuite.mdp.tables import traits_of, why_no_model
from rlsuite.protocols import Policy, StochasticPolicy, offers
from rlsuite.training.measures import (
    exact_score,
    learned_actions,
    learned_values,
    value_error,
)

_KEYS = ("policy_value", "optimal_value", "policy_loss", "value_error")


def figures(agent: Any, mdp: MDP | None) -> dict[str, Any]:
    """NaN where unknown."""
    if mdp is None:
        return dict.fromkeys(_KEYS, math.nan) | {"criterion": None}
    optimum(mdp)  # a fault in the world is not the agent's
    try:
        found = exact_score(agent, mdp)
    except RlsuiteError as error:
        if name_of(agent) or (file := source_of(type(agent))) in str(error):
            raise
        raise RlsuiteError(f"{file}: {error}") from error
    more = {"value_error": value_error(agent, mdp), "criterion": criterion_of(mdp)}
    return dataclasses.asdict(found) | more


def text(agent: Any, env: gym.Env, mdp: MDP | None, found: dict[str, Any]) -> str:
    if mdp is None:
        return f"No exact score for this environment: {why_no_model(env)}."
    if not offers(agent, Policy):
        return f"No exact score: {type(agent).__name__} has no predict method."
    policy = learned_actions(agent, mdp)
    learned = learned_values(agent, mdp)
    values = learned and np.where(learned[1], learned[0], np.nan)
    is_average = found["criterion"] == "average"
    worth = "gain" if is_average else "value"
    terms = "average reward per step" if is_average else f"gamma = {mdp.gamma:g}"
    lines = [
        policy_text(env, mdp, policy, values),
        "",
        f"Policy {worth} {found['policy_value']:.6g}, optimal {found['optimal_value']:.6g}, "
        f"loss {found['policy_loss']:.4g} (exact, from the start, {terms}).",
    ]
    if traits_of(env).aliased and offers(agent, StochasticPolicy):
        mixed = score(agent, mdp, greedy=False, criterion=found["criterion"]).policy_value
        lines.append(f"States look alike here; with its random choices it is worth {mixed:.6g}.")
    elif not math.isfinite(found["policy_value"]) and not is_average:
        lines.append("This policy may never end an episode; train for longer.")
    if not math.isnan(found["value_error"]):
        over = "over visited states" + " and up to a constant" * is_average
        lines.append(f"RMS error of the values, {over}: {found['value_error']:.4g}.")
    return "\n".join(lines)
