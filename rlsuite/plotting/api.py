"""`plot_policy`: a picture of what any agent, solution or policy does, and what that is worth."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.measures import known_model
from rlsuite.models.mdp import MDP
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.solution import Solution
from rlsuite.plotting.heat_maps import figure_of, tiles_of
from rlsuite.plotting.parts import Selection
from rlsuite.plotting.policy_map import PolicyMap
from rlsuite.plotting.style import Figure
from rlsuite.policies.forms import is_rule, policy_of


def plot_policy(
    policy: object,
    env: gym.Env | MDP | None = None,
    *,
    x: str | int | None = None,
    y: str | int | None = None,
    where: Mapping[Any, Any] | None = None,
) -> Figure:
    """A Matplotlib figure of a policy and its values.

    policy: an agent, a solution, an (S,) or (S, A) array, a dict or a function of the state.
    env: the environment or its model, which names the parts of the state.
    x, y: the parts on the axes, by name or number. The others get a panel for each value.
    where: for any part, the one value to show, or a low and a high one.
    """
    if not isinstance(env, gym.Env | MDP | None):
        raise RlsuiteError(f"env is {env!r:.60}; pass one environment, or its MDP")
    if not isinstance(where, Mapping | None):
        raise RlsuiteError(f"where is {where!r:.60}; write it like {{'player_sum': [12, 21]}}")
    selection = Selection(x, y, where)
    return figure_of(tiles_of("", _map_of(policy, env, selection)), selection)


def _map_of(given: object, world: gym.Env | MDP | None, selection: Selection) -> PolicyMap:
    mdp, env = (world, None) if isinstance(world, MDP) else (None, world)
    if isinstance(given, Solution) and isinstance(given.model, MDP):
        if not isinstance(given.model, EstimatedMDP):
            return PolicyMap.of_solution(given, given.model, env)
        mdp, world = None, env  # it is drawn over the real observations
    elif env:
        mdp = known_model(given, env)
        world = env if mdp is None or is_rule(given) else mdp
    return PolicyMap.of_policy(policy_of(given, world), mdp, env, selection)
