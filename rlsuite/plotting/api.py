"""`plot_policy`: a picture of what any agent, solution or policy does, and what that is worth."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.measures import known_model
from rlsuite.models.mdp import MDP
from rlsuite.planning.bellman import legal_probabilities
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.policy_evaluation import evaluate_policy
from rlsuite.planning.solution import Solution
from rlsuite.plotting.heat_maps import figure_of, tiles_of
from rlsuite.plotting.mosaic import Cut
from rlsuite.plotting.policy_map import PolicyMap
from rlsuite.plotting.style import Figure
from rlsuite.protocols import Predictor, offers


def plot_policy(
    policy: Any,
    env: gym.Env | MDP | None = None,
    *,
    x: str | int | None = None,
    y: str | int | None = None,
    where: Mapping[Any, Any] | None = None,
) -> Figure:
    """A Matplotlib figure of a policy and its values.

    policy: an agent, what `solve` returned, or an (S,) or (S, A) array.
    env: the environment or its model, which names the parts of the state.
    x, y: the parts on the axes, by name or number. The others get a panel for each value.
    where: for any part, the one value to show, or a low and a high one.
    """
    if not isinstance(env, gym.Env | MDP | None):
        raise RlsuiteError(f"env is {env!r:.60}; pass one environment, or its MDP")
    if not isinstance(where, Mapping | None):
        raise RlsuiteError(f"where is {where!r:.60}; write it like {{'player_sum': [12, 21]}}")
    cut = Cut(x, y, where)
    mdp, env = (env, None) if isinstance(env, MDP) else (None, env)
    return figure_of(tiles_of("", _map_of(policy, mdp, env, cut)), cut)


def _map_of(policy: Any, mdp: MDP | None, env: gym.Env | None, cut: Cut) -> PolicyMap:
    if isinstance(policy, Solution) and isinstance(solved := policy.model, MDP):
        if isinstance(solved, EstimatedMDP):
            return PolicyMap.of_agent(solved.agent(policy), None, env, cut)
        return PolicyMap.of_solution(policy, solved, env)
    if offers(policy, Predictor) and not isinstance(policy, Solution):
        if not (mdp or env or hasattr(policy, "observation_space")):
            raise RlsuiteError("this agent does not say what it observes; pass its environment")
        return PolicyMap.of_agent(policy, known_model(policy, env) if env else mdp, env, cut)
    if (mdp is None and env is None) or not isinstance(policy, list | tuple | np.ndarray):
        raise RlsuiteError(
            "plot_policy takes an agent, an MDP's solution, or an array and its world"
        )
    mdp = MDP.from_env(env) if env else mdp
    assert mdp is not None
    chances = legal_probabilities(mdp, policy)
    actions = np.where(chances.max(axis=1) > 0.5, chances.argmax(axis=1), -1)
    return PolicyMap.of_model(actions, evaluate_policy(mdp, chances), mdp, env)
