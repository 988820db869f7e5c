"""Runs a function once for each way in which its draws can fall."""

import functools
from collections.abc import Callable
from typing import Any

from rlsuite.models.functions.distributions import Distribution
from rlsuite.models.functions.refusals import ESTIMATE, UNREPEATABLE, Refusal

MAX_DRAWS = 2_000_000  # over all the branches of one state and action
MAX_DEPTH = 50_000  # draws on one branch
# A branch that is this deep and has less than the tail's mass is taken for a loop that may go on.
_DEEP = 64

Draw = tuple[Any, ...]  # a function of `distributions`, and its arguments


class _Cut(BaseException):
    """Abandons a branch."""


class _Fork:
    """One draw on the present branch, and which of its values is being followed."""

    __slots__ = ("before", "chance", "chances", "draw", "i", "value", "values")

    def __init__(self, draw: Draw, found: Distribution, before: float) -> None:
        self.values, self.chances, _ = found
        self.draw, self.before = draw, before
        self.i, self.value, self.chance = 0, self.values[0], before * self.chances[0]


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
        before = forks[-1].chance if forks else 1.0
        if depth >= _DEEP and before < self.tail:
            self._cut += before
            raise _Cut
        if depth > MAX_DEPTH:
            raise too_deep()
        found = self._distribution(draw)
        self._cut += before * found[2]
        forks.append(fork := _Fork(draw, found, before))
        return fork.value

    def outcomes(self, function: Callable[..., Any], *given: Any) -> dict[Any, float]:
        """Each distinct result of `function(*given)`, which draws from here, and its chance."""
        found: dict[Any, float] = {}
        forks = self._forks = []
        self._cut, draws, count = 0.0, 0, 0
        while True:
            self._depth = self.uniforms = 0
            try:
                result = function(*given)
            except _Cut:
                pass
            else:
                if self._depth < len(forks):
                    raise Refusal(UNREPEATABLE)
                try:
                    found[result] = found.get(result, 0.0) + (forks[-1].chance if forks else 1.0)
                except TypeError:
                    raise Unhashable(result) from None
            count += 1
            if (draws := draws + self._depth) > MAX_DRAWS:
                raise _too_many()
            while forks:
                fork = forks[-1]
                if (i := fork.i + 1) < len(fork.values):
                    fork.i, fork.value = i, fork.values[i]
                    fork.chance = fork.before * fork.chances[i]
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
            return {result: chance / total for result, chance in found.items()}
        return found


class Unhashable(Exception):
    """Holds a result that cannot be counted."""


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
