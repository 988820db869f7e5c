"""Calls a user's `step`, `start` and `actions`, with one line for whatever goes wrong in them.

That includes randomness that does not come from `rng`, which would make the model silently wrong.
"""

import contextlib
import functools
import gc
import inspect
import itertools
import logging
import math
import os
import random
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from types import BuiltinMethodType, FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from rlsuite.errors import RlsuiteError, one_line
from rlsuite.models import labels
from rlsuite.models.functions.branches import (
    CONTINUOUS,
    ESTIMATE,
    UNREPEATABLE,
    Branches,
    Refusal,
    Unhashable,
    line_of,
)
from rlsuite.models.functions.generator import REAL, BranchingGenerator

MAX_ACTIONS = 100_000
_FAILURES = (Exception, Refusal, SystemExit, KeyboardInterrupt)
_RETURN = "it must return (next state, reward, terminated)"
_KINDS = (random.Random, np.random.BitGenerator)
_BRANCHES, _MOST_TURNS = 10_000, 20
_WATCHED_BRANCHES = 1000  # watching makes them several times slower

Outcome = tuple[Hashable, float, bool]  # the next state, the reward, and whether it has ended
Step = Callable[[Any, Any, Any], Outcome]  # of the user's own state and action, and a generator
Actions = Iterable[Hashable] | Callable[[Any], Iterable[Hashable]]


class FunctionSimulator:
    def __init__(self, step: Step, start: Hashable, actions: Actions, tail: float) -> None:
        self._step, self._start, self._actions = step, start, actions
        self.branches = Branches(tail)
        self._rng = BranchingGenerator(self.branches)
        module = inspect.getmodule(step)
        self.is_ours = module is not None and module.__name__.startswith("rlsuite.")
        self._firsts: dict[Hashable, Hashable] = {}
        self._varies = callable(actions) and not isinstance(actions, Iterable)  # an Enum is both
        self.fixed_actions: tuple[Hashable, ...] = ()
        self.fixed_actions = () if self._varies else self.actions(None)

    def starts(self) -> dict[Hashable, float]:
        start = self._start if callable(self._start) else lambda rng: self._start
        try:
            return self.branches.outcomes(start, self._rng)
        except _FAILURES as error:
            raise self.blame(error, "start") from _cause(error)

    def actions(self, state: Hashable) -> tuple[Hashable, ...]:
        given, varies = self._actions, self._varies
        try:
            found = given(state) if varies and callable(given) else given
            return self.fixed_actions or _listed(found)
        except _FAILURES as error:
            raise self.blame(error, "actions", *[state] * varies) from _cause(error)

    def outcomes(
        self, state: Hashable, action: Hashable, step: Step | None = None
    ) -> dict[Outcome, float]:
        try:
            found = self.branches.outcomes(step or self._step, state, action, self._rng)
            _check(found)
        except _FAILURES as error:
            raise self.blame(error, "step", state, action) from _cause(error)
        return found

    def step_with_care(self, state: Hashable, action: Hashable, rng: BranchingGenerator) -> Outcome:
        """Python counts Up(0) and Down(0) as equal tuples, though `step` may tell them apart."""
        result = self._step(state, action, rng)
        for each in (state, result[0]) if type(result) is tuple and result else ():
            first = self._firsts.setdefault(each, each)
            if first is each or (type(first) is type(each) and not isinstance(each, tuple)):
                continue
            if labels.classes_in(first) != labels.classes_in(each):
                both = f"{labels.name_of(first):.60} and {labels.name_of(each):.60}"
                raise Refusal(
                    f"the states {both} are equal in Python; "
                    "use one class for both, or frozen dataclasses"
                )
        return result

    def blame(self, error: BaseException, function: str, *given: Hashable) -> BaseException:
        """What to raise for `error`. Ctrl-C stays as it is, but says where the function was."""
        if isinstance(error, KeyboardInterrupt):
            logging.getLogger("rlsuite").warning(
                "Interrupted at %s.", self._place(error, function, *given)
            )
            return error
        if isinstance(error, Unhashable):
            cause = _why_unhashable(error.args[0], function)
        elif isinstance(error, Refusal):
            cause = str(error)
        elif "UniformDraw" in str(error):
            cause = f"rng.random() may only be compared or rounded, since {CONTINUOUS}"
        elif "BranchingGenerator." in str(error):
            cause = f"rng.{str(error).partition('.')[2]}; draw without it"
        else:
            cause = f"it raised {one_line(error)}"
        return RlsuiteError(f"{self._place(error, function, *given)}: {cause}")

    def _place(self, error: BaseException, function: str, *given: Hashable) -> str:
        pairs = zip(("state", "action"), given, strict=False)
        case = " and ".join(f"{kind} {labels.name_of(value):.80}" for kind, value in pairs)
        own = {"step": self._step, "start": self._start, "actions": self._actions}[function]
        place = line_of(error) or (
            isinstance(own, FunctionType | MethodType) and inspect.getfile(own)
        )
        return f"{place}: " * bool(place) + f"{function}{case and ', for '}{case}"


