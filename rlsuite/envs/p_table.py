"""The model of an environment with a Gymnasium `P` table, whose start may be only in `reset`."""

import contextlib
import copy
import dataclasses
import functools
import random
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats, Ints
from rlsuite.errors import RlsuiteError, one_line
from rlsuite.models.mdp import MDP, Geometry

_SAMPLES = 10_000
_ADVICE = "give it initial_state_distrib, with the probability of starting in each state"


def model_of(
    core: Any,
    name: str,
    geometry: Geometry | None = None,
    mask_of: Callable[[int], Ints] | None = None,
) -> MDP:
    spaces = (core.observation_space, core.action_space)
    if not all(isinstance(space, gym.spaces.Discrete) and space.start == 0 for space in spaces):
        raise RlsuiteError(f"{name}: a P table needs Discrete spaces that start at 0")
    n_states, n_actions = (int(space.n) for space in spaces)
    try:
        rows = tuple(
            (s, a, *outcome)
            for s, actions in _items(core.P)
            for a, outcomes in _items(actions)
            for outcome in outcomes
        )
        start: Any = getattr(core, "initial_state_distrib", None)
        start = _start_of(core, name) if start is None else start
        start = tuple(start) if np.ndim(start) else start
        masks = mask_of and tuple(tuple(mask_of(s).tolist()) for s in range(n_states))
        return _model_of_rows(n_states, n_actions, rows, start, geometry, masks)
    except RlsuiteError:
        raise
    except (TypeError, ValueError) as error:
        raise RlsuiteError(
            f"{name}: P[s][a] must list (probability, next_state, reward, terminated) "
            f"({one_line(error)})"
        ) from None


# Keyed by content, since a table can be edited. Many seeds then share one model and its optimum.
@functools.lru_cache(maxsize=2)
def _model_of_rows(
    n_states: int,
    n_actions: int,
    rows: tuple[tuple[float, ...], ...],
    start: int | tuple[float, ...],
    geometry: Geometry | None,
    masks: tuple[tuple[int, ...], ...] | None,
) -> MDP:
    state, action, probability, next_state, reward, terminated = zip(*rows, strict=True)
    mdp = MDP.from_outcomes(
        n_states,
        n_actions,
        state=np.array(state),
        action=np.array(action),
        next_state=np.array(next_state),
        probability=probability,
        reward=reward,
        terminated=terminated,
        start=start,
    )
    flags = np.array(masks, np.bool_) if masks else None
    return dataclasses.replace(mdp, geometry=geometry, action_masks=flags)


def _items(table: dict | list) -> Iterable:
    return table.items() if isinstance(table, dict) else enumerate(table)


def _start_of(core: Any, name: str) -> Floats:
    """Exact if its draws can be enumerated, and otherwise sampled."""
    start = np.zeros(core.observation_space.n)
    try:
        with _global_generators_kept():
            try:
                states, probabilities = _enumerated(_twin(core), len(start))
            except RlsuiteError:
                states, probabilities = _sampled(_twin(core))
                warnings.warn(
                    f"{name}: its start distribution is estimated from {_SAMPLES:,} resets, since "
                    f"their draws cannot be followed; for an exact one, {_ADVICE}",
                    stacklevel=8,
                )
    except Exception as error:
        cause = f"its start cannot be found by resetting a copy of it ({one_line(error)})"
        raise RlsuiteError(f"{name}: {cause}; {_ADVICE}") from error
    start[states] = probabilities
    return start


def _twin(core: Any) -> gym.Env:
    """A copy that draws no pictures, and shares the table."""
    twin = copy.deepcopy(core, {id(core.P): core.P})
    twin.render_mode = None
    return twin


def _first_state(twin: gym.Env, seed: int | None = None) -> int:
    result = twin.reset() if seed is None else twin.reset(seed=seed)
    state = result[0] if isinstance(result, tuple) else result
    if not twin.observation_space.contains(state):
        raise ValueError(f"reset gives {state!r:.40}, which is no state")
    return int(state)


def _enumerated(twin: gym.Env, n_states: int) -> tuple[Ints, Floats]:
    own = [key for key, value in vars(twin).items() if isinstance(value, np.random.Generator)]

    def start(rng: np.random.Generator) -> int:
        vars(twin).update(dict.fromkeys(own, rng))
        twin.np_random = twin.observation_space._np_random = rng
        return _first_state(twin)

    # As a `partial` it counts as a user's function, and so is audited for other randomness.
    stop = functools.partial(lambda state, action, rng: (state, 0.0, True))
    mdp = MDP.from_function(stop, start, [0], max_states=n_states)
    return np.array(mdp.states), mdp.start


def _sampled(twin: gym.Env) -> tuple[Ints, Floats]:
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    twin.observation_space.seed(0)
    firsts = [_first_state(twin, seed=seed) for seed in range(_SAMPLES)]
    states, counts = np.unique(firsts, return_counts=True)
    return states, counts / _SAMPLES


@contextlib.contextmanager
def _global_generators_kept() -> Iterator[None]:
    pythons, numpys = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)  # noqa: NPY002
