"""A loop that draws again until it likes the result, solved as a conditional draw.

If the rounds that it rejects have probability q, and leave no trace, then each other result has
1 / (1 − q) times the probability of reaching it in the first round. A round leaves no trace if the
draws that follow it give just what they would have given without it. A sample finds such rounds,
and then every way out of the loop is replayed after many of them.
"""

import collections
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

from rlsuite.models.functions.branches import CUT, Branches, Fork, Result, add

_DEEPEST_START = 64  # of a loop, in draws
_LONGEST_ROUND = 8  # in draws like its first
_PASSES, _MOST_TRIALS, _MANY_ROUNDS, _MOST_ROUNDS = 8, 60, 20, 3000


class LoopingBranches(Branches):
    """Looks for such loops once a branch is long. A search that finds none makes it wait longer."""

    _has_loops, _patience = False, 0

    def _enumerate(
        self, function: Callable[..., Result], given: tuple, patience: float = math.inf
    ) -> dict[Result, float]:
        if not self._has_loops and (found := super()._enumerate(function, given, self._patience)):
            return found
        self._cut, search = 0.0, _LoopSearch(self, function, given)
        if (found := search.outcomes()) and (search.has_loops or self._has_loops):
            self._has_loops = search.has_loops
            return found
        self._patience, self._cut, self._draws = self._draws, 0.0, 0
        return super()._enumerate(function, given)


class _LoopSearch:
    """The outcomes of one call. Each fork gathers those below it, given that it is reached.

    A branch that comes round to an earlier fork has that fork as its result.
    """

    def __init__(self, branches: Branches, function: Callable[..., Any], given: tuple) -> None:
        self._branches, self._call = branches, (function, given)
        self._forks: list[Fork] = []
        self._below: dict[Fork | None, dict[Any, float]] = collections.defaultdict(dict)
        self._rejected: dict[Fork, list[list[Fork]]] = collections.defaultdict(list)
        self._trials: dict[Fork, list[tuple[list[Fork], object]]] = collections.defaultdict(list)
        self._exits: list[tuple[list[tuple[Fork, int]], object]] = []  # each branch, and its result
        self._first_exit: dict[Fork, int] = {}
        self.has_loops = False

    def outcomes(self) -> dict[Any, float]:
        """Nothing, if a loop turns out to count its rounds."""
        forks = self._forks
        while True:
            known = len(forks)
            result = self._branches.run(forks, *self._call)
            for j in range(max(known, 1), len(forks)):
                if (i := self._start_of_round(j)) is not None:
                    result, self.has_loops = forks[i], True
                    self._rejected[forks[i]].append([each.at(each.i) for each in forks[i:j]])
                    del forks[j:]
                    break
            self._first_exit |= dict.fromkeys(forks[known:], len(self._exits))
            if result is not CUT and not isinstance(result, Fork):
                self._exits.append(([(fork, fork.i) for fork in forks], result))
            self._gather([(result, 1.0)])
            while forks and not forks[-1].advance():
                found = self._below.pop(fork := forks[-1])
                if fork in found and not self._condition(found):
                    return {}
                del self._first_exit[forks.pop()]
                self._trials.pop(fork, None)
                self._gather(found.items())
            if not forks:
                return self._below[None]

    def _gather(self, found: Iterable[tuple[object, float]]) -> None:
        fork = self._forks[-1] if self._forks else None
        below, weight = self._below[fork], fork.probs[fork.i] if fork else 1.0
        for result, prob in found:
            add(below, result, weight * prob)

    def _condition(self, found: dict[Any, float]) -> bool:
        """On leaving the last fork's loop, if that would run until the rest is below the tail."""
        i, fork = len(self._forks) - 1, self._forks[-1]
        q, rounds = found.pop(fork), self._rejected.pop(fork)
        if not (total := sum(found.values())) or q >= 1:
            return False
        count = min(math.ceil(math.log(self._branches.tail) / math.log(q)), _MOST_ROUNDS)
        repeated = [*itertools.islice(itertools.cycle(rounds), count)]
        if not self._leaves_no_trace(i, [*itertools.chain(*repeated)], passes=2):
            return False
        before = [*self._forks[:i], *itertools.chain(*repeated[:_MANY_ROUNDS])]
        for path, result in self._exits[self._first_exit[fork] :]:
            if not self._repeats(before + [each.at(place) for each, place in path[i:]], result):
                return False
        for result in found:
            found[result] /= total
        return True

    def _start_of_round(self, j: int) -> int | None:
        """The place of the fork that fork `j` draws again."""
        forks = self._forks
        if j > _DEEPEST_START:
            return None
        alike = [i for i in range(j - 1, -1, -1) if forks[i].draw == forks[j].draw]
        for i in alike[:_LONGEST_ROUND]:
            # A loop that makes progress, such as a dealer's, cannot repeat a round many times.
            once = forks[i:j]
            if self._leaves_no_trace(i, once * 12, 1) and self._leaves_no_trace(i, once, _PASSES):
                return i
        return None

    def _leaves_no_trace(self, i: int, rounds: list[Fork], passes: int) -> bool:
        """Whether these draws, made on reaching fork `i`, change nothing that follows."""
        before, trials, tried = self._forks[:i], self._trials[self._forks[i]], 0
        for seed in range(_MOST_TRIALS):
            if seed == len(trials):
                result = self._branches.trial(forks := before.copy(), *self._call, seed)
                trials.append((forks[i:], result))
            after, result = trials[seed]
            if result is CUT:
                continue
            if not self._repeats(before + rounds + after, result):
                return False
            # Adding a cell to a set leaves no trace either, if the same cell is drawn later.
            tried, passes = tried + 1, passes - (not _holds(after, rounds))
            if not passes:
                break
        return tried > 0

    def _repeats(self, forks: list[Fork], result: object) -> bool:
        """Whether just these draws give that result."""
        count = len(forks)
        return self._branches.trial(forks, *self._call, 0) == result and len(forks) == count


def _holds(forks: list[Fork], part: list[Fork]) -> bool:
    places, wanted = [fork.i for fork in forks], [fork.i for fork in part]
    return any(places[k : k + len(part)] == wanted for k in range(len(forks)))
