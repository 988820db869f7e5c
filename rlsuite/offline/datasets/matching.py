"""Restates a log in the numbers of an environment or a policy, and doubts a poor match."""

import dataclasses
import itertools
import re
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Bools, Floats, check_table_size, rows_of_entries
from rlsuite.envs.description import describe
from rlsuite.errors import RlsuiteError
from rlsuite.io.headings import plain_name
from rlsuite.models.mdp import MDP
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.origin import Spaces
from rlsuite.policies import forms
from rlsuite.policies.policy import Policy
from rlsuite.policies.predicting import numbers_of, own_values
from rlsuite.policies.rules import Reading, RulePolicy, spread
from rlsuite.policies.support import summary_of
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.terms import Naming, Terms

_PREFIX = re.compile(r"(?i)^(?:s|states?|obs|observations?|actions?)(?:[\W_]+|(?=\d)|$)")


def coordinates(spaces: Spaces) -> tuple[Coordinates, Coordinates]:
    return Coordinates(spaces[0]), Coordinates(spaces[1], "action")


def matched(data: Dataset, env: gym.Env) -> Dataset:
    """In the environment's numbers. A row that it has none for is refused."""
    world, spaces = describe(env), (env.observation_space, env.action_space)
    mdp = None if world.changes or world.pomdp else world.model
    mdp = None if mdp and mdp.observation else mdp
    # Where nothing says which is meant, a number is the agent's own.
    terms = Terms(*(each._replace(is_preferred=False) for each in world.names))
    found = _restated(data, terms, spaces, mdp)
    check_within(data, found, spaces)
    masks = data.parts.get("nextmask")
    if masks is not None and masks.shape[1] != coordinates(spaces)[1].count:
        cause = f"there are {masks.shape[1]} next_mask columns, and the actions are {spaces[1]}"
        raise data.source.error(f"{cause}; check --env")
    if mdp and (is_odd := _impossible(found, mdp)).any():
        cause = f"{is_odd.sum():,} of the {len(data):,} steps, such as this, cannot happen"
        fix = "check --env, and that the log numbers the states and actions as it does"
        data.source.warn(f"{cause} in the environment; {fix}", data.lines[is_odd.argmax()])
    return found


def policy_and_log(given: Any, data: Dataset, env: gym.Env | None) -> tuple[Policy, Dataset]:
    """The policy, and the log in its numbers. A dict or a function uses the log's own names."""
    if env is not None and not summary_of(given):
        own = matched(data, env)
        if not forms.is_rule(given):
            return forms.policy_of(given, env), own
        spaces = env.observation_space, env.action_space
        rule = RulePolicy(given, _as_logged(own, spaces), spaces)
        observations = [*map(coordinates(spaces)[0].element, spread(own.parts["obs"]))]
        names = own.terms.observation
        are_numbers = all(names.ids(i) or not each for i, each in enumerate(names.names))
        rule.choose_reading([rule.reading, *forms.readings_in(env)], observations, are_numbers)
        return rule, own
    logged = data.likely_spaces()
    if forms.is_rule(given):
        return RulePolicy(given, _as_logged(data, logged), logged), data
    if isinstance(given, np.ndarray | list | tuple):
        return forms.table_in(table := forms.as_table(given), _spaces_of_array(table, logged)), data
    if (policy := forms.policy_of(given)).spaces is None:
        policy.spaces = logged
        return policy, data
    if not (policy.terms or data.is_numbered) and any(any(each.names) for each in data.terms):
        raise data.source.error(
            "it has names, and the agent knows only numbers; give the agent's environment "
            "(in Python, env=)"
        )
    return policy, _restated(data, policy.terms or Terms.plain(*policy.spaces), policy.spaces)


def _as_logged(data: Dataset, spaces: Spaces) -> Reading:
    seen, taken = coordinates(spaces)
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


def _restated(data: Dataset, terms: Terms, spaces: Spaces, mdp: MDP | None = None) -> Dataset:
    """What `terms` have no number for is NaN. `mdp` settles whether a 3 is a name or a number."""
    (seen, taken), both, options = coordinates(spaces), data.observations, []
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


def check_within(given: Dataset, found: Dataset, spaces: Spaces) -> None:
    seen, taken = coordinates(spaces)
    for role, kind, i in ("obs", seen, 0), ("action", taken, 1), ("next_obs", seen, 0):
        if (is_bad := outside(found.parts[role], kind)).any():
            row, names = is_bad.argmax(), found.terms[i].names[0]
            shown = given.terms[i].text(given.parts[role][row])
            where = f"outside {kind.space}"
            if names:
                where = f"none of {', '.join(names[:9]):.100}{', …' * (len(names) > 9)}"
            cause = f"{role} is {shown:.60}, which is {where}; fix it, or check --env"
            raise given.source.error(cause, given.lines[row])


def _impossible(data: Dataset, mdp: MDP) -> Bools:
    s, a, after = (np.nan_to_num(data.parts[role][:, 0]) for role in ("obs", "action", "next_obs"))
    pair = rows_of_entries(mdp.offsets)
    possible = (pair * mdp.n_states + mdp.next_state)[mdp.probability > 0]
    steps = ((s * mdp.n_actions + a) * mdp.n_states + after).astype(np.int64)
    return ~np.isin(steps, possible) & ~data.terminated
