"""Finds where an environment's episodes start, from its `reset`."""

import contextlib
import copy
import functools
import random
import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.arrays import Floats
from rlsuite.errors import RlsuiteError, one_line

_SAMPLES = 10_000
_ADVICE = "give it initial_state_distrib, with the probability of starting in each state"


def start_of(cls: Any, core: Any, name: str) -> Floats:
    """Exact if its draws can be enumerated, and otherwise sampled. `cls` is `MDP`."""
    start = np.zeros(core.observation_space.n)
    try:
        with _global_generators_kept():
            try:
                states, probabilities = _enumerated(cls, _twin(core))
            except RlsuiteError:
                states, probabilities = _sampled(_twin(core))
                warnings.warn(
                    f"{name}: its start distribution is estimated from {_SAMPLES:,} resets, since "
                    f"their draws cannot be followed; for an exact one, {_ADVICE}",
                    stacklevel=4,
                )
    except Exception as error:
        cause = f"its start cannot be found by resetting a copy of it ({one_line(error)})"
        raise RlsuiteError(f"{name}: {cause}; {_ADVICE}") from error
    start[states] = probabilities
    return start


def _twin(core: Any) -> Any:
    """A copy that draws no pictures, and shares the table."""
    twin = copy.deepcopy(core, {id(core.P): core.P})
    twin.render_mode = None
    return twin


def _first_state(twin: gym.Env, **seed: Any) -> int:
    result = twin.reset(**seed)
    state = result[0] if isinstance(result, tuple) else result
    if not twin.observation_space.contains(state):
        raise ValueError(f"reset gives {state!r:.40}, which is no state")
    return int(state)


def _enumerated(cls: Any, twin: Any) -> tuple[Any, Floats]:
    own = [key for key, value in vars(twin).items() if isinstance(value, np.random.Generator)]

    def start(rng: Any) -> int:
        vars(twin).update(dict.fromkeys(own, rng))
        twin.np_random = twin.observation_space._np_random = rng
        return _first_state(twin)

    # As a `partial` it counts as a user's function, and so is audited for other randomness.
    stop = functools.partial(lambda state, action, rng: (state, 0.0, True))
    mdp = cls.from_function(stop, start, [0], max_states=int(twin.observation_space.n))
    return list(mdp.states), mdp.start


def _sampled(twin: gym.Env) -> tuple[Any, Floats]:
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
