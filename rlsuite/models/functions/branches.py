"""Runs a function once for each way in which its draws can fall."""

import functools
import math
import traceback
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

MAX_DRAWS = 2_000_000  # over all the branches of one state and action
MAX_DEPTH = 50_000  # draws on one branch
# A branch that is this deep and has less than the tail's mass is taken for a loop that may go on.
DEEP = 64
_LONG, _LONGEST_TRIAL = 16, 2000  # draws

Draw = tuple[Any, ...]  # a function that gives a `Distribution`, and its arguments
Result = TypeVar("Result", bound=Hashable)

ESTIMATE = "or write a Gymnasium class, and sample it with solve --steps (in Python, MDP.estimate)"
ONLY_COMPARED = (
    "a continuous draw has an exact model only if it is scaled, shifted, clipped, rounded or "
    f"compared with numbers; round it before any other use, {ESTIMATE}"
)
UNREPEATABLE = (
    "it gives different results for the same draws; make it depend on its arguments alone and "
    "leave them unchanged, and use states that compare by value, such as tuples or frozen "
    f"dataclasses with no NaN, {ESTIMATE}"
)


class Refusal(BaseException):
    """Why a function has no exact model. It is kept in `latest`, so no `except` can hide it."""

    latest: ContextVar["Refusal | None"] = ContextVar("latest", default=None)

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.latest.set(self.latest.get() or self)


def line_of(error: BaseException) -> str | None:
    """The innermost line that was running, in the file of the function that we called."""
    callers = "rlsuite.", "contextlib", "concurrent.", "threading", "numba.", "llvmlite."
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not str(frame.f_globals.get("__name__")).startswith(callers)
    ]
    lines = [f"{file}, line {line}" for file, line in frames if file == frames[0][0]]
    return lines[-1] if lines else None


class Distribution(NamedTuple):
    values: Sequence[object]
    probs: list[float]
    cut: float = 0.0  # the mass of the values that were left out


class _Abandoned(BaseException):
    """Stops a branch that is too unlikely to follow, or has left the path that it was given."""


CUT: Any = object()  # the result of such a branch


class Fork:
    """One draw on the present branch, and which of its values is being followed."""

    __slots__ = ("before", "draw", "i", "prob", "probs", "value", "values")

    def __init__(self, draw: Draw, found: Distribution, before: float, i: int) -> None:
        self.values, self.probs, _ = found
        self.draw, self.before = draw, before
        self.i, self.value, self.prob = i, self.values[i], before * self.probs[i]

    def at(self, i: int) -> "Fork":
        """A copy that follows another of its values."""
        return Fork(self.draw, Distribution(self.values, self.probs), self.before, i)

    def advance(self) -> bool:
        """To its next value, if it has one."""
        if (i := self.i + 1) == len(self.values):
            return False
        self.i, self.value, self.prob = i, self.values[i], self.before * self.probs[i]
        return True


