"""Restates a dataset in the numbers of an environment or an agent, and doubts a poor match."""

import dataclasses
import itertools
import re
from collections.abc import Iterator

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Bools, Floats, rows_of_entries
from rlsuite.envs.description import describe
from rlsuite.io.headings import plain_name
from rlsuite.models.mdp import MDP
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.terms import Naming, Terms

_PREFIX = re.compile(r"(?i)^(?:s|states?|obs|observations?|actions?)(?:[\W_]+|(?=\d)|$)")


def restated(
    data: Dataset, terms: Terms, seen: Coordinates, taken: Coordinates, mdp: MDP | None = None
) -> Dataset:
    """What `terms` have no number for is NaN. `mdp` settles whether a 3 is a name or a number."""
    both, options = data.observations, []
    for (states, observation), (actions, action) in itertools.product(
        _readings(data, "obs", both, data.terms.observation, terms.observation, seen),
        _readings(data, "action", data.parts["action"], data.terms.action, terms.action, taken),
    ):
        before, after = np.split(states, 2)
        parts = data.parts | {"obs": before, "next_obs": after, "action": actions}
        options.append(dataclasses.replace(data, parts=parts, terms=Terms(observation, action)))
    if mdp and options[1:]:
        return min(options, key=lambda each: _impossible(each, mdp).sum())
    return options[0]


def _readings(
    data: Dataset, role: str, values: Floats, own: Naming, wanted: Naming, kind: Coordinates
) -> list[tuple[Floats, Naming]]:
    """Those that leave the fewest rows outside the space, with the preferred one first."""
    ours = own.headings
    if len(ours) == kind.size > 1:
        order = _order_by_name(data, role, ours, wanted.headings, kind.space)
        values, own = values[:, order], own.column(*order)
    if len(ours) == kind.size:
        wanted = wanted._replace(headings=own.headings)
    elif not (kind.size == 1 and wanted.names[0]):
        cause = f"there are {len(ours)} {role} columns, and {kind.space} has {kind.size} numbers"
        raise data.source.error(f"{cause}; check --env")
    found = []
    has_ids = any(kind.ids)
    if len(ours) == kind.size and not ((any(own.names) or has_ids) and any(wanted.names)):
        found.append((values if data.is_numbered else own.as_written(values), False))
    if any(wanted.names) and (any(own.names) or not data.is_numbered or not found):
        found.insert(0 if wanted.is_preferred else 1, (wanted.by_name(values, own), True))
    misses = [outside(each, kind).sum() for each, _ in found]
    return [
        (each, wanted._replace(is_preferred=by_name))
        for (each, by_name), missed in zip(found, misses, strict=True)
        if missed == min(misses)
    ]


def _order_by_name(
    data: Dataset, role: str, headings: list[str], known: list[str], space: gym.Space
) -> list[int]:
    """Matches the headings to those that an agent was fitted on, or to a Dict's keys.

    Where either side only numbers its variables, they are matched from left to right.
    """
    ours = [*map(_variable, headings)]
    options = [[*map(_variable, each)] for each in (known, _keys(space))]
    for theirs in options:
        is_overruled = data.is_ordered and all(map(str.isdigit, ours))
        if sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours) and not is_overruled:
            return [ours.index(name) for name in theirs]
    is_stated = data.is_numbered or data.is_ordered or role == "action"
    for theirs, names in zip(options, (known, [*_keys(space)]), strict=True):
        if not (is_stated or any(all(map(str.isdigit, each)) for each in (ours, theirs))):
            raise data.source.error(
                f"the state's columns are {', '.join(headings):.200}, and the agent's are "
                f"{', '.join(names):.200}; list them in the agent's order with --column state=… "
                "(in Python, Dataset.read's columns=)"
            )
    return list(range(len(ours)))


def _variable(heading: str) -> str:
    """ "obs/goal_0" and "Goal[0]" are both "goal0"."""
    return plain_name(re.sub(r"\[(\d+)\]", r"\1", _PREFIX.sub("", heading)))


def _keys(space: gym.Space, stem: str = "") -> Iterator[str]:
    """A name for each of its coordinates."""
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        for key, part in space.items() if isinstance(space, gym.spaces.Dict) else enumerate(space):
            yield from _keys(part, f"{stem}_{key}" if stem else str(key))
    else:
        yield from Naming.plain(stem or "obs", Coordinates(space).size).headings


def outside(values: Floats, kind: Coordinates) -> Bools:
    """A continuous coordinate may stray past its bounds."""
    if not kind.whole:
        return np.isnan(values).any(axis=1)
    return ((values < kind.low) | (values > kind.high) | (values != values.round())).any(axis=1)


def matched(data: Dataset, env: gym.Env) -> Dataset:
    """In the environment's numbers. A row that it has none for is refused."""
    seen, taken = Coordinates(env.observation_space), Coordinates(env.action_space, "action")
    mdp = _table_of(env)
    # Where nothing says which is meant, a number is the agent's own.
    terms = Terms(*(each._replace(is_preferred=False) for each in describe(env).names))
    found = restated(data, terms, seen, taken, mdp)
    check_within(data, found, seen, taken)
    masks = data.parts.get("nextmask")
    if masks is not None and masks.shape[1] != taken.count:
        cause = f"there are {masks.shape[1]} next_mask columns, and the actions are {taken.space}"
        raise data.source.error(f"{cause}; check --env")
    if mdp:
        _doubt_steps(found, mdp)
    return found


def check_within(given: Dataset, found: Dataset, seen: Coordinates, taken: Coordinates) -> None:
    for role, kind, i in ("obs", seen, 0), ("action", taken, 1), ("next_obs", seen, 0):
        if (is_bad := outside(found.parts[role], kind)).any():
            row, names = is_bad.argmax(), found.terms[i].names[0]
            shown = given.terms[i].text(given.parts[role][row])
            cause = f"which is outside {kind.space}; fix it, or check --env"
            if names:
                cause = f"which is none of {', '.join(names[:9]):.100}{', …' * (len(names) > 9)}"
                cause += "; fix it, or check --env"
            raise given.source.error(f"{role} is {shown:.60}, {cause}", given.lines[row])


def _table_of(env: gym.Env) -> MDP | None:
    """Its model, if the observations are that model's states."""
    traits = describe(env)
    if describe(env).why_no_model or traits.changes or traits.pomdp:
        return None
    mdp = MDP.from_env(env)
    return None if mdp.observation else mdp


def _impossible(data: Dataset, mdp: MDP) -> Bools:
    s, a, after = (np.nan_to_num(data.parts[role][:, 0]) for role in ("obs", "action", "next_obs"))
    pair = rows_of_entries(mdp.offsets)
    possible = (pair * mdp.n_states + mdp.next_state)[mdp.probability > 0]
    steps = ((s * mdp.n_actions + a) * mdp.n_states + after).astype(np.int64)
    return ~np.isin(steps, possible) & ~data.terminated


def _doubt_steps(data: Dataset, mdp: MDP) -> None:
    if (is_odd := _impossible(data, mdp)).any():
        cause = f"{is_odd.sum():,} of the {len(data):,} steps, such as this, cannot happen"
        fix = "check --env, and that the log numbers the states and actions as it does"
        data.source.warn(f"{cause} in the environment; {fix}", data.lines[is_odd.argmax()])
