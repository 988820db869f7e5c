"""Restates a dataset in the numbers of an environment or an agent, and doubts a poor match."""

import copy
import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.agents.encoding.coordinates import Coordinates
from rlsuite.agents.encoding.ids import Ids
from rlsuite.agents.encoding.terms import Naming, Terms
from rlsuite.arrays import Bools, Floats, rows_of_entries
from rlsuite.envs.simulated import SimulatedEnv
from rlsuite.mdp.model import MDP
from rlsuite.mdp.tables import is_blackjack, traits_of, why_no_model
from rlsuite.offline.datasets.dataset import Dataset
from rlsuite.reading.headings import plain_name

_SAMPLE = 1000
_MOST_COLUMNS_TO_PERMUTE, _MOST_COLUMNS_TO_SWAP = 6, 30
_BETTER = 4.0  # times, for another order of the columns to be worth a warning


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
    ours, theirs = ([*map(plain_name, each.headings)] for each in (own, wanted))
    if sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours):
        order = [ours.index(heading) for heading in theirs]
        values, own = values[:, order], own.column(*order)
    if len(ours) == kind.size:
        wanted = wanted._replace(headings=own.headings)
    elif not (kind.size == 1 and wanted.names[0]):
        cause = f"there are {len(ours)} {role} columns, and {kind.space} has {kind.size} numbers"
        raise data.source.error(f"{cause}; check --env")
    found = []
    has_ids = _holds_ids(kind.space)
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


def _holds_ids(space: gym.Space) -> bool:
    return any(isinstance(part, Ids) for part in getattr(space, "spaces", [space]))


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
    terms = Terms(*(each._replace(is_preferred=False) for each in Terms.of_env(env)))
    found = restated(data, terms, seen, taken, mdp)
    check_within(data, found, seen, taken)
    masks = data.parts.get("nextmask")
    if masks is not None and masks.shape[1] != taken.count:
        cause = f"there are {masks.shape[1]} next_mask columns, and the actions are {taken.space}"
        raise data.source.error(f"{cause}; check --env")
    if mdp:
        _doubt_steps(found, mdp)
    elif 1 < seen.size <= _MOST_COLUMNS_TO_SWAP and not seen.whole:
        _doubt_order(found, env, seen, taken)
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
            elif kind.whole and 1 < kind.size <= _MOST_COLUMNS_TO_SWAP:
                ends = np.array([f(found.parts[role], axis=0) for f in (np.min, np.max)])
                if any(not outside(ends[:, order], kind).any() for order in _orders(kind.size)):
                    cause += "; the columns would fit in another order"
            raise given.source.error(f"{role} is {shown:.60}, {cause}", given.lines[row])


def _table_of(env: gym.Env) -> MDP | None:
    """Its model, if the observations are that model's states."""
    traits = traits_of(env)
    if why_no_model(env) or is_blackjack(env.unwrapped) or traits.changes or traits.aliased:
        return None
    mdp = MDP.from_env(env)
    return None if mdp.observation else mdp


def _impossible(data: Dataset, mdp: MDP, backwards: bool = False) -> Bools:
    s, a, after = (np.nan_to_num(data.parts[role][:, 0]) for role in ("obs", "action", "next_obs"))
    s, after = (after, s) if backwards else (s, after)
    pair = rows_of_entries(mdp.offsets)
    possible = (pair * mdp.n_states + mdp.next_state)[mdp.probability > 0]
    steps = ((s * mdp.n_actions + a) * mdp.n_states + after).astype(np.int64)
    return ~np.isin(steps, possible) & ~data.terminated


def _doubt_steps(data: Dataset, mdp: MDP) -> None:
    if (is_odd := _impossible(data, mdp)).any():
        are_swapped = _BETTER * _impossible(data, mdp, backwards=True).sum() < is_odd.sum()
        fix = "check --env, and that the log numbers the states and actions as it does"
        if are_swapped:
            fix = "the state and the next state seem to be in the other order"
        cause = f"{is_odd.sum():,} of the {len(data):,} steps, such as this, cannot happen"
        data.source.warn(f"{cause} in the environment; {fix}", data.lines[is_odd.argmax()])


def _orders(size: int) -> Iterator[list[int]]:
    """The given order comes first."""
    if size <= _MOST_COLUMNS_TO_PERMUTE:
        yield from map(list, itertools.permutations(range(size)))
        return
    for i, j in [(0, 0), *itertools.combinations(range(size), 2)]:
        yield [{i: j, j: i}.get(k, k) for k in range(size)]


def _doubt_order(data: Dataset, env: gym.Env, seen: Coordinates, taken: Coordinates) -> None:
    """Looks for an order that keeps within the bounds, and moves as the environment does."""
    rows = np.flatnonzero(~data.terminated)
    rows = rows[:: max(len(rows) // _SAMPLE, 1)]
    if not len(rows):
        return
    x, a, after = (data.parts[role][rows] for role in ("obs", "action", "next_obs"))
    unlike = _unlikeness(env, seen, taken)

    def oddness(order: list[int]) -> float:
        strays = ((x[:, order] < seen.low - 1e-6) | (x[:, order] > seen.high + 1e-6)).any(axis=1)
        return 0.01 + strays.mean() + (unlike(x[:, order], a, after[:, order]) if unlike else 0)

    given, *others = _orders(seen.size)
    if _BETTER * oddness(best := min(others, key=oddness)) < oddness(given):
        headings = ", ".join(data.terms.observation.headings[i] for i in best)
        data.source.warn(
            f"the columns seem to be in another order than the environment's; {headings:.300} "
            "suits it better, so put them in that order if it is right"
        )


def _unlikeness(env: gym.Env, seen: Coordinates, taken: Coordinates) -> Any:
    """How far steps stray from a linear fit to a copy's own. Only a simulation is stepped."""
    core = env.unwrapped
    is_simple = type(core).__module__.startswith("gymnasium.envs.classic_control")
    if not (is_simple or isinstance(core, SimulatedEnv)) or core.render_mode:
        return None
    spare, steps = copy.deepcopy(env), []
    spare.action_space.seed(0)
    obs = spare.reset(seed=0)[0]
    for t in range(_SAMPLE):
        before, action = seen.of(obs), spare.action_space.sample()
        obs, _, terminated, truncated, _ = spare.step(action)
        steps.append((before, taken.of(action), seen.of(obs)))
        if terminated or truncated or t % 100 == 99:
            obs = spare.reset()[0]
    x, a, after = map(np.array, zip(*steps, strict=True))
    unit = (after - x).std(axis=0) + 1e-12
    weights = np.linalg.lstsq(np.column_stack([x, a, np.ones(len(x))]), after - x, rcond=1e-4)[0]

    def unlike(x: Floats, a: Floats, after: Floats) -> float:
        errors = (np.column_stack([x, a, np.ones(len(x))]) @ weights - (after - x)) / unit
        return float(np.median(errors**2, axis=0).mean())

    return unlike
