"""`predict`: a policy's actions for a batch of observations, as numbers or by name."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from rlsuite.arrays import Floats, distinct
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.models.labels import key_of
from rlsuite.models.observed import observed_in
from rlsuite.models.pomdp import underlying
from rlsuite.planning.solution import Solution
from rlsuite.policies.forms import World, is_rule, names_in, policy_of
from rlsuite.policies.policy import Policy
from rlsuite.spaces.coordinates import Coordinates, is_text
from rlsuite.spaces.terms import Naming, Terms


def predict(
    agent: object,
    observations: Any,
    *,
    masks: ArrayLike | None = None,
    names: bool = False,
    env: World = None,
) -> np.ndarray:
    """The action that a policy in any form takes at each observation in an array, a list or a
    pandas frame. A random policy gives its likeliest.

    With `names`, or if the observations hold text, they and the actions are in the words of `env`
    or of the log that the agent was fitted to. A log's ids are always its own. A solution, or a
    policy whose `env` is an MDP, takes the model's own states and gives its own actions.
    """
    if env is None and isinstance(agent, Solution) and observed_in(underlying(agent.model)):
        env = agent.model
    policy = policy_of(agent, env)
    policy.refuse_memory()
    if isinstance(observations, str | dict) or not bool(np.iterable(observations)):
        raise RlsuiteError("predict takes a batch; put a single observation in a list")
    is_frame = hasattr(observations, "columns")
    if (mdp := policy.model) or (env is None and is_rule(agent)):
        if is_frame and (shown := observed_in(mdp)):
            columns = shown.variables()
            known = dict(
                zip(
                    map(key_of, zip(*columns.values(), strict=True)),
                    shown.observations,
                    strict=True,
                )
            )
            cells = observations.iloc[:, _places(Naming([*columns], []), observations.columns)]
            keys = map(key_of, cells.itertuples(index=False))
            observations, is_frame = [known.get(key, key) for key in keys], False
        elif mdp and is_frame and (parts := [*mdp.variables()])[1:]:
            observations = observations.iloc[:, _places(Naming(parts, []), observations.columns)]
        rows = observations.itertuples(index=False) if is_frame else observations
        states = [row[0] if is_frame and len(row) == 1 else row for row in rows]
        if mdp:
            return _array(mdp.action_for(s, policy.predict(mdp.index_of_state(s))) for s in states)
        return _array(map(policy.predict, states))
    if not is_frame and masks is None and _has_text(policy.known_spaces()[0]):
        return _array(map(policy.predict, observations))
    seen, taken = map(Coordinates, policy.known_spaces(), ("observation", "action"))
    terms = policy.terms or (names_in(env) if env else Terms.plain(seen.space, taken.space))
    if is_frame:
        keyed = Naming.keyed(seen.space, seen.element(np.nan_to_num(seen.low, neginf=0))).headings
        places = None if policy.terms else places_of(keyed, [*map(str, observations.columns)])
        places = places or _places(terms.observation, observations.columns)
        observations = observations.iloc[:, places if places[1:] else places[0]].to_numpy(object)
    batch = [_in_order(each, seen, terms.observation) for each in observations]
    masks = None if masks is None else np.asarray(masks)
    if masks is not None and (masks.ndim != 2 or len(masks) != len(batch)):
        raise RlsuiteError(
            f"masks needs a row of flags for each of the {len(batch):,} observations"
        )
    names = names or any(isinstance(cell, str) for obs in batch[:1] for cell in _cells(obs))
    naming = terms.observation if names else terms.observation._replace(names=_digits(seen))
    chosen = actions_at(policy, numbers_of(batch, seen, naming, "observation"), seen, taken, masks)
    if names and any(terms.action.names):
        return np.array(own_values(chosen, taken, terms.action), object)
    shape = (taken.size,) if taken.space.shape is None else taken.space.shape
    if any(taken.ids):
        ids = np.array([*map(taken.element, chosen)], object).reshape(len(batch), *shape)
        return ids.astype(np.int64) if abs(ids).max(initial=0) < 2**63 else ids
    dtype = taken.space.dtype or (np.int64 if taken.whole else np.float64)
    return chosen.astype(dtype).reshape(len(batch), *shape)


def _has_text(space: spaces.Space) -> bool:
    parts = space.values() if isinstance(space, spaces.Dict) else ()
    return is_text(space) or any(
        map(_has_text, space if isinstance(space, spaces.Tuple) else parts)
    )


def _array(actions: Iterable[object]) -> np.ndarray:
    """Of numbers if they all are, and otherwise of the values as they are."""
    found = np.fromiter(actions, object)
    is_numeric = all(isinstance(action, int | float | np.number | np.ndarray) for action in found)
    return np.array(found.tolist()) if is_numeric else found


def places_of(headings: list[str], labels: list[str]) -> list[int] | None:
    """Where each heading is among a frame's labels, or None if one is missing or there twice.

    Case, spaces and underscores may differ. A frame with no labels is taken in order.
    """
    for spelling in str, lambda text: "".join(text.casefold().replace("_", " ").split()):
        wanted, given = [*map(spelling, headings)], [*map(spelling, labels)]
        if all(wanted.count(each) == given.count(each) == 1 for each in wanted):
            return [*map(given.index, wanted)]
    in_order, stem = list(range(len(headings))), headings[0].removesuffix("_0")
    if headings == [f"{stem}_{i}" for i in in_order] and labels.count(stem) == 1:
        return [labels.index(stem)]  # a column of vectors
    return in_order if labels == [*map(str, in_order)] else None


def _places(naming: Naming, labels: Iterable[object]) -> list[int]:
    if places := places_of(naming.headings, [*map(str, labels)]):
        return places
    raise RlsuiteError(
        f"the observations need the columns {', '.join(naming.headings):.200}, once each; "
        "rename them, or give only their values, in that order"
    )


def _in_order(observation: Any, seen: Coordinates, naming: Naming) -> Any:
    """A frame's row or a dict of columns, as a list."""
    if not hasattr(observation, "keys"):
        return observation
    if isinstance(seen.space, spaces.Dict) and all(key in observation for key in seen.space):
        return dict(observation)
    labels = list(observation.keys())
    return [observation[labels[place]] for place in _places(naming, labels)]


