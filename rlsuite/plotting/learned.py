"""What is known of each state, as people are shown it, and how it is read from an agent.

Reading never changes the agent.
"""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.approximate import ValueAgent
from rlsuite.agents.tabular.active_agent import ActiveAgent
from rlsuite.agents.tabular.belief_agent import BeliefAgent
from rlsuite.agents.tabular.solved import OptimalPolicy
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.envs.description import Layout
from rlsuite.envs.grid import Grid
from rlsuite.evaluation.measures import learned_values, offset, rows_by_state
from rlsuite.evaluation.scoring import acts_by_state, values_of
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import as_shown, hidden_in, observed_in
from rlsuite.origin import known_spaces
from rlsuite.planning.solution import Solution
from rlsuite.planning.solving import optimum
from rlsuite.policies.forms import policy_of
from rlsuite.protocols import Predictor, StochasticPolicy, ValueFunction, as_followed, offers


@dataclasses.dataclass
class ShownTables:
    """Each has a row for each state, or is None. They may be an agent's own, so are only read.

    Methods take the states in view, which keeps a frame's cost independent of the world's size.
    """

    q: Floats | None = None
    values: Floats | None = None  # if None, the best of q
    policy: np.ndarray | None = None  # (S,) actions, or (S, A) preferences among them
    visits: Ints | Bools | None = None
    exact: Floats | None = None
    belief: Floats | None = None  # where the state is hidden
    legal: Bools | None = None  # if None, every action is
    # The states where the action does not matter, in order, and the value to show for each.
    exits: tuple[Ints, Floats] | None = None

    @property
    def n_states(self) -> int:
        return next(
            (len(t) for t in (self.q, self.values, self.policy, self.belief) if t is not None), 0
        )

    def lacks(self, layer: str) -> str | None:
        """Why a layer cannot be shown."""
        if layer == "q" and self.q is None:
            return "There are no Q-values here."
        if layer in ("values", "error") and self.q is None and self.values is None:
            return "There are no values here."
        if layer == "actions" and self.policy is None:
            return "There is no policy here."
        if layer == "visits" and self.visits is None:
            return "Visits are not counted here."
        if layer == "error" and self.exact is None:
            return "The exact values are not known here."
        if layer == "belief" and self.belief is None:
            return "The state is not hidden here."
        return None

    def q_at(self, states: Ints) -> Floats:
        return self._as_shown(self._legal_rows(self.q, states), states)

    def values_at(self, states: Ints) -> Floats:
        if self.values is not None:
            return self._as_shown(self.values.take(states), states)
        return self._as_shown(functools.reduce(np.fmax, self._legal_rows(self.q, states).T), states)

    def actions_at(self, states: Ints) -> Ints:
        """The best action, or −1 where there is no preference."""
        if self.policy is None:
            return np.full(len(states), -1)
        if self.policy.ndim == 1:
            return self.policy.take(states)
        liking = self._as_shown(self._legal_rows(self.policy, states), states)
        best, worst = (functools.reduce(pick, liking.T) for pick in (np.fmax, np.fmin))
        is_decided = (best > worst) | ((liking == liking).sum(axis=1) == 1)
        return np.where(is_decided, (liking == best[:, None]).argmax(axis=1), -1)

    def _legal_rows(self, table: np.ndarray | None, states: Ints) -> Floats:
        assert table is not None
        rows = table.take(states, axis=0)
        return rows if self.legal is None else np.where(self.legal[states], rows, np.nan)

    def _as_shown(self, rows: Floats, states: Ints) -> Floats:
        """An exit has its one value, and a state that was not visited has NaN. Changes `rows`."""
        if self.exits and len(self.exits[0]):
            exits, worth = self.exits
            places = np.minimum(np.searchsorted(exits, states), len(exits) - 1)
            is_exit = exits[places] == states
            rows.T[..., is_exit] = worth[places[is_exit]]
        if self.visits is None:
            return rows
        return np.where(self.visits.take(states) > 0, rows.T, np.nan).T


def tables_of(solution: Solution, mdp: MDP) -> ShownTables:
    legal = None if mdp.legal.all() else mdp.legal
    return ShownTables(solution.q_values, solution.values, solution.policy, legal=legal)


def listed_states(mdp: MDP, most: int) -> Ints:
    """Those worth a row. Of over `most` observations, the ones that only end an episode are not."""
    if observed_in(mdp):
        return np.flatnonzero(mdp.is_live | (mdp.n_states <= most or not mdp.is_live.any()))
    is_listed = mdp.is_live | (mdp.start > 0) | bool(mdp.state_names)
    is_listed[mdp.next_state[np.repeat(is_listed, np.diff(mdp.offsets[:: mdp.n_actions]))]] = True
    return np.flatnonzero(is_listed)


def action_texts(policy: Ints, states: Iterable[int], mdp: MDP, layout: Layout | None) -> list[str]:
    """Arrows on a map, and otherwise names. `policy` is −1 where it is a matter of chance."""
    marks = layout.marks if layout else dict.fromkeys(np.flatnonzero(~mdp.is_live).tolist(), "·")
    name = layout.arrows.__getitem__ if layout else mdp.name_of_action
    return [marks.get(s) or ("?" if policy[s] < 0 else name(policy[s])) for s in states]


def shown_values(agent: object, mdp: MDP) -> Floats | None:
    """(S,), and NaN where the agent has not been."""
    is_hidden = isinstance(agent, OptimalPolicy) and hidden_in(mdp)  # its values are a state's
    if is_hidden or not (learned := learned_values(agent, mdp)):
        return None
    tables = ShownTables(values=learned[0], visits=learned[1], exits=_exits(agent, mdp))
    return tables.values_at(np.arange(mdp.n_states))


