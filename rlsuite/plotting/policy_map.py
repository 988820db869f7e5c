"""A policy and its values at each point of the state space, as data that a figure is drawn from."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.envs.description import SpaceLabels, describe
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.measures import learned_actions
from rlsuite.evaluation.scoring import acts_by_state
from rlsuite.models.mdp import MDP
from rlsuite.planning.solution import Solution
from rlsuite.plotting.mosaic import Cut
from rlsuite.plotting.parts import Part, Points, points_of_model
from rlsuite.plotting.probing import probe
from rlsuite.protocols import ValueFunction, controller_of, offers
from rlsuite.runs.showing import shown_values
from rlsuite.spaces.coordinates import Coordinates

_MOST_NAMED, _MOST_TIES = 8, 2000


class PolicyMap(NamedTuple):
    """Each array has an entry for each point, which is NaN where there is nothing to show."""

    points: Points
    actions: Floats  # places in `action_names` or, if there are none, the actions themselves
    values: Floats
    action_names: Sequence[str] = ()
    ties: Sequence[tuple[int, float]] = ()  # on one part: a place, and another optimal action there

    @classmethod
    def of_solution(cls, solution: Solution, mdp: MDP, env: gym.Env | None) -> Self:
        found, q = cls.of_model(solution.policy, solution.values, mdp, env), solution.q_values
        if found.points.parts[1:]:
            return found
        best = q.max(axis=1, keepdims=True)
        is_tied = (q >= best - 1e-9 * np.abs(best) - solution.error_bound) & np.isfinite(q)
        is_tied[np.arange(len(q)), solution.policy] = is_tied[np.isnan(found.actions)] = False
        states, actions = (each[:_MOST_TIES] for each in np.nonzero(is_tied))
        numbers = (
            found._replace(actions=actions.astype(np.float64))
            ._named(_action_names(mdp, env))
            .actions
        )
        places = found.points.places[states, 0]
        return found._replace(ties=list(zip(places.tolist(), numbers.tolist(), strict=True)))

    @classmethod
    def of_model(cls, policy: Ints, values: Floats | None, mdp: MDP, env: gym.Env | None) -> Self:
        """`policy` is −1 where the action is a matter of chance."""
        layout = describe(env).layout if env else None
        is_over = (mdp.ending == mdp.legal).all(axis=1) & ~mdp.expected_reward.any(axis=1)
        actions = np.where((policy < 0) | is_over, np.nan, policy)
        actions[list(layout.marks) if layout else []] = np.nan
        values = np.where(is_over, np.nan, np.nan if values is None else values)
        return cls(points_of_model(mdp, env), actions, values)._named(_action_names(mdp, env))

    @classmethod
    def of_agent(cls, agent: Any, mdp: MDP | None, env: gym.Env | None, cut: Cut) -> Self:
        """A table has nothing to show where it has not been."""
        is_tabular = isinstance(agent, TabularAgent) and hasattr(agent, "values")
        if controller_of(agent) or (mdp and not acts_by_state(agent, mdp)):
            raise RlsuiteError("this agent's action does not follow from the state, so has no map")
        if mdp:
            policy, values = learned_actions(agent, mdp), shown_values(agent, mdp)
            if is_tabular and values is not None:
                policy = np.where(np.isnan(values), -1, policy)
            return cls.of_model(policy, values, mdp, env)
        points, observations = probe(agent, env, cut)
        actions, values = np.full((2, len(observations)), np.nan)
        asked = np.arange(len(observations))
        if is_tabular:
            rows = np.array([agent.encoder.index(obs) for obs in observations])
            asked = asked[agent.state_visits[rows] > 0]
            values[asked] = agent.values[rows[asked]]
        elif offers(agent, ValueFunction):
            values[:] = [agent.value(obs) for obs in observations]
        space = env.action_space if env else agent.action_space
        numbers = Coordinates(space, "action")
        actions[asked] = [numbers.of(agent.predict(observations[k]))[0] for k in asked]
        if not isinstance(space, gym.spaces.Discrete):
            return cls(points, actions, values)
        names = (describe(env).labels.actions if env else ()) or space.start + np.arange(space.n)
        return cls(points, actions - space.start, values)._named([*map(str, names)])

    def _named(self, names: Sequence[str]) -> Self:
        """Many actions, or any whose names are numbers, go on a scale of numbers."""
        try:
            numbers = np.array(names, np.float64)
        except ValueError:
            numbers = np.arange(len(names), dtype=np.float64)
            if len(names) <= _MOST_NAMED:
                return self._replace(action_names=list(names))
        if len(names) <= 2:
            return self._replace(action_names=list(names))
        places = np.nan_to_num(self.actions, nan=-1).astype(int)
        return self._replace(actions=np.append(numbers, np.nan)[places])

    @property
    def is_known(self) -> Bools:
        return ~(np.isnan(self.actions) & np.isnan(self.values))

    def as_data(self) -> dict[str, Any]:
        """For JSON, without the points where nothing is known."""
        kept = self.is_known
        return {
            "points": self.points._replace(places=self.points.places[kept].T.tolist()),
            "actions": [float(f"{x:.6g}") for x in self.actions[kept]],
            "values": [float(f"{x:.6g}") for x in self.values[kept]],
            "action_names": self.action_names,
            "ties": self.ties,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        parts, index, *more = data["points"]
        points = Points([Part(*part) for part in parts], np.array(index, np.int64).T, *more)
        actions, values = np.array(data["actions"]), np.array(data["values"])
        return cls(points, actions, values, data["action_names"], data["ties"])


def _action_names(mdp: MDP, env: gym.Env | None) -> Sequence[str]:
    known, layout = (describe(env).labels, describe(env).layout) if env else (SpaceLabels(), None)
    names = mdp.action_names or known.actions or (layout.arrows if layout else ())
    return names or [*map(str, range(mdp.n_actions))]