def _digits(kind: Coordinates) -> list[list[str] | None]:
    return [[*map(str, ids)] if ids else None for ids in kind.ids]


def _cells(element: Any) -> list[Any]:
    return list(element) if isinstance(element, list | tuple) else np.ravel(element).tolist()


def numbers_of(elements: Sequence[object], kind: Coordinates, naming: Naming, role: str) -> Floats:
    """(n, size), from elements of a space, from their coordinates, or from their names."""
    if not any(naming.names):
        flat = kind if kind.space.shape is not None else Coordinates(kind.flat, role)
        rows = [(kind if _is_nested(each) else flat).of(each) for each in elements]
        return np.reshape(rows, (len(elements), kind.size))
    table = [_cells(each) for each in elements]
    if kind.size == 1:
        table = [[f"({', '.join(map(str, cells))})"] if cells[1:] else cells for cells in table]
    if any(len(cells) != kind.size for cells in table):
        raise RlsuiteError(f"each {role} needs {', '.join(naming.headings):.200}")
    columns = [[cells[i] for cells in table] for i in range(kind.size)]
    for i in (i for i, names in enumerate(naming.names) if names):
        found = naming.numbers(i, columns[i])
        if np.isnan(found).any():
            name = columns[i][np.isnan(found).argmax()]
            raise RlsuiteError(f"the log has no {naming.headings[i]} {name!r:.60}; check the name")
        columns[i] = found.tolist()
    flat, plain = Coordinates(kind.flat, role), Naming.plain(role, kind.size)
    return numbers_of([*zip(*columns, strict=True)], flat, plain, role)


def _is_nested(element: object) -> bool:
    parts = element if isinstance(element, tuple) else ()
    return isinstance(element, dict) or not all(map(np.isscalar, parts))


def own_values(rows: Floats, kind: Coordinates, naming: Naming) -> list[Any]:
    """As the log has them: names where it has those, and otherwise elements of the space."""
    if not any(naming.names):
        return [*map(kind.element, rows)]
    known = kind.ids
    named = [
        [
            ids[int(x)] if ids else cell if names else x
            for cell, x, names, ids in zip(naming.cells(row), row, naming.names, known, strict=True)
        ]
        for row in rows.tolist()
    ]
    return [tuple(cells) if cells[1:] else cells[0] for cells in named]


def actions_at(
    policy: Policy, x: Floats, seen: Coordinates, taken: Coordinates, masks: np.ndarray | None
) -> Floats:
    """(n, size). The policy is asked once about each distinct observation."""
    firsts, which = distinct(x if masks is None else np.hstack([x, masks]))
    given = [None] * len(firsts) if masks is None else masks[firsts]
    with blaming(policy.author):
        chosen = [*map(taken.of, map(policy.predict, map(seen.element, x[firsts]), given))]
    return np.reshape(chosen, (len(firsts), taken.size))[which]
