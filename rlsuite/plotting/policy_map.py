"""A policy and its values at each point of the state space, as data that a figure is drawn from."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from rlsuite.agents.learner import Learner
from rlsuite.agents.tabular.solved import OptimalPolicy
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.envs.description import SpaceLabels, describe
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.measures import known_model, learned_actions, rows_by_state
from rlsuite.evaluation.scoring import check_spaces, values_of
from rlsuite.models.mdp import MDP, judged_by
from rlsuite.models.observed import as_shown, hidden_in, observed_in
from rlsuite.models.pomdp import observes_in_part
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.solution import Solution
from rlsuite.plotting.cells import CellKind, Cells, cells_of
from rlsuite.plotting.learned import observed_values, shown_values
from rlsuite.plotting.parts import Part, Points, Selection, points_of_model, points_of_space
from rlsuite.policies.forms import is_rule, policy_of, reached_without_action
from rlsuite.policies.policy import AgentPolicy, Policy
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.encoder import Encoder

_MOST_NAMED, _MOST_TIES, _MOST_VARYING = 8, 2000, 6


class PolicyMap(NamedTuple):
    """Each array has an entry for each point, which is NaN where there is nothing to show."""

    points: Points
    actions: Floats  # places in `action_names` or, if there are none, the actions themselves
    values: Floats
    action_names: Sequence[str] = ()
    ties: Sequence[tuple[int, float]] = ()  # on one part: a place, and another optimal action there
    horizon: int | None = None  # if there is one, this is its first step
    cells: Cells | None = None  # on a grid

    @classmethod
    def of(cls, given: object, world: gym.Env | MDP | None, selection: Selection) -> Self:
        """A policy in any form."""
        mdp, env = (world, None) if isinstance(world, MDP) else (None, world)
        if isinstance(given, Solution) and isinstance(given.model, MDP):
            if not isinstance(given.model, EstimatedMDP):
                return cls.of_solution(given, given.model, env)._legible(given.model, selection)
            mdp, world = None, env  # it is drawn over the real observations
        elif env:
            mdp = known_model(given, describe(env))
            world = env if mdp is None or is_rule(given) else mdp
        return cls.of_policy(policy_of(given, world), mdp, env, selection)._legible(mdp, selection)

    def _legible(self, mdp: MDP | None, selection: Selection) -> Self:
        varying = sum(len(part.values) > 1 for part in self.points.parts)
        if observed_in(mdp) and varying - len(selection.where or ()) > _MOST_VARYING:
            raise RlsuiteError(
                f"an observation has {varying} parts that vary, and a picture takes up to "
                f"{_MOST_VARYING}; fix some with --where (in Python, where=), or use export"
            )
        return self

    @classmethod
    def of_solution(cls, solution: Solution, mdp: MDP, env: gym.Env | None) -> Self:
        if hidden_in(mdp):
            return cls.of_model(solution.followed[0], None, mdp, env)
        if solution.limits:
            policy = np.where(solution.probabilities.max(axis=1) < 1, -1, solution.policy)
            return cls.of_model(policy, solution.values, mdp, env)
        q, best = solution.q_values, solution.q_values.max(axis=1, keepdims=True)
        is_optimal = (q >= best - 1e-9 * np.abs(best) - solution.error_bound) & np.isfinite(q)
        return cls.of_model(solution.policy, solution.values, mdp, env, is_optimal)

    @classmethod
    def of_model(
        cls,
        policy: Ints,
        values: Floats | None,
        mdp: MDP,
        env: gym.Env | None,
        is_optimal: Bools | None = None,
    ) -> Self:
        """`policy` is −1 where it has no one action."""
        world = env and describe(env)
        layout, labels = (world.layout, world.labels) if world else (None, SpaceLabels())
        mdp, rows = as_shown(mdp)
        policy = np.where(mdp.is_live, policy[rows], -1).astype(int)
        if layout and mdp.geometry is None:  # it was derived
            mdp = dataclasses.replace(mdp, geometry=layout)
        named, cells = mdp.action_names or labels.actions, cells_of(mdp)
        scale, names = _scale_of(named or [*map(str, range(mdp.n_actions))])
        points, ties = points_of_model(mdp), []
        if is_optimal is not None and len(points.parts) == 1:
            is_other = (np.arange(mdp.n_actions) != policy[:, None]) & (policy[:, None] >= 0)
            tied = np.argwhere(is_optimal[rows] & is_other)[:_MOST_TIES]
            ties = [(int(points.places[s, 0]), float(scale[a])) for s, a in tied]
        values = np.where(mdp.is_live, np.nan if values is None else values[rows], np.nan)
        return cls(points, scale[policy], values, names, ties, mdp.horizon, cells)

    @classmethod
    def of_policy(
        cls, policy: Policy, mdp: MDP | None, env: gym.Env | None, selection: Selection
    ) -> Self:
        """An agent has the values that it has learned, and any other policy its exact ones."""
        agent = policy.agent if isinstance(policy, AgentPolicy) else None
        if mdp and isinstance(agent, OptimalPolicy) and agent.horizon:
            check_spaces(policy, mdp)
            rows, mdp = rows_by_state(agent, mdp), judged_by(mdp, None, agent.horizon)
            values = None if hidden_in(mdp) else agent.values[rows]
            return cls.of_model(agent.plan[rows, 0], values, mdp, env)
        if policy.controller or (mdp and observes_in_part(mdp) and not policy.model):
            raise RlsuiteError(
                "this agent's action does not follow from the state, so has no map; see it act "
                "with `rlsuite watch RUN`, or draw a POMDP's solution with `rlsuite solve --plot`"
            )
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
        for s in reached_without_action(mdp, table, is_covered):
            policy.predict(see(s))  # which says that it has no action there
        values = None if hidden_in(mdp) else np.where(is_covered, values_of(mdp, table), np.nan)
        return cls.of_model(np.where(is_covered, actions, -1), values, mdp, env)

    @classmethod
    def _of_space(
        cls, policy: Policy, agent: object, env: gym.Env | None, selection: Selection
    ) -> Self:
        seen, space = (env.observation_space, env.action_space) if env else policy.known_spaces()
        encoder = agent.encoder if isinstance(agent, Learner) else Encoder()
        labels = describe(env).labels if env else SpaceLabels()
        points, observations = points_of_space(seen, labels, encoder, selection)
        actions, values = np.full((2, len(observations)), np.nan)
        learned, numbers = observed_values(agent, observations), Coordinates(space, "action")
        values[:] = np.nan if learned is None else learned
        for k in np.flatnonzero(_has_been(agent, learned) & [*map(policy.covers, observations)]):
            actions[k] = numbers.of(policy.predict(observations[k]))[0]
        if not isinstance(space, gym.spaces.Discrete):
            return cls(points, actions, values)
        scale, names = _scale_of(labels.actions or [*map(str, space.start + np.arange(space.n))])
        places = np.nan_to_num(actions - space.start, nan=-1).astype(int)
        return cls(points, scale[places], values, names)

    @property
    def is_known(self) -> Bools:
        return ~(np.isnan(self.actions) & np.isnan(self.values))

    def as_data(self) -> dict[str, Any]:
        """For JSON, without the points where nothing is known, unless they are on a grid."""
        kept, cells = self.is_known | bool(self.cells), self.cells
        return {
            "points": self.points._replace(places=self.points.places[kept].T.tolist()),
            "actions": [float(f"{x:.6g}") for x in self.actions[kept]],
            "values": [float(f"{x:.6g}") for x in self.values[kept]],
            "action_names": self.action_names,
            "ties": self.ties,
            "cells": cells and [cells.state_at.tolist(), cells.kind_at.tolist(), *cells[2:]],
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        parts, index, *more = data["points"]
        points = Points([Part(*part) for part in parts], np.array(index, np.int64).T, *more)
        actions, values = np.array(data["actions"]), np.array(data["values"])
        if cells := data.get("cells"):
            kinds = [CellKind(tuple(colour), *rest) for colour, *rest in cells[2]]
            cells = Cells(np.array(cells[0]), np.array(cells[1]), kinds, cells[3])
        return cls(points, actions, values, data["action_names"], data["ties"], None, cells)


def _has_been(agent: object, values: Floats | None) -> Bools:
    """A table has no action to show where it has no value, since it has not been there."""
    return ~np.isnan(values if isinstance(agent, TabularAgent) and values is not None else [0.0])


def _scale_of(names: Sequence[str]) -> tuple[Floats, Sequence[str]]:
    """Each action's place on the picture's scale, then NaN for −1; and the names to show.

    Many actions, or any whose names are numbers, go on a scale of numbers and keep no names.
    """
    places = np.arange(len(names))
    try:
        numbers, most_named = np.array(names, np.float64), 2
    except ValueError:
        numbers, most_named = places.astype(np.float64), _MOST_NAMED
    is_named = len(names) <= most_named
    return np.append(places if is_named else numbers, np.nan), list(names) if is_named else ()