def observed_values(agent: Any, observations: list[object]) -> Floats | None:
    """The same without a model."""
    values = _offered(agent, "values", agent.n_states) if isinstance(agent, TabularAgent) else None
    if values is not None:
        rows = np.array([*map(agent.encoder.index, observations)])
        return ShownTables(values=values, visits=agent.state_visits).values_at(rows)
    has_values = offers(agent, ValueFunction)
    return np.array([*map(agent.value, observations)], np.float64) if has_values else None


def _exits(agent: object, mdp: MDP) -> tuple[Ints, Floats] | None:
    """In a grid's exit every action does the same, but an agent learns each apart. The best would
    be one that it has not tried yet, so an exit has the value of the one that it tried most.
    """
    if not (isinstance(agent, ActiveAgent) and isinstance(mdp.geometry, Grid)):
        return None
    states, all_rows = np.flatnonzero(mdp.geometry.ignores_action), rows_by_state(agent, mdp)
    rows = states if isinstance(all_rows, slice) else np.take(all_rows, states)
    return states, agent.q_values[rows, agent.visits[rows].argmax(axis=1)]


class AgentReader:
    """With a model, tables have a row for each state `as_shown`. Without, the agent's own rows."""

    def __init__(self, agent: object, mdp: MDP | None) -> None:
        is_hidden, mdp = mdp and hidden_in(mdp), mdp and as_shown(mdp)[0]
        self._agent, self._mdp = agent, mdp
        self._has_values = not (is_hidden and isinstance(agent, OptimalPolicy))
        self._exact = self._followed = self._legal = None
        self.has_rows = acts_by_state(agent, mdp) if mdp else not isinstance(agent, BeliefAgent)
        if mdp and self.has_rows:
            self._legal = None if mdp.legal.all() else mdp.legal
            if as_followed(agent):
                self._followed = policy_of(agent).table(mdp)
                self._exact = None if is_hidden else values_of(mdp, self._followed)
            elif not is_hidden:
                self._exact = optimum(mdp).values

    def tables(self, obs: object) -> ShownTables:
        agent, mdp, tables = self._agent, self._mdp, ShownTables()
        if not self.has_rows:
            return tables
        if mdp and not self._has_values:
            tables = ShownTables(policy=policy_of(agent).table(mdp))
        elif isinstance(agent, TabularAgent):
            tables = _of_table(agent, mdp)
        elif mdp:
            tables = _of_each_state(agent, mdp)
        elif obs is not None:
            tables = _of_one(agent, obs)
        tables.legal, tables.exact = self._legal, self._exact
        if self._followed is not None:
            tables.policy = self._followed
        if mdp and mdp.criterion == "average" and not tables.lacks("error"):
            # A bias is shifted to the level of the agent's values.
            values, exact = tables.values_at(np.arange(mdp.n_states)), np.asarray(self._exact)
            if (known := np.isfinite(values)).any():
                tables.exact = exact + offset(mdp, values[known], exact[known])
        return tables

    def row_of(self, obs: object) -> int:
        """Without a model: the row of the tables that is about `obs`."""
        agent = self._agent
        return agent.encoder.find(obs, agent.here) if isinstance(agent, TabularAgent) else 0


def _of_table(agent: TabularAgent, mdp: MDP | None) -> ShownTables:
    q = policy = values = None
    if isinstance(agent, ActiveAgent):
        q, policy = agent.q_values, agent.preference_table(agent.legal)
    # The best of Q is left to be worked out for the states in view.
    if not (isinstance(agent, ActiveAgent) and type(agent).values is ActiveAgent.values):
        values = _offered(agent, "values", agent.n_states)
    if q is None and values is None:  # it keeps nothing, and need not even tell states apart
        return ShownTables()
    rows = rows_by_state(agent, mdp) if mdp else slice(None)
    q, values, policy = (None if table is None else table[rows] for table in (q, values, policy))
    exits = _exits(agent, mdp) if mdp else None
    return ShownTables(q, values, policy, agent.state_visits[rows], exits=exits)


def _of_each_state(agent: object, mdp: MDP) -> ShownTables:
    """Asks whatever the agent will answer. A plug-in may offer `q_values` or `values`."""
    tables = ShownTables(policy=policy_of(agent).table(mdp) if offers(agent, Predictor) else None)
    if isinstance(agent, ValueAgent):
        see = mdp.observation or int
        tables.q = np.array([_action_values(agent, see(s)) for s in range(mdp.n_states)])
        return tables
    tables.values = shown_values(agent, mdp)
    if tables.values is None and mdp.observation is None:
        tables.q = _offered(agent, "q_values", *mdp.legal.shape)
        tables.values = _offered(agent, "values", mdp.n_states)
    return tables


def _of_one(agent: object, obs: object) -> ShownTables:
    if isinstance(agent, ValueAgent):
        return ShownTables(q=(q := _action_values(agent, obs)[None]), policy=q)
    spaces = known_spaces(agent)
    if spaces and isinstance(spaces[1], gym.spaces.Discrete) and offers(agent, StochasticPolicy):
        probabilities = policy_of(agent, greedy=False).action_probabilities(obs)
        return ShownTables(policy=np.asarray(probabilities, np.float64)[None])
    return ShownTables()


def _action_values(agent: ValueAgent, obs: object) -> Floats:
    return np.array(agent.action_values(agent.encoder.find(obs)), np.float64)


def _offered(agent: object, name: str, *shape: int) -> Floats | None:
    table = getattr(agent, name, None)
    is_table = isinstance(table, np.ndarray) and table.shape == shape
    return np.asarray(table, np.float64) if is_table else None
