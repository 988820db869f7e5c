"""`policy_of`: a `Policy` from an agent, a solution, an array, a dict or a function."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from rlsuite.arrays import Bools, Floats
from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError
from rlsuite.models.graphs import mix_rows, steps_to
from rlsuite.models.labels import key_of
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import action_space_of, observed_in
from rlsuite.models.pomdp import POMDP, underlying
from rlsuite.models.validation import as_probabilities
from rlsuite.origin import Spaces
from rlsuite.planning.estimate import EstimatedMDP
from rlsuite.planning.solution import Solution
from rlsuite.policies.policy import AgentPolicy, HoldsPolicy, Policy
from rlsuite.policies.rules import (
    AS_IT_IS,
    REPEATS,
    Reading,
    RulePolicy,
    UncoveredError,
    has_answer,
    listed,
    spread,
)
from rlsuite.policies.steps import StepPolicy, steps_in
from rlsuite.protocols import Actor, Predictor, offers
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Numbering, is_listable
from rlsuite.spaces.terms import Terms

World = gym.Env | MDP | POMDP | None
RowFinder = Callable[[object], int]  # from an observation


def policy_of(
    given: Any, world: World = None, *, greedy: bool = True, horizon: int | None = None
) -> Policy:
    """`world` is where it is to act. With `greedy=False`, an agent explores.

    In an `MDP`, any policy but an agent takes the numbers of states as its observations.
    A function of the state and the step needs a `horizon`.
    """
    given = given.policy if isinstance(given, HoldsPolicy) else given
    if isinstance(given, Policy):
        return _moved(given, world)
    if not isinstance(world, World):
        raise RlsuiteError(f"env is {world!r:.60}; pass one Gymnasium environment, or its model")
    if isinstance(given, type):
        raise RlsuiteError(f"{given.__name__} is a class; make an agent of it with make_agent")
    if isinstance(given, Solution):
        return _of_solution(given, world)
    spaces = None if world is None else spaces_in(world)
    if offers(given, Predictor) or offers(given, Actor):
        if spaces and isinstance(world, MDP) and world.observation:
            spaces = world.observation.space, action_space_of(world)
        return AgentPolicy(given, spaces, greedy)
    if own := steps_in(given, _shape_in(world), horizon):
        return StepPolicy([policy_of(each, world, greedy=greedy) for each in own])
    if not is_rule(given):
        return _of_array(given, world)
    rule = _of_rule(given, world)
    return _tabulated(rule, world) if isinstance(world, MDP) else rule


def _moved(policy: Policy, world: World) -> Policy:
    """One that goes by a model's numbers, to act in an environment of that model."""
    if mdp := policy.model:
        _check_alike(mdp, model_of(world))
    if not (mdp and isinstance(world, gym.Env)):
        return policy
    steps = [_in_model(table, mdp, world) for table in policy.tables(mdp)]
    return StepPolicy(steps) if policy.goes_by_step else steps[0]


def _shape_in(world: World) -> tuple[float, ...] | None:
    """That of an (S, A) policy, if it can have one."""
    if world is None or not all(map(is_listable, spaces := spaces_in(world))):
        return None
    return tuple(Coordinates(space).count for space in spaces)


def is_rule(given: object) -> bool:
    return isinstance(given, Mapping) or is_function(given)


def is_function(given: object) -> bool:
    """An agent may be callable too, as a network is."""
    return callable(given) and not offers(given, Predictor)


def spaces_in(world: gym.Env | MDP | POMDP) -> Spaces:
    if isinstance(world, gym.Env):
        return world.observation_space, world.action_space
    seen = Discrete(world.n_states) if isinstance(world, MDP) else world.observation_space
    return seen, Discrete(world.n_actions)


def model_of(world: World) -> MDP | POMDP | None:
    """That of an environment whose observations and actions are its model's."""
    if not isinstance(world, gym.Env):
        return world
    known = describe(world)
    return known.pomdp if known.model and known.pomdp else known.model


def names_in(world: gym.Env | MDP | POMDP) -> Terms:
    if isinstance(world, gym.Env):
        return describe(world).names
    seen, taken = Terms.plain(*spaces_in(world))
    mdp = world if isinstance(world, MDP) else world.mdp
    names = mdp.state_names
    if isinstance(world, POMDP):
        names = world.observation_names and _rows_of(world)[1]
    return Terms(seen.named(names) if len(seen.names) == 1 else seen, taken.named(mdp.action_names))


class ArrayPolicy(Policy):
    """For each row, an action's number or the probabilities of all actions."""

    def __init__(
        self, table: np.ndarray, row_of: RowFinder, spaces: Spaces, model: MDP | None = None
    ) -> None:
        self._table, self._row_of, self.spaces, self.model = table, row_of, spaces, model
        self.is_stochastic = table.ndim == 2

    def predict(self, node: Any, mask: Any = None) -> Any:
        row = self._table[self._row_of(node)]
        return self.actions.element(int(row.argmax() if self.is_stochastic else row))

    def action_probabilities(self, node: Any, mask: Any = None) -> Floats:
        row = self._table[self._row_of(node)]
        return row / row.sum() if self.is_stochastic else 1.0 * (np.arange(self.actions.n) == row)

    def covers(self, obs: Any) -> bool:
        return has_answer(self._row_of, obs)

    def table(self, mdp: MDP) -> np.ndarray:
        return self._table if self.model else super().table(mdp)