class Branches:
    """A function cannot be paused at a draw, so each branch is run again from its start."""

    def __init__(self, tail: float) -> None:
        self.tail = tail
        self.count = 0  # branches run so far
        self.continuous = 0  # drawn on the present branch, where they need not make it fork
        self.most_cut = 0.0  # the most mass that any one function call has lost to cut tails
        self._distribution = functools.lru_cache(4096)(lambda draw: draw[0](tail, *draw[1:]))
        self._forks: list[Fork] = []
        self._depth, self._draws, self._cut = 0, 0, 0.0
        self._trial = 0  # in a trial, the state of the generator that picks its values
        Refusal.latest.set(None)

    @property
    def drawn(self) -> int:
        """Rises with each draw on the present branch."""
        return self._depth + self.continuous

    def draw(self, draw: Draw) -> Any:
        """The value that this draw has on the present branch."""
        depth, forks = self._depth, self._forks
        self._depth = depth + 1
        if depth < len(forks):
            fork = forks[depth]
            if fork.draw != draw:
                raise _Abandoned if self._trial else Refusal(UNREPEATABLE)
            return fork.value
        before = forks[-1].prob if forks else 1.0
        if depth >= DEEP and before < self.tail and (not self._trial or depth > _LONGEST_TRIAL):
            raise _Abandoned
        if depth > MAX_DEPTH:
            raise too_deep()
        found, i = self._distribution(draw), 0
        if self._trial:  # Knuth's generator, since a real one would be taken for the user's
            self._trial = (self._trial * 6364136223846793005 + 1442695040888963407) % 2**64
            i = self._trial * len(found[0]) >> 64
        else:
            self._cut += before * found[2]
        forks.append(fork := Fork(draw, found, before, i))
        return fork.value

    def run(self, forks: list[Fork], function: Callable[..., Result], given: tuple) -> Result:
        """One branch, which follows `forks` and adds to them."""
        self._forks, self._depth, self.continuous = forks, 0, 0
        try:
            result = function(*given)
        except _Abandoned:
            result = CUT
        else:
            if self._depth < len(forks):
                if not self._trial:
                    raise Refusal(UNREPEATABLE)
                result = CUT
        self.count += 1
        self._draws += self._depth
        if self._draws > MAX_DRAWS:
            raise _too_many()
        return result

    def trial(
        self, forks: list[Fork], function: Callable[..., Result], given: tuple, seed: int
    ) -> Result:
        """`run`, where each further draw takes any of its values, however unlikely."""
        self._trial = 1 + seed * 0x9E3779B97F4A7C15
        try:
            return self.run(forks, function, given)
        finally:
            self._trial = 0

    def sample(self, seed: int, function: Callable[..., Result], *given: object) -> Result:
        """The result of one branch, or `CUT`."""
        self._draws = 0
        result = self.trial([], function, given, seed)
        if swallowed := Refusal.latest.get():
            raise swallowed
        return result

    def outcomes(self, function: Callable[..., Result], *given: object) -> dict[Result, float]:
        """The probability of each distinct result of `function(*given)`, which draws here."""
        self._cut, self._draws = 0.0, 0
        found = self._enumerate(function, given)
        if swallowed := Refusal.latest.get():
            raise swallowed
        if cut := self._cut + found.pop(CUT, 0.0):
            self.most_cut, total = max(self.most_cut, cut), sum(found.values())
            if not total > 0.5:
                raise Refusal("it goes on drawing and never returns; end its loop")
            found = {result: prob / total for result, prob in found.items()}
        return found if all(found.values()) else {k: p for k, p in found.items() if p}  # underflow

    def _enumerate(
        self, function: Callable[..., Result], given: tuple, patience: float = math.inf
    ) -> dict[Result, float]:
        """Gives up, with nothing, at a long branch that comes after `patience` draws in all."""
        found: dict[Result, float] = {}
        forks: list[Fork] = []
        while True:
            add(found, self.run(forks, function, given), forks[-1].prob if forks else 1.0)
            if len(forks) > _LONG and self._draws > patience:
                return {}
            while forks and not forks[-1].advance():
                forks.pop()
            if not forks:
                return found


def add(found: dict[Result, float], result: Result, prob: float) -> None:
    try:
        found[result] = found.get(result, 0.0) + prob
    except TypeError:
        raise _unhashable(result) from None


def is_same(one: object, other: object) -> bool:
    """Two lists of outcomes may have had their probabilities summed in different orders."""
    if one == other or not (isinstance(one, dict) and isinstance(other, dict)):
        return one == other
    return one.keys() == other.keys() and all(
        math.isclose(prob, other[result], abs_tol=1e-11) for result, prob in one.items()
    )


def _unhashable(result: object) -> Refusal:
    if "ContinuousDraw" in repr(result):  # within an array
        return Refusal(ONLY_COMPARED)
    shown = " ".join(repr(result).split())
    return Refusal(
        f"it gives {shown:.80}, which is not hashable; use a tuple for a list or an array, and "
        "have step return just (next state, reward, terminated), with one number for the reward, "
        "and perhaps a dict of metrics"
    )


def too_deep() -> Refusal:
    return Refusal(
        f"it makes over {MAX_DEPTH:,} draws without returning, which is the limit; "
        f"end its loop or draw fewer, {ESTIMATE}"
    )


def _too_many() -> Refusal:
    return Refusal(
        f"its branches take over {MAX_DRAWS:,} draws, which is the limit for one state and action; "
        "make many coin flips one rng.binomial, and a loop that counts its tries one rng.choice "
        f"with p or a step back to the same state, {ESTIMATE}"
    )
