"""Runs a function once for each way in which its draws can fall."""

import functools
import traceback
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

MAX_DRAWS = 2_000_000  # over all the branches of one state and action
MAX_DEPTH = 50_000  # draws on one branch
# A branch that is this deep and has less than the tail's mass is taken for a loop that may go on.
_DEEP = 64

Draw = tuple[Any, ...]  # a function that gives a `Distribution`, and its arguments
Result = TypeVar("Result", bound=Hashable)

ESTIMATE = "or estimate a model from samples with MDP.estimate"
CONTINUOUS = f"a continuous draw has no exact model; draw from a few values instead, {ESTIMATE}"
ONLY_COMPARED = f"rng.random() may only be compared or rounded, since {CONTINUOUS}"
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
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not str(frame.f_globals.get("__name__")).startswith("rlsuite.")
    ]
    lines = [f"{file}, line {line}" for file, line in frames if file == frames[0][0]]
    return lines[-1] if lines else None


class Distribution(NamedTuple):
    values: Sequence[object]
    probs: list[float]
    cut: float = 0.0  # the mass of the values that were left out


class _Abandoned(BaseException):
    """Stops a branch that is too unlikely to follow."""


class _Fork:
    """One draw on the present branch, and which of its values is being followed."""

    __slots__ = ("before", "draw", "i", "prob", "probs", "value", "values")

    def __init__(self, draw: Draw, found: Distribution, before: float) -> None:
        self.values, self.probs, _ = found
        self.draw, self.before = draw, before
        self.i, self.value, self.prob = 0, self.values[0], before * self.probs[0]


class Branches:
    """A function cannot be paused at a draw, so each branch is run again from its start."""

    def __init__(self, tail: float) -> None:
        self.tail = tail
        self.count = 0  # branches run so far
        self.uniforms = 0  # drawn on the present branch, where they need not make it fork
        self.most_cut = 0.0  # the most mass that any one function call has lost to cut tails
        self._distribution = functools.lru_cache(4096)(lambda draw: draw[0](tail, *draw[1:]))
        self._forks: list[_Fork] = []
        self._depth, self._cut = 0, 0.0
        Refusal.latest.set(None)

    def draw(self, draw: Draw) -> Any:
        """The value that this draw has on the present branch."""
        depth, forks = self._depth, self._forks
        self._depth = depth + 1
        if depth < len(forks):
            fork = forks[depth]
            if fork.draw != draw:
                raise Refusal(UNREPEATABLE)
            return fork.value
        before = forks[-1].prob if forks else 1.0
        if depth >= _DEEP and before < self.tail:
            self._cut += before
            raise _Abandoned
        if depth > MAX_DEPTH:
            raise too_deep()
        found = self._distribution(draw)
        self._cut += before * found[2]
        forks.append(fork := _Fork(draw, found, before))
        return fork.value

    def outcomes(self, function: Callable[..., Result], *given: object) -> dict[Result, float]:
        """The probability of each distinct result of `function(*given)`, which draws here."""
        found: dict[Result, float] = {}
        forks = self._forks = []
        self._cut, draws, count = 0.0, 0, 0
        while True:
            self._depth = self.uniforms = 0
            try:
                result = function(*given)
            except _Abandoned:
                pass
            else:
                if self._depth < len(forks):
                    raise Refusal(UNREPEATABLE)
                try:
                    found[result] = found.get(result, 0.0) + (forks[-1].prob if forks else 1.0)
                except TypeError:
                    raise _unhashable(result) from None
            count += 1
            if (draws := draws + self._depth) > MAX_DRAWS:
                raise _too_many()
            while forks:
                fork = forks[-1]
                if (i := fork.i + 1) < len(fork.values):
                    fork.i, fork.value = i, fork.values[i]
                    fork.prob = fork.before * fork.probs[i]
                    break
                forks.pop()
            else:
                break
        self.count += count
        if swallowed := Refusal.latest.get():
            raise swallowed
        if self._cut:
            self.most_cut, total = max(self.most_cut, self._cut), sum(found.values())
            if not total > 0.5:
                raise Refusal("it goes on drawing and never returns; end its loop")
            return {result: prob / total for result, prob in found.items()}
        return found


def _unhashable(result: object) -> Refusal:
    if "UniformDraw" in repr(result):  # within an array
        return Refusal(f"it returns a number made from rng.random(), and {CONTINUOUS}")
    shown = " ".join(repr(result).split())
    return Refusal(
        f"it gives {shown:.80}, which is not hashable; use a tuple for a list or an array, and "
        "have step return just (next state, reward, terminated), with one number for the reward"
    )


def too_deep() -> Refusal:
    return Refusal(
        f"it makes over {MAX_DEPTH:,} draws without returning, which is the limit; "
        f"end its loop or draw fewer, {ESTIMATE}"
    )


def _too_many() -> Refusal:
    return Refusal(
        f"its branches take over {MAX_DRAWS:,} draws, which is the limit for one state and action; "
        "make many coin flips one rng.binomial, and a loop that draws again one rng.choice with p "
        f"or a step back to the same state, {ESTIMATE}"
    )