def _of_rule(given: object, world: World) -> RulePolicy:
    """A model gives a rule its own states, and an environment its observations. Either tries the
    other reading too, so that one rule serves both.
    """
    if world is None or (model := model_of(world)) is None:
        return RulePolicy(given, AS_IT_IS, None if world is None else spaces_in(world))
    (shown, states), row_of, is_live = _rows_of(model), _row_finder_in(world, model), _live(model)
    readings = _readings(world, model, row_of)
    rule = RulePolicy(given, readings[0], spaces_in(world), lambda obs: is_live[row_of(obs)])
    rows = spread(np.flatnonzero(is_live)).tolist()
    observations = rows if isinstance(world, MDP) else [*map(shown, rows)]
    rivals = rule.choose_reading(readings, observations, isinstance(states[0], Real))
    is_misread = _has_other_numbers(states) or _has_other_numbers(model.actions)
    if is_misread and rule.reading is AS_IT_IS and any(each in rivals for each in readings[1:2]):
        raise RlsuiteError(
            "this environment numbers your states or actions from 0, and the policy makes sense in "
            "both numberings; for yours, pass rlsuite.agents.Follower(policy, mdp) in its place, "
            "with mdp = rlsuite.MDP.from_env(env); for the environment's, pass an array"
        )
    return rule


def readings_in(world: World) -> list[Reading]:
    """The likeliest comes first."""
    model = model_of(world)
    return _readings(world, model, _row_finder_in(world, model)) if model else [AS_IT_IS]


def _readings(world: World, model: MDP | POMDP, row_of: RowFinder) -> list[Reading]:
    mdp, (shown, states) = underlying(model), _rows_of(model)
    if isinstance(world, gym.Env) and (mdp.is_observed or not describe(world).own_model):
        return [AS_IT_IS]
    if mdp.is_observed:
        return [Reading(shown, mdp.index_of_action)]
    own = Reading(lambda obs: states[row_of(obs)], mdp.index_of_action)
    observed = Reading(lambda obs: shown(obs) if isinstance(world, MDP) else obs, own.action)
    # An index would pass for a state that is a number.
    readings = [own] if shown is int and isinstance(states[0], Real) else [own, observed]
    if not isinstance(world, gym.Env):
        return readings
    if readings[1:] or _has_other_numbers(states) or _has_other_numbers(mdp.actions):
        return [AS_IT_IS, *readings]
    return [AS_IT_IS._replace(action=lambda a: a if isinstance(a, Real) else own.action(a))]


def _has_other_numbers(values: Sequence[object]) -> bool:
    """Whether some are numbers, and not their own indices."""
    own = () if isinstance(values, range) else values
    return any(isinstance(value, Real) and value != i for i, value in enumerate(own))


def _rows_of(model: MDP | POMDP) -> tuple[Callable[[int], Any], Sequence[Any]]:
    """What each row of a table shows an agent, and what the user calls it."""
    if isinstance(model, MDP):
        return model.observation or int, model.states
    rows = range(model.blank + 1)
    return model.shown, [*map(model.name_of_observation, rows)] if model.observation_names else rows


def _live(model: MDP | POMDP) -> Bools:
    """The rows in which there is something left to choose."""
    return model.is_live if isinstance(model, MDP) else np.ones(model.blank + 1, np.bool_)


def _row_finder_in(world: World, model: MDP | POMDP) -> Callable[[Any], int]:
    return int if isinstance(world, MDP) else _row_finder(model)


def _row_finder(model: MDP | POMDP, table: np.ndarray | None = None) -> RowFinder:
    """From an observation to its row. Rows that look alike must agree in `table`."""
    shown, states = _rows_of(model)
    if shown is int:
        return Numbering(Discrete(len(states)), "observation").index
    is_live = _live(model)
    rows: dict[Hashable, int] = {}
    for row in np.argsort(~is_live, kind="stable").tolist():
        first = rows.setdefault(key_of(shown(row)), row)
        if table is not None and is_live[row] and (table[row] != table[first]).any():
            raise RlsuiteError(
                "the policy acts differently in states that look alike, so no agent can follow "
                "it; pass another policy"
            )
    return partial(listed, rows)


def _of_solution(solution: Solution, world: World) -> Policy:
    model, there = solution.model, model_of(world)
    there = there.mdp if isinstance(there, POMDP) else there
    is_estimate = isinstance(model, EstimatedMDP) and not isinstance(world, EstimatedMDP)
    if isinstance(model, MDP) and not is_estimate:  # the others need only the same observations
        _check_alike(model, there)
    if isinstance(model, POMDP) or solution.horizon is not None:
        policy: Policy = AgentPolicy(solution.agent())
    elif is_estimate:
        return AgentPolicy(solution.agent())  # which sorts real observations into its states
    elif there is None and model.observation:
        policy = AgentPolicy(solution.agent())
    else:
        policy = _in_model(solution.table, there or model, world or model)
        policy.gamma, policy.criterion = model.gamma, model.criterion
    if world is None and (isinstance(model, POMDP) or not model.observation):
        policy.terms = names_in(model)
    policy.name, policy.limits = "the solution", solution.limits
    return policy


