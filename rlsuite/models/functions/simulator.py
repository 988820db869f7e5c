"""Calls a user's `step`, `start` and `actions`, with one line for whatever goes wrong in them.

That includes randomness that does not come from `rng`, which would make the model silently wrong.
"""

import contextlib
import gc
import inspect
import itertools
import logging
import math
import os
import random
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from types import BuiltinMethodType, FrameType, FunctionType, MethodType
from typing import Any

import numpy as np

from rlsuite.errors import RlsuiteError, one_line
from rlsuite.models import labels
from rlsuite.models.functions.branches import ESTIMATE, ONLY_COMPARED, Refusal, line_of
from rlsuite.models.functions.distributions import REAL
from rlsuite.models.functions.generator import BranchingGenerator
from rlsuite.models.functions.metrics import NUMBERS, Amounts, averaged
from rlsuite.models.functions.redraws import LoopingBranches

MAX_ACTIONS = 100_000
_KINDS = (random.Random, np.random.BitGenerator)

Outcome = tuple[Hashable, float, bool]  # the next state, the reward, and whether it has ended
Step = Callable[[Any, Any, Any], Any]  # of the user's own state and action, and a generator


class FunctionSimulator:
    """It keeps note of the function that it is `calling`, and on what, for `blaming` to name."""

    def __init__(self, step: Step, start: Hashable, actions: Any, tail: float) -> None:
        self.functions: dict[str, Any] = {"step": step, "start": start, "actions": actions}
        self.branches = LoopingBranches(tail)
        self._rng = BranchingGenerator(self.branches)
        self._firsts: dict[Hashable, Hashable] = {}
        self.means: dict[str, float] = {}  # of the metrics, over the latest `outcomes`
        self._has_metrics = False
        self.calling: tuple[Any, ...] = ("actions",)
        with self.blaming():
            is_fixed = isinstance(actions, Iterable) or not callable(actions)  # an Enum is both
            self.fixed_actions = _listed(actions) if is_fixed else None

    def starts(self) -> dict[Hashable, float]:
        self.calling = ("start",)
        start = self.functions["start"]
        return self.branches.outcomes(start if callable(start) else lambda rng: start, self._rng)

    def actions(self, state: Hashable) -> tuple[Hashable, ...]:
        if self.fixed_actions is not None:
            return self.fixed_actions
        self.calling = "actions", state
        return _listed(self.functions["actions"](state))

    def outcomes(
        self, state: Hashable, action: Hashable, step: Step | None = None
    ) -> dict[Outcome, float]:
        self.calling = "step", state, action
        found = self.branches.outcomes(step or self._step, state, action, self._rng)
        if self._has_metrics:
            found, self.means = averaged(found)
        _check(found)
        return found

    def _step(self, state: Hashable, action: Hashable, rng: BranchingGenerator) -> Any:
        result = self.functions["step"](state, action, rng)
        if isinstance(result, tuple) and len(result) == 4 and isinstance(result[3], Mapping):
            self._has_metrics = True
            return *result[:3], _amounts(result[3])
        return result

    def careful_outcomes(self, state: Hashable, action: Hashable) -> dict[Outcome, float]:
        return self.outcomes(state, action, self._step_with_care)

    def _step_with_care(
        self, state: Hashable, action: Hashable, rng: BranchingGenerator
    ) -> Outcome:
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

    @contextlib.contextmanager
    def blaming(self) -> Iterator[None]:
        """Turns any failure into one line. Ctrl-C stays as it is, but says where it came."""
        try:
            yield
        except KeyboardInterrupt as error:
            logging.getLogger("rlsuite").warning("Interrupted at %s.", self.place(error))
            raise
        except Refusal as error:
            raise RlsuiteError(f"{self.place(error)}: {error}") from None
        except (Exception, SystemExit) as error:
            raise RlsuiteError(f"{self.place(error)}: {_explained(error)}") from error

    def place(self, error: BaseException | None = None) -> str:
        function, *given = self.calling
        pairs = zip(("state", "action"), given, strict=False)
        case = " and ".join(f"{kind} {labels.name_of(value):.80}" for kind, value in pairs)
        own = getattr(self.functions[function], "func", self.functions[function])
        place = (error and line_of(error)) or (
            isinstance(own, FunctionType | MethodType) and inspect.getfile(own)
        )
        return f"{place}: " * bool(place) + f"{function}{case and ', for '}{case}"


def _explained(error: BaseException) -> str:
    """Python's own message may name one of our stand-ins, which the user never wrote."""
    if "ContinuousDraw" in str(error):
        return ONLY_COMPARED
    if "BranchingGenerator." in str(error):
        return f"rng.{str(error).partition('.')[2]}; draw without it"
    return f"it raised {one_line(error)}"


def _amounts(metrics: Mapping[Any, Any]) -> Amounts:
    for name, amount in metrics.items():
        if not (isinstance(name, str) and isinstance(amount, NUMBERS) and math.isfinite(amount)):
            if "ContinuousDraw" in repr(amount):
                raise Refusal(ONLY_COMPARED)
            raise Refusal(
                f"its metric {name!r:.40} is {' '.join(repr(amount).split()):.40}; "
                "give each metric a name in text, and a finite number"
            )
    return Amounts(zip(metrics, map(float, metrics.values()), strict=True))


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
    raise Refusal(
        f"it gives {labels.name_of(result):.80}; it must return (next state, reward, terminated), "
        "where the reward is finite and the last is True or False, and perhaps a dict of metrics"
    )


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


def _elsewhere(source: str) -> Refusal:
    return Refusal(f"it draws from {source}; take every draw from its rng, {ESTIMATE}")


class OtherGenerators:
    """Every generator in the process. A draw from one shows, however rarely it matters."""

    def __init__(self) -> None:
        found = [each for each in gc.get_objects() if issubclass(type(each), _KINDS)]
        # The two global ones are watched even if `gc.freeze` has hidden them.
        found += random._inst, np.random.get_bit_generator()  # type: ignore[attr-defined]
        self._all = [each for each in found if each is not REAL.bit_generator]
        self._states = [*map(_state_of, self._all)]

    def keep_used(self) -> bool:
        """From now on watch only those that have drawn since the last look. Whether any has."""
        pairs = zip(self._all, self._states, strict=True)
        if used := [each for each, state in pairs if _state_of(each) != state]:
            self._all, self._states = used, [*map(_state_of, used)]
        return bool(used)

    def refuse_if_used(self) -> None:
        if self.keep_used():
            is_numpy = isinstance(self._all[0], np.random.BitGenerator)
            raise _elsewhere("np.random or another generator" if is_numpy else "the random module")


def _state_of(generator: random.Random | np.random.BitGenerator) -> object:
    if isinstance(generator, np.random.BitGenerator):
        return [np.asarray(part).tolist() for part in generator.state["state"].values()]
    return None if isinstance(generator, random.SystemRandom) else random.Random.getstate(generator)


@contextlib.contextmanager
def refusing_entropy() -> Iterator[None]:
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
