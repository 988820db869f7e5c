"""A policy and its values at each point of the state space, as data that a figure is drawn from."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.envs.description import SpaceLabels, describe
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.measures import learned_actions
from rlsuite.evaluation.scoring import check_spaces, values_of
from rlsuite.models.graphs import mix_rows, steps_to
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import observes_in_part
from rlsuite.models.validation import as_probabilities
from rlsuite.planning.solution import Solution
from rlsuite.plotting.learned import observed_values, shown_values
from rlsuite.plotting.parts import Part, Points, Selection, points_of_model, points_of_space
from rlsuite.policies.policy import AgentPolicy, Policy
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.encoder import Encoder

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
        numbers, _ = _on_scale(actions, _action_names(mdp, env))
        places = found.points.places[states, 0]
        return found._replace(ties=list(zip(places.tolist(), numbers.tolist(), strict=True)))

    @classmethod
    def of_model(cls, policy: Ints, values: Floats | None, mdp: MDP, env: gym.Env | None) -> Self:
        """`policy` is −1 where it has no one action."""
        layout = describe(env).layout if env else None
        is_over = (mdp.ending == mdp.legal).all(axis=1) & ~mdp.expected_reward.any(axis=1)
        policy = np.where(is_over, -1, policy)
        policy[list(layout.marks) if layout else []] = -1
        actions, names = _on_scale(policy, _action_names(mdp, env))
        values = np.where(is_over, np.nan, np.nan if values is None else values)
        return cls(points_of_model(mdp, _labels(env)), actions, values, names)

    @classmethod
    def of_policy(
        cls, policy: Policy, mdp: MDP | None, env: gym.Env | None, selection: Selection
    ) -> Self:
        """An agent has the values that it has learned, and any other policy its exact ones."""
        if policy.controller or (mdp and observes_in_part(mdp) and not policy.model):
            raise RlsuiteError("this agent's action does not follow from the state, so has no map")
        agent = policy.agent if isinstance(policy, AgentPolicy) else None
        if mdp is None:
            return cls._of_space(policy, agent, env, selection)
        check_spaces(policy, mdp)
        if agent is not None:
            actions, values = learned_actions(agent, mdp), shown_values(agent, mdp)
            return cls.of_model(np.where(_has_been(agent, values), actions, -1), values, mdp, env)
        actions = table = policy.table(mdp)
        if table.ndim == 2:
            actions = np.where(table.max(axis=1) > 0.5, table.argmax(axis=1), -1)
        see = int if policy.model else mdp.observation or int
        is_covered = np.array([policy.covers(see(s)) for s in range(mdp.n_states)])
        if not is_covered.all():
            moves = mix_rows(mdp.transitions, as_probabilities(table, *mdp.legal.shape))
            is_reached = np.isfinite(steps_to(moves.T, mdp.start > 0))
            for s in np.flatnonzero(is_reached & mdp.is_live & ~is_covered).tolist():
                policy.predict(see(s))  # which says that it has no action there
        values = np.where(is_covered, values_of(mdp, table), np.nan)
        return cls.of_model(np.where(is_covered, actions, -1), values, mdp, env)

    @classmethod
    def _of_space(
        cls, policy: Policy, agent: object, env: gym.Env | None, selection: Selection
    ) -> Self:
        seen, space = (env.observation_space, env.action_space) if env else policy.known_spaces()
        encoder = agent.encoder if isinstance(agent, Learner) else Encoder()
        points, observations = points_of_space(seen, _labels(env), encoder, selection)
        actions, values = np.full((2, len(observations)), np.nan)
        learned, numbers = observed_values(agent, observations), Coordinates(space, "action")
        values[:] = np.nan if learned is None else learned
        for k in np.flatnonzero(_has_been(agent, learned) & [*map(policy.covers, observations)]):
            actions[k] = numbers.of(policy.predict(observations[k]))[0]
        if not isinstance(space, gym.spaces.Discrete):
            return cls(points, actions, values)
        known = _labels(env).actions or [*map(str, space.start + np.arange(space.n))]
        actions, names = _on_scale(np.nan_to_num(actions - space.start, nan=-1), known)
        return cls(points, actions, values, names)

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


def _has_been(agent: object, values: Floats | None) -> Bools:
    """A table has no action to show where it has no value, since it has not been there."""
    return ~np.isnan(values if isinstance(agent, TabularAgent) and values is not None else [0.0])


def _labels(env: gym.Env | None) -> SpaceLabels:
    return describe(env).labels if env else SpaceLabels()


def _action_names(mdp: MDP, env: gym.Env | None) -> Sequence[str]:
    layout = describe(env).layout if env else None
    names = mdp.action_names or _labels(env).actions or (layout.arrows if layout else ())
    return names or [*map(str, range(mdp.n_actions))]


def _on_scale(actions: np.ndarray, names: Sequence[str]) -> tuple[Floats, Sequence[str]]:
    """Many actions, or any whose names are numbers, go on a scale of numbers and keep no names."""
    places = np.arange(len(names))
    try:
        numbers, most_named = np.array(names, np.float64), 2
    except ValueError:
        numbers, most_named = places.astype(np.float64), _MOST_NAMED
    is_named = len(names) <= most_named
    scale = np.append(places if is_named else numbers, np.nan)
    return scale[actions.astype(int)], list(names) if is_named else ()