def _cause(error: BaseException) -> BaseException | None:
    """A Python user may want the traceback of their own exception, but not of ours."""
    return None if isinstance(error, Refusal | Unhashable | KeyboardInterrupt) else error


def _check(results: Iterable[Outcome]) -> None:
    try:
        for result in results:
            _, reward, ends = result
            if not (math.isfinite(reward) and ends in (False, True) and isinstance(result, tuple)):
                break
        else:
            return
    except (TypeError, ValueError, OverflowError):
        pass
    shown = f"it gives {labels.name_of(result):.80}"
    raise Refusal(f"{shown}; {_RETURN}, where the reward is finite and the last is True or False")


def _listed(actions: object) -> tuple[Hashable, ...]:
    if isinstance(actions, str) or not isinstance(actions, Iterable):
        raise Refusal(f"it gives {actions!r:.40}; give a sequence, such as range(3) or ['a', 'b']")
    found = list(itertools.islice(actions, MAX_ACTIONS + 1))
    if len(found) > MAX_ACTIONS:
        raise Refusal(f"it gives over {MAX_ACTIONS:,} actions, which is the limit; give fewer")
    if isinstance(actions, set | frozenset):  # whose order changes from run to run
        found.sort(key=labels.name_of)
    try:
        return tuple(dict.fromkeys(found))
    except TypeError:
        raise Refusal("an action must be hashable; use a tuple for a list or an array") from None


def _why_unhashable(result: object, function: str) -> str:
    if "UniformDraw" in repr(result):  # within an array
        return f"it returns a number made from rng.random(), and {CONTINUOUS}"
    shown = f"it gives {' '.join(repr(result).split()):.80}"
    if function == "step" and not (isinstance(result, tuple) and len(result) == 3):
        return f"{shown}; {_RETURN}"
    return f"{shown}; a state must be hashable and a reward a number, so use a tuple for a list"


class StepCall(NamedTuple):
    state: Hashable
    action: Hashable
    outcomes: dict[Outcome, float]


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


def _state_of(generator: random.Random | np.random.BitGenerator) -> object:
    if isinstance(generator, np.random.BitGenerator):
        return {key: _plain(value) for key, value in generator.state["state"].items()}
    return None if isinstance(generator, random.SystemRandom) else random.Random.getstate(generator)


def _plain(value: object) -> object:
    return value.tobytes() if isinstance(value, np.ndarray) else value


def audit(
    simulator: FunctionSimulator,
    others: OtherGenerators,
    starts: dict[Hashable, float],
    call_at: Callable[[int], StepCall],
    n_calls: int,
) -> None:
    """Make a spread of the calls again, or all of them if another generator has drawn."""
    is_suspect, branches, first = others.keep_used(), simulator.branches, simulator.branches.count

    def again(
        function: Callable[..., object], expected: object, name: str, *given: Hashable
    ) -> None:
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

    def notice(frame: FrameType, event: str, called: object) -> None:
        if event != "c_call" or not isinstance(called, BuiltinMethodType):
            return
        if called is os.urandom:
            raise _elsewhere("a new generator, or the system's")
        if isinstance(called.__self__, random.Random):
            raise _elsewhere("the random module")

    is_free = sys.getprofile() is None
    if is_free:
        sys.setprofile(notice)
    try:
        yield
    finally:
        if is_free:
            sys.setprofile(None)
