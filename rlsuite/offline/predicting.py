"""`predict`: an agent's actions for a batch of observations."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlsuite.arrays import Floats, distinct
from rlsuite.errors import RlsuiteError, blaming
from rlsuite.origin import spaces_of
from rlsuite.policies.support import summary_of
from rlsuite.protocols import Policy, controller_of, offers
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.terms import Naming, Terms


def predict(agent: Any, observations: Any, *, masks: Any = None, names: bool = False) -> np.ndarray:
    """`agent.predict` for each observation in an array, a list or a pandas frame.

    With `names`, or if the observations hold text, they and the actions are in the words of the
    log that the agent was fitted to. A log's ids, like its other numbers, are always its own.
    """
    if not offers(agent, Policy):
        raise RlsuiteError(f"{type(agent).__name__} has no predict method; give a trained agent")
    refuse_memory(agent)
    spaces, fitting = spaces_of(agent), summary_of(agent)
    seen, taken = Coordinates(spaces[0]), Coordinates(spaces[1], "action")
    terms = fitting.terms if fitting else Terms.plain(*spaces)
    if hasattr(observations, "columns"):
        places = _places(terms.observation, observations.columns)
        observations = observations.iloc[:, places if places[1:] else places[0]].to_numpy(object)
    if isinstance(observations, str | dict) or not np.iterable(observations):
        raise RlsuiteError("predict takes a batch; put a single observation in a list")
    batch = [_in_order(each, seen, terms.observation) for each in observations]
    if masks is not None and (np.ndim(masks) != 2 or len(masks) != len(batch)):
        raise RlsuiteError(
            f"masks needs a row of flags for each of the {len(batch):,} observations"
        )
    names = names or any(isinstance(cell, str) for obs in batch[:1] for cell in _cells(obs))
    naming = terms.observation if names else terms.observation._replace(names=_digits(seen))
    x = numbers_of(batch, seen, naming, "observation")
    chosen = actions_at(agent, x, seen, taken, None if masks is None else np.asarray(masks))
    if names and any(terms.action.names):
        return np.array(own_values(chosen, taken, terms.action), object)
    shape = (taken.size,) if taken.space.shape is None else taken.space.shape
    if any(taken.ids):
        ids = np.array([*map(taken.element, chosen)], object).reshape(len(batch), *shape)
        return ids.astype(np.int64) if abs(ids).max(initial=0) < 2**63 else ids
    dtype = taken.space.dtype or (np.int64 if taken.whole else np.float64)
    return chosen.astype(dtype).reshape(len(batch), *shape)


def refuse_memory(agent: Any) -> None:
    if controller_of(agent):
        raise RlsuiteError(
            "the agent has a memory, so its action does not follow from one observation; play it "
            "in an environment, with eval or rlsuite.agents.Follower"
        )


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


def _places(naming: Naming, labels: Any) -> list[int]:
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


def numbers_of(elements: list[Any], kind: Coordinates, naming: Naming, role: str) -> Floats:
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


def _is_nested(element: Any) -> bool:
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


def actions_at(agent: Any, x: Floats, seen: Coordinates, taken: Coordinates, masks: Any) -> Floats:
    """(n, size). The agent is asked once about each distinct observation."""
    firsts, which = distinct(x if masks is None else np.hstack([x, masks]))
    given = [{}] * len(firsts) if masks is None else [{"mask": mask} for mask in masks[firsts]]
    with blaming(type(agent)):
        asked = zip(map(seen.element, x[firsts]), given, strict=True)
        chosen = [taken.of(agent.predict(obs, **mask)) for obs, mask in asked]
    return np.reshape(chosen, (len(firsts), taken.size))[which]
