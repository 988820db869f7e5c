"""What a policy, in any of the forms that `estimate_value` takes, does at a log's observations."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite.agents.registry import refuse_vector_env
from rlsuite.arrays import Bools, Floats, Ints, check_table_size, distinct
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.models.validation import as_probabilities
from rlsuite.offline.datasets import matching
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.offline.predicting import actions_at, numbers_of, own_values, refuse_memory
from rlsuite.origin import origin_of, spaces_of
from rlsuite.policies.support import summary_of
from rlsuite.protocols import Policy, as_followed, offers
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import Numbering
from rlsuite.spaces.terms import Terms

_MOST_CONTINUOUS_ACTIONS = 1000


class Asked(NamedTuple):
    seen: Coordinates
    points: Floats  # the distinct observations
    point: Ints  # which of them each step starts at, and then which each ends at
    action: Ints  # which of the distinct logged actions each step takes
    chances: Floats  # (points, logged actions): π, which is 0 where the policy has no action


def ask(policy: Any, data: Dataset, env: gym.Env | None) -> Asked:
    refuse_memory(policy)
    own, spaces = _in_its_numbers(policy, data, env)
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
    masks = _masks(own, point, len(points), taken)
    chances = np.zeros((len(points), len(actions)))
    x, masks = points[is_known], None if masks is None else masks[is_known]
    if offers(policy, Policy) and as_followed(policy):
        chances[is_known] = _of_logged(_followed(policy, x, seen, masks), actions, taken)
    elif offers(policy, Policy) or callable(policy):
        if offers(policy, Policy):
            chosen = actions_at(policy, x, seen, taken, masks)
        else:
            named = [*map(policy, own_values(x, seen, own.terms.observation))]
            chosen = numbers_of(named, taken, own.terms.action, "action")
        near = 0 if taken.whole else 1e-5 * np.abs(actions).max()
        for a, logged in enumerate(actions):
            chances[is_known, a] = (np.abs(chosen - logged) <= near).all(axis=1)
    else:
        table = as_probabilities(_from_zero(policy, taken), int(seen.count), int(taken.count))
        chances[is_known] = _of_logged(table[(x - seen.low)[:, 0].astype(int)], actions, taken)
    return Asked(seen, np.nan_to_num(points, nan=-1.0), point, action, chances)


def _in_its_numbers(policy: Any, data: Dataset, env: gym.Env | None) -> tuple[Dataset, Any]:
    if env is not None:
        refuse_vector_env(env)
    if (fitting := summary_of(policy)) is None and env is not None:
        return matching.matched(data, env), (env.observation_space, env.action_space)
    if hasattr(policy, "observation_space") or origin_of(policy).spaces:
        spaces = spaces_of(policy)
        if not fitting and not data.is_numbered and any(any(each.names) for each in data.terms):
            raise data.source.error(
                "it has names, and the agent knows only numbers; give the agent's environment "
                "(in Python, env=)"
            )
        terms = fitting.terms if fitting else Terms.plain(*spaces)
        kinds = Coordinates(spaces[0]), Coordinates(spaces[1], "action")
        return matching.restated(data, terms, *kinds), spaces
    spaces = data.likely_spaces()
    return data, spaces if offers(policy, Policy) or callable(policy) else _of_array(policy, spaces)


def _of_array(policy: Any, logged: Any) -> tuple[gym.Space, gym.Space]:
    """Its rows and columns count from 0, or else from the log's lowest number, such as 1."""
    try:
        table = np.array(policy, np.float64)
    except (TypeError, ValueError):
        table = np.zeros(0)
    if table.ndim not in (1, 2) or not table.size or not np.isfinite(table).all():
        raise RlsuiteError(
            "a policy must be an agent, a function of the observation, or an array: (S,) of "
            "actions or (S, A) of probabilities"
        )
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


def _from_zero(policy: Any, taken: Coordinates) -> Any:
    if not taken.whole or taken.size > 1:
        raise RlsuiteError("an array suits only Discrete spaces; give an agent or a function")
    is_actions = isinstance(policy, np.ndarray | list | tuple) and np.ndim(policy) == 1
    return np.asarray(policy) - taken.low[0] if is_actions else policy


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


def _followed(agent: Any, x: Floats, seen: Coordinates, masks: Bools | None) -> Floats:
    given = [{}] * len(x) if masks is None else [{"mask": mask} for mask in masks]
    with blaming(type(agent)):
        asked = zip(map(seen.element, x), given, strict=True)
        return np.array([agent.action_probabilities(obs, **mask) for obs, mask in asked])


def _of_logged(table: Floats, actions: Floats, taken: Coordinates) -> Floats:
    """The columns for the logged actions, from those for all of a space's."""
    numbering, is_known = Numbering(taken.space, "action"), ~matching.outside(actions, taken)
    chances = np.zeros((len(table), len(actions)))
    chances[:, is_known] = table[:, [numbering.index(taken.element(a)) for a in actions[is_known]]]
    return chances