def _check_alike(own: MDP, there: MDP | POMDP | None) -> None:
    """Their probabilities and rewards may differ, as when a policy meets another demand."""
    other = own if there is None else underlying(there)
    if other is own:
        return
    names = (own.state_names, other.state_names), (own.action_names, other.action_names)
    is_renamed = any(ours and theirs and [*ours] != [*theirs] for ours, theirs in names)
    if is_renamed or own.legal.shape != other.legal.shape:
        raise RlsuiteError(f"the policy has other states or actions than {other}; solve this one")


def _in_model(table: np.ndarray, model: MDP | POMDP, world: gym.Env | MDP | POMDP) -> ArrayPolicy:
    """A row for each state of an MDP, or each observation of a POMDP."""
    spaces = spaces_in(world)
    if isinstance(world, MDP):
        return ArrayPolicy(table, Numbering(spaces[0], "state").index, spaces, world)
    return ArrayPolicy(table, _row_finder(model, table), spaces)


def _of_array(given: ArrayLike, world: World) -> Policy:
    table, model = as_table(given), model_of(world)
    if world is None:
        n_actions = table.shape[1] if table.ndim == 2 else max(int(table.max()), 0) + 1
        return table_in(table, (Discrete(len(table)), Discrete(n_actions)))
    spaces = spaces_in(world)
    # An environment's own order of observations comes first, where its model has another.
    fits = is_listable(spaces[0]) and Coordinates(spaces[0]).count == len(table)
    if isinstance(world, MDP) and (seen := observed_in(world)) and len(table) != world.n_states:
        return table_in(table, (seen.space, seen.action_space))
    if model is None or (fits and isinstance(world, gym.Env)):
        return table_in(table, spaces)
    n_rows = len(_rows_of(model)[1])
    if isinstance(model, POMDP) and len(table) != n_rows:
        raise RlsuiteError(
            f"a policy here needs {n_rows} rows, one for each observation, with reset's last; "
            "to score one that sees the state, pass pomdp.mdp"
        )
    return _in_model(_checked(table, n_rows, model.n_actions), model, world)


def as_table(given: ArrayLike) -> Floats:
    try:
        table = np.array(given, np.float64)
    except (TypeError, ValueError):
        table = np.zeros(0)
    if table.ndim not in (1, 2) or not table.size or not np.isfinite(table).all():
        raise RlsuiteError(
            "a policy must be an agent, a solution, a dict, a function of the state, or an array: "
            "(S,) of actions or (S, A) of probabilities"
        )
    return table


def table_in(table: np.ndarray, spaces: Spaces) -> ArrayPolicy:
    """With a row for each element of the observation space, in order."""
    states, actions = Numbering(spaces[0], "observation"), Numbering(spaces[1], "action")
    from_zero = table - actions.start if table.ndim == 1 else table
    return ArrayPolicy(_checked(from_zero, states.n, actions.n), states.index, spaces)


def _checked(table: np.ndarray, n_rows: int, n_actions: int) -> np.ndarray:
    as_probabilities(table, n_rows, n_actions)
    return table if table.ndim == 2 else table.astype(np.int64)


def _tabulated(rule: RulePolicy, mdp: MDP) -> ArrayPolicy:
    """A dict may leave out the states that it never reaches, and those where nothing is left."""
    table, is_listed = np.zeros(mdp.legal.shape), np.ones(mdp.n_states, np.bool_)
    for s in spread(np.arange(mdp.n_states), REPEATS).tolist():
        rule.covers(s)
    for s in range(mdp.n_states):
        try:
            table[s] = rule.action_probabilities(s)
        except UncoveredError:
            is_listed[s] = False
    is_idle = ~is_listed | (~mdp.is_live & (table * ~mdp.legal).any(axis=1))
    table[is_idle] = np.arange(mdp.n_actions) == mdp.legal[is_idle].argmax(axis=1)[:, None]
    for s in reached_without_action(mdp, table, is_listed)[:1]:
        raise RlsuiteError(f"the policy has no action for {mdp.states[s]!r:.60}; add one")
    table = table if table.max(axis=1).min() < 1 else table.argmax(axis=1)
    rows = {s: s for s in np.flatnonzero(is_listed).tolist()}
    return ArrayPolicy(table, partial(listed, rows), spaces_in(mdp), mdp)


def reached_without_action(mdp: MDP, table: np.ndarray, is_covered: Bools) -> list[int]:
    """The states that a policy's table leads to from the start, and that it does not cover."""
    if is_covered.all():
        return []
    moves = mix_rows(mdp.transitions, as_probabilities(table, *mdp.legal.shape))
    is_reached = np.isfinite(steps_to(moves.T, mdp.start > 0))
    return np.flatnonzero(is_reached & mdp.is_live & ~is_covered).tolist()
