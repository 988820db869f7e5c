"""Calls a user's `step`, `start` and `actions`, with one line for whatever goes wrong in them."""

import itertools
import logging
import math
from collections.abc import Iterable
from typing import Any

from rlsuite.errors import RlsuiteError, one_line
from rlsuite.models import labels
from rlsuite.models.functions.branches import Branches, Unhashable
from rlsuite.models.functions.generator import BranchingGenerator
from rlsuite.models.functions.refusals import CONTINUOUS, Refusal, line_of

MAX_ACTIONS = 100_000
_FAILURES = (Exception, Refusal, SystemExit, KeyboardInterrupt)
_RETURN = "it must return (next state, reward, terminated)"


class Simulator:
    def __init__(self, step: Any, start: Any, actions: Any, tail: float) -> None:
        self._step, self._start, self._actions = step, start, actions
        self.branches = Branches(tail)
        self._rng = BranchingGenerator(self.branches)
        self.is_ours = str(getattr(step, "__module__", "")).startswith("rlsuite.")
        self._firsts: dict[Any, Any] = {}
        self._varies = callable(actions) and not isinstance(actions, Iterable)  # an Enum is both
        self.fixed_actions: tuple[Any, ...] = ()
        self.fixed_actions = () if self._varies else self.actions(None)

    def starts(self) -> dict[Any, float]:
        start = self._start if callable(self._start) else lambda rng: self._start
        try:
            return self.branches.outcomes(start, self._rng)
        except _FAILURES as error:
            raise self.blame(error, "start") from _cause(error)

    def actions(self, state: Any) -> tuple[Any, ...]:
        given, varies = self._actions, self._varies
        try:
            return self.fixed_actions or _listed(given(state) if varies else given)
        except _FAILURES as error:
            raise self.blame(error, "actions", *[state] * varies) from _cause(error)

    def outcomes(self, state: Any, action: Any, step: Any = None) -> dict[Any, float]:
        try:
            found = self.branches.outcomes(step or self._step, state, action, self._rng)
            _check(found)
        except _FAILURES as error:
            raise self.blame(error, "step", state, action) from _cause(error)
        return found

    def step_with_care(self, state: Any, action: Any, rng: Any) -> Any:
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

    def blame(self, error: BaseException, function: str, *given: Any) -> BaseException:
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

    def _place(self, error: BaseException, function: str, *given: Any) -> str:
        pairs = zip(("state", "action"), given, strict=False)
        case = " and ".join(f"{kind} {labels.name_of(value):.80}" for kind, value in pairs)
        code = getattr(vars(self)[f"_{function}"], "__code__", None)
        place = line_of(error) or (code and code.co_filename)
        return f"{place}: " * bool(place) + f"{function}{case and ', for '}{case}"


def _cause(error: BaseException) -> BaseException | None:
    """A Python user may want the traceback of their own exception, but not of ours."""
    return None if isinstance(error, Refusal | Unhashable | KeyboardInterrupt) else error


def _check(results: Iterable[Any]) -> None:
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


def _listed(actions: Any) -> tuple[Any, ...]:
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


def _why_unhashable(result: Any, function: str) -> str:
    if "UniformDraw" in repr(result):  # within an array
        return f"it returns a number made from rng.random(), and {CONTINUOUS}"
    shown = f"it gives {' '.join(repr(result).split()):.80}"
    if function == "step" and not (isinstance(result, tuple) and len(result) == 3):
        return f"{shown}; {_RETURN}"
    return f"{shown}; a state must be hashable and a reward a number, so use a tuple for a list"
