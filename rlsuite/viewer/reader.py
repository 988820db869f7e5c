"""Reads what an agent has learned, without changing it."""

import math
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import gymnasium as gym
import numpy as np

from rlsuite.agents.approximate import ValueAgent
from rlsuite.agents.tabular.control.active_agent import ActiveAgent
from rlsuite.agents.tabular.model_based.belief_agent import BeliefAgent
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Floats
from rlsuite.evaluation.measures import learned_values, offset, rows_by_state
from rlsuite.evaluation.scoring import acts_by_state, values_of
from rlsuite.models.mdp import MDP
from rlsuite.planning.solving import optimum
from rlsuite.policies.forms import policy_of
from rlsuite.protocols import Predictor, StochasticPolicy, as_followed, offers
from rlsuite.runs.showing import exit_values
from rlsuite.viewer.tables import Tables

Result = TypeVar("Result")


class Throttled(Generic[Result]):
    """A reading that may be slow, so is given only a `share` of the time."""

    def __init__(self, read: Callable[[], Result], share: float) -> None:
        self._read, self._share = read, share
        self._step, self._due = -1, -math.inf

    def at(self, step: int, is_urgent: bool) -> Result:
        started = time.monotonic()
        if step != self._step and (is_urgent or started >= self._due):
            self._result, self._step = self._read(), step
            self._due = started + min((time.monotonic() - started) / self._share, 5 / self._share)
        return self._result


class Reader:
    """With a model, tables have a row for each of its states. Without, for each of the agent's."""

    def __init__(self, agent: Any, mdp: MDP | None) -> None:
        self._agent, self._mdp = agent, mdp
        self._exact = self._followed = self._legal = None
        self._has_rows = acts_by_state(agent, mdp) if mdp else not isinstance(agent, BeliefAgent)
        if mdp is not None and self._has_rows:
            self._legal = None if mdp.legal.all() else mdp.legal
            if as_followed(agent):
                self._followed = policy_of(agent, greedy=False).table(mdp)
                self._exact = values_of(mdp, self._followed)
            else:
                self._exact = optimum(mdp).values

    def tables(self, obs: Any) -> Tables:
        if not self._has_rows:
            return Tables()
        if isinstance(self._agent, TabularAgent):
            tables = self._of_table(self._agent)
        elif self._mdp is not None:
            tables = self._of_each_state(self._mdp)
        else:
            tables = Tables() if obs is None else self._of_one(obs)
        tables.exact = self._exact_for(tables)
        if self._followed is not None:
            tables.policy = self._followed
        return tables

    def _exact_for(self, tables: Tables) -> Floats | None:
        """A bias is shifted to the level of the agent's values."""
        mdp, exact = self._mdp, self._exact
        if not mdp or mdp.criterion != "average" or exact is None or tables.lacks("values"):
            return exact
        values = tables.values_at(np.arange(mdp.n_states))
        known = np.isfinite(values)
        return exact + offset(mdp, values[known], exact[known]) if known.any() else exact

    def row_of(self, obs: Any) -> int | None:
        """Without a model: the row of the tables that is about `obs`."""
        if obs is None:
            return None
        return self._agent._look_up(obs) if isinstance(self._agent, TabularAgent) else 0

    def _of_table(self, agent: Any) -> Tables:
        tables = Tables(visits=agent.state_visits)
        if isinstance(agent, ActiveAgent):
            tables.q, tables.policy = agent.q_values, agent.preference_table(agent.legal)
        # The best of Q is left to be worked out for the states in view.
        if getattr(type(agent), "values", None) is not ActiveAgent.values:
            tables.values = getattr(agent, "values", None)
        mdp = self._mdp
        if not tables.n_states:  # it keeps nothing, and need not even tell states apart
            return Tables()
        if mdp is not None:
            rows = rows_by_state(agent, mdp)
            tables = Tables(**{k: t[rows] for k, t in vars(tables).items() if t is not None})
            tables.exits = exit_values(agent, mdp)
        tables.legal = self._legal
        return tables

    def _of_each_state(self, mdp: MDP) -> Tables:
        """Asks whatever the agent will answer. A plug-in may offer `q_values` or `values`."""
        agent, see = self._agent, mdp.observation or int
        tables = Tables(legal=self._legal)
        if offers(agent, Predictor):
            tables.policy = policy_of(agent).table(mdp)
        if self._q_of(see(0)) is not None:
            tables.q = np.array([self._q_of(see(s)) for s in range(mdp.n_states)])
        elif learned := learned_values(agent, mdp):
            tables.values = np.where(learned[1], learned[0], np.nan)
        elif mdp.observation is None:
            tables.q = _offered(agent, "q_values", mdp.legal.shape)
            tables.values = _offered(agent, "values", (mdp.n_states,))
        return tables

    def _of_one(self, obs: Any) -> Tables:
        agent, q = self._agent, self._q_of(obs)
        if q is not None:
            return Tables(q=q[None], policy=q[None])
        has_list = isinstance(getattr(agent, "action_space", None), gym.spaces.Discrete)
        if has_list and offers(agent, StochasticPolicy):
            return Tables(policy=np.asarray(agent.action_probabilities(obs), np.float64)[None])
        return Tables()

    def _q_of(self, obs: Any) -> Floats | None:
        agent = self._agent
        if isinstance(agent, ValueAgent):
            return np.array(agent.action_values(agent._look_up(obs)), np.float64)
        return None


def _offered(agent: Any, name: str, shape: tuple[int, ...]) -> Floats | None:
    table = getattr(agent, name, None)
    is_table = isinstance(table, np.ndarray) and table.shape == shape
    return np.asarray(table, np.float64) if is_table else None
