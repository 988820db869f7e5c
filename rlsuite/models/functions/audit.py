"""Looks for randomness that does not come from `rng`, which would make the model silently wrong."""

import contextlib
import functools
import gc
import os
import random
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from rlsuite.models.functions.distributions import REAL
from rlsuite.models.functions.refusals import ESTIMATE, UNREPEATABLE, Refusal
from rlsuite.models.functions.simulator import Simulator

_KINDS = (random.Random, np.random.BitGenerator)
_BRANCHES, _MOST_TURNS = 10_000, 20
_WATCHED_BRANCHES = 1000  # watching makes them several times slower


class Call(NamedTuple):
    state: Any
    action: Any
    outcomes: dict[Any, float]


def _elsewhere(source: str) -> Refusal:
    return Refusal(f"it draws from {source}; take every draw from its rng, {ESTIMATE}")


class OtherGenerators:
    """Every generator in the process. A draw from one shows, however rarely it matters."""

    def __init__(self) -> None:
        found = (each for each in gc.get_objects() if issubclass(type(each), _KINDS))
        self._all = [each for each in found if each is not REAL.bit_generator]
        self._states = [*map(_state_of, self._all)]

    def keep_used(self) -> bool:
        """From now on watch only those that have drawn since the last look. Whether any has."""
        pairs = zip(self._all, self._states, strict=True)
        if used := [each for each, state in pairs if _state_of(each) != state]:
            self._all, self._states = used, [*map(_state_of, used)]
        return bool(used)

    def refusal(self) -> Refusal | None:
        if not self.keep_used():
            return None
        is_numpy = isinstance(self._all[0], np.random.BitGenerator)
        return _elsewhere("np.random or another generator" if is_numpy else "the random module")


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.BitGenerator):
        return {key: _plain(value) for key, value in generator.state["state"].items()}
    return None if isinstance(generator, random.SystemRandom) else random.Random.getstate(generator)


def _plain(value: Any) -> Any:
    return value.tobytes() if isinstance(value, np.ndarray) else value


def repeat(
    simulator: Simulator,
    others: OtherGenerators,
    starts: dict[Any, float],
    call_at: Callable[[int], Call],
    n_calls: int,
) -> None:
    """Make a spread of the calls again, or all of them if another generator has drawn."""
    is_suspect, branches, first = others.keep_used(), simulator.branches, simulator.branches.count

    def again(function: Callable[..., Any], expected: Any, name: str, *given: Any) -> None:
        if is_suspect or branches.count < first + _WATCHED_BRANCHES:
            with _refusing_entropy():
                found = function(*given)
        else:
            found = function(*given)
        if is_suspect and (refusal := others.refusal()):
            raise simulator.blame(refusal, name, *given)
        if found != expected:
            raise simulator.blame(Refusal(UNREPEATABLE), name, *given)

    with_care = functools.partial(simulator.outcomes, step=simulator.step_with_care)
    for turn in range(_MOST_TURNS):
        again(simulator.starts, starts, "start")
        for i in map(int, np.random.default_rng(turn).permutation(n_calls)):
            if branches.count > first + _BRANCHES and (turn or not is_suspect):
                return
            state, action, outcomes = call_at(i)
            if not simulator.fixed_actions:
                again(simulator.actions, simulator.actions(state), "actions", state)
            again(with_care, outcomes, "step", state, action)


@contextlib.contextmanager
def _refusing_entropy() -> Iterator[None]:
    """Stops at the very line that asks Python or the system for a random number.

    A generator that is made with no seed does that, and is gone before it could be looked at.
    """

    def notice(frame: FrameType, event: str, called: Any) -> None:
        if event == "c_call" and called is os.urandom:
            raise _elsewhere("a new generator, or the system's")
        if event == "c_call" and isinstance(getattr(called, "__self__", None), random.Random):
            raise _elsewhere("the random module")

    is_free = sys.getprofile() is None
    if is_free:
        sys.setprofile(notice)
    try:
        yield
    finally:
        if is_free:
            sys.setprofile(None)
