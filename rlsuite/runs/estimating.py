"""`MDP.estimate`: an agent explores an environment, and its counts become a model."""

import dataclasses
import math
import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.parts.exploration import ExplorationFunction
from rlsuite.agents.registry import make_agent, refuse_vector_env
from rlsuite.agents.tabular.adp import ADP
from rlsuite.envs.description import WorldDescription, describe
from rlsuite.errors import RlsuiteError
from rlsuite.jit import rule
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import hidden_in
from rlsuite.models.validation import check_gamma
from rlsuite.planning.estimate import Coverage, EstimatedMDP
from rlsuite.runs.config import RunConfig
from rlsuite.runs.run import Run, Watcher
from rlsuite.spaces.coordinates import has_continuous_part
from rlsuite.spaces.numbering import cells_for

_FIRST_BETA = 1000.0
# At the explorer's horizon, k samples all actions evenly. But what follows a cell depends on where
# in it the agent is, and many failures on purpose would bias that.
_K_FOR_STATES, _K_FOR_CELLS = 100.0, 10.0
# The explorer's own discount is how far ahead it looks for rare states, whatever the model's is.
_EXPLORER = {"gamma": 0.99, "planning_steps": 10}


class CountBonus(ExplorationFunction):
    """f(u, n) = max(u + b, k b),  b = β R / √n,  where R is the largest reward seen.

    For the `first_steps`, β dwarfs the rewards, so the agent heads for what it has tried least.
    An action that ends the episode forgoes all later bonuses, and k keeps it from being shunned.
    Then β = 1 and k drops out, which samples where a good policy goes. Strehl & Littman 2008.
    """

    def __init__(self, first_steps: int, k: float) -> None:
        self.first_steps, self.k = first_steps, k

    @rule
    def optimistic_value(self, agent: Any, u: float, n: int) -> float:
        is_early = agent.steps < self.first_steps
        beta = _FIRST_BETA if is_early else 1.0
        if n == 0:
            return (1 + beta) * agent.best_imaginable()
        bonus = beta * (agent.largest_reward if agent.largest_reward else 1.0) / math.sqrt(n)
        return max(u + bonus, self.k * bonus) if is_early else u + bonus


def _needs_cells(env: gym.Env) -> bool:
    return has_continuous_part(env.observation_space) and not describe(env).has_few_floats()


def estimate(
    env: gym.Env,
    config: RunConfig,
    gamma: float | None,
    watchers: Sequence[Watcher] = (),
) -> EstimatedMDP:
    """`config` has the steps, the seed, and as its settings `discretize` and `levels`."""
    refuse_vector_env(env)
    gamma = check_gamma(next(g for g in (gamma, describe(env).gamma, 0.99) if g is not None))
    if config.settings["discretize"] is None and _needs_cells(env):
        raise RlsuiteError(
            "a model needs states, and the observations are continuous; add --discretize "
            f"{cells_for(env.observation_space)} (in Python, discretize=)"
        )
    k = _K_FOR_STATES if config.settings["discretize"] is None else _K_FOR_CELLS
    bonus = CountBonus((config.steps or 0) // 2, k)
    explorer = make_agent(
        ADP, env, seed=config.seed, exploration=bonus, **_EXPLORER, **config.settings
    )
    run = Run(explorer, env, config, "its own steps are to be counted")
    _note_hidden_state(run.world)
    run.go(watchers)
    if not explorer.visits.any():
        raise RlsuiteError(f"all {explorer.steps:,} steps went on placing the cells; take more")
    model = _model(explorer, gamma)
    visits, is_visited = explorer.visits[: model.n_states], explorer.state_visits > 0
    counts = is_visited, explorer.legal[is_visited], visits > 0, visits >= 10
    return EstimatedMDP(
        **{field.name: getattr(model, field.name) for field in dataclasses.fields(model)},
        coverage=Coverage(explorer.steps, model.n_states, *(int(each.sum()) for each in counts)),
        visits=visits.copy(),
        explorer=explorer,
    )


def _note_hidden_state(world: WorldDescription) -> None:
    mdp = world.model
    if world.pomdp or (mdp and hidden_in(mdp)):
        warnings.warn(
            f"{world.name}: the observation does not determine the state, so a model estimated "
            "from observations may be far off; for the exact one, drop --steps (in Python, use "
            "MDP.from_env)",
            stacklevel=4,
        )


def _model(explorer: Any, gamma: float) -> MDP:
    """Untried actions are illegal, and no way into the unknown can look better than a known one.

    So a state that was entered but never acted in pays the worst reward for ever, or else 0.
    """
    learned = explorer.learned
    unknown = np.flatnonzero(learned.first_into.astype(bool) & (explorer.state_visits == 0))
    stay = unknown, explorer.legal[unknown].argmax(axis=1), unknown
    worst = min(learned.reward.min(), 0.0)
    n_states = explorer.encoder.rows_in_use()
    return learned.with_guesses(gamma, (*stay, 1.0, worst, False), n_states)
