"""What a policy, in any of the forms that `estimate_value` takes, does at a log's observations."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite.agents.registry import refuse_vector_env
from rlsuite.arrays import Bools, Floats, Ints, check_table_size, distinct
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.offline.datasets import matching
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.origin import Spaces
from rlsuite.policies.forms import (
    Reading,
    RulePolicy,
    as_table,
    is_rule,
    policy_of,
    readings_in,
    table_in,
)
from rlsuite.policies.policy import Policy
from rlsuite.policies.predicting import actions_at, numbers_of, own_values
from rlsuite.policies.support import summary_of
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.terms import Terms

_MOST_CONTINUOUS_ACTIONS = 1000


class Asked(NamedTuple):
    seen: Coordinates
    points: Floats  # the distinct observations
    point: Ints  # which of them each step starts at, and then which each ends at
    action: Ints  # which of the distinct logged actions each step takes
    pi: Floats  # (points, logged actions), and 0 where the policy has no action


def ask(policy: Policy, data: Dataset, own: Dataset) -> Asked:
    """`own` is the log in the policy's numbers."""
    policy.refuse_memory()
    spaces = policy.known_spaces()
    seen, taken = Coordinates(spaces[0]), Coordinates(spaces[1], "action")
    # A name that the policy does not know has no number, so the log's own tell them apart.
    firsts, point = distinct(data.observations)
    tried, action = distinct(data.parts["action"])
    points, actions = own.observations[firsts], own.parts["action"][tried]
    if len(tried) > _MOST_CONTINUOUS_ACTIONS and not taken.whole:
        raise data.source.error(
            f"its {len(tried):,} different actions are continuous, and the estimates need a few "
            "that recur; play the policy in an environment instead"
        )
    check_table_size(len(points), len(actions))
    is_known = ~matching.outside(points, seen)
    if not is_known.any() or matching.outside(actions, taken).all():
        matching.check_within(data, own, seen, taken)
    masks, pi = _masks(own, point, len(points), taken), np.zeros((len(points), len(actions)))
    with blaming(policy.author):
        is_known[is_known] = [policy.covers(seen.element(x)) for x in points[is_known]]
    x, masks = points[is_known], None if masks is None else masks[is_known]
    if policy.is_stochastic:
        given = [None] * len(x) if masks is None else masks
        with blaming(policy.author):
            rows = [*map(policy.action_probabilities, map(seen.element, x), given)]
        table, is_taken = np.reshape(rows, (len(x), -1)), ~matching.outside(actions, taken)
        columns = [policy.actions.index(taken.element(a)) for a in actions[is_taken]]
        pi[np.ix_(is_known, is_taken)] = table[:, columns]
    else:
        chosen = actions_at(policy, x, seen, taken, masks)
        near = 0 if taken.whole else 1e-5 * np.abs(actions).max()
        for a, logged in enumerate(actions):
            pi[is_known, a] = (np.abs(chosen - logged) <= near).all(axis=1)
    return Asked(seen, np.nan_to_num(points, nan=-1.0), point, action, pi)


def policy_and_log(given: Any, data: Dataset, env: gym.Env | None) -> tuple[Policy, Dataset]:
    """The policy, and the log in its numbers. A dict or a function uses the log's own names."""
    if env is not None:
        refuse_vector_env(env)
    if env is not None and not summary_of(given):
        own = matching.matched(data, env)
        if not is_rule(given):
            return policy_of(given, env), own
        spaces = env.observation_space, env.action_space
        first, *others = readings_in(env)
        return RulePolicy(given, [_as_logged(own, spaces), *others, first], spaces), own
    logged = data.likely_spaces()
    if is_rule(given):
        return RulePolicy(given, [_as_logged(data, logged)], logged), data
    if isinstance(given, np.ndarray | list | tuple):
        return table_in(table := as_table(given), _spaces_of_array(table, logged)), data
    if (policy := policy_of(given)).spaces is None:
        policy.spaces = logged
        return policy, data
    if not (policy.terms or data.is_numbered) and any(any(each.names) for each in data.terms):
        raise data.source.error(
            "it has names, and the agent knows only numbers; give the agent's environment "
            "(in Python, env=)"
        )
    kinds = Coordinates(policy.spaces[0]), Coordinates(policy.spaces[1], "action")
    return policy, matching.restated(data, policy.terms or Terms.plain(*policy.spaces), *kinds)


def _as_logged(data: Dataset, spaces: Spaces) -> Reading:
    seen, taken = Coordinates(spaces[0]), Coordinates(spaces[1], "action")
    return Reading(
        lambda obs: own_values(seen.of(obs)[None], seen, data.terms.observation)[0],
        lambda action: taken.element(numbers_of([action], taken, data.terms.action, "action")[0]),
    )


def _spaces_of_array(table: Floats, logged: Any) -> Spaces:
    """Its rows and columns count from 0, or else from the log's lowest number, such as 1."""

    if not all(isinstance(space, gym.spaces.Discrete) for space in logged):
        raise RlsuiteError(
            "an array suits a log whose states and actions are one whole number or name each; "
            "give the policy as an agent or a function"
        )

    def counted(space: Any, n: int, kind: str) -> gym.Space:
        if space.start >= 0 and space.start + space.n <= n:
            return gym.spaces.Discrete(n)
        if space.n != n:
            raise RlsuiteError(
                f"the policy has {n:,} {kind}, and the log's run from {space.start} to "
                f"{space.start + space.n - 1}; give an entry for each"
            )
        return space

    states = counted(logged[0], len(table), "states")
    if table.ndim == 2:
        return states, counted(logged[1], table.shape[1], "actions")
    low = int(min(table.min(), logged[1].start))
    high = int(max(table.max(), logged[1].start + logged[1].n - 1))
    check_table_size(len(table), high - low + 1)
    return states, gym.spaces.Discrete(high - low + 1, start=low)


def _masks(data: Dataset, point: Ints, n_points: int, taken: Coordinates) -> Bools | None:
    """The last that the log shows for each observation."""
    if (shown := data.parts.get("nextmask")) is None or shown.shape[1] != taken.count:
        return None
    masks, rows = (
        np.ones((n_points, shown.shape[1]), np.bool_),
        ~data.terminated & shown.any(axis=1),
    )
    masks[point[len(data) :][rows]] = shown[rows]
    return masks
