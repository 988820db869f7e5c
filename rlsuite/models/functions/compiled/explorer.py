"""One thread's share of a compiled search: it runs the branches of a range of states."""

import contextvars

import numpy as np

from rlsuite.arrays import Floats
from rlsuite.jit import Struct, call_at, lanes, rule, threaded, unchecked
from rlsuite.models.functions.branches import MAX_DRAWS, Refusal
from rlsuite.models.functions.compiled.forks import Forks
from rlsuite.models.functions.compiled.table import Table
from rlsuite.models.functions.simulator import MAX_ACTIONS

_DONE, _PAUSED, _FAILED = range(3)
_BURST, _HELD = 2**15, 32  # branches


class Explorer(Struct):
    """A state's row ends in whether the episode has ended there.

    While several run, `known` is only read, and each numbers its `fresh` states on from it. So the
    threads need no lock. A state on which the compiled code fails is `deferred` to Python.
    """

    def __init__(self, known: Table, action_width: int, tail: float, n_metrics: int) -> None:
        width = known.rows.shape[1]
        self.known, self.fresh, self.actions = known, Table(width), Table(action_width)
        self.forks, self.outcomes, self.key = Forks(tail), Table(2), np.zeros(2)
        self.pairs, self.probability = np.zeros((64, 3), np.int32), np.zeros(1024)
        # The user's functions read the first two, and write the others.
        self.state, self.action = np.zeros(width), np.zeros(action_width)
        self.listed, self.result = np.zeros((MAX_ACTIONS, action_width)), np.zeros(width + 1)
        self.amounts, self.sums = np.zeros((2, n_metrics))  # in a branch, and so far in its pair
        self.means = np.zeros((len(self.pairs), n_metrics))
        self.held, self.reach = np.zeros((_HELD, width + 1)), np.zeros(_HELD)  # not yet recorded
        self.places, self.n_held = np.zeros(_HELD, np.int64), 0
        self.step = self.lister = self.rng = 0  # addresses; fixed actions need no lister
        self.s = self.last = self.a = self.n_listed = self.n_pairs = self.draws = self.branches = 0
        self.is_alone, self.is_open, self.most_cut, self.is_stopped = True, False, 0.0, False

    def explore(self, first: int, last: int) -> None:
        self.s, self.last, self.n_pairs, self.branches = first, last, 0, 0
        self.deferred: list[int] = []
        self.fresh.cut(0)
        self.outcomes.cut(0)
        self.forks.tidy()
        while not self.is_stopped and (status := self._run()) != _DONE:
            if status == _FAILED and not (self.forks.is_missing and self._supplied()):
                self._defer()
            for table in self.known if self.is_alone else self.fresh, self.actions, self.outcomes:
                table.make_room(_HELD)
            if self.n_pairs == len(self.pairs):
                self._double(("pairs", "means"))
            if len(self.probability) < len(self.outcomes.rows):
                self._double(("probability",))

    def _supplied(self) -> bool:
        try:
            contextvars.Context().run(self.forks.supply)  # where no refusal is remembered
        except (Refusal, ValueError, ArithmeticError):
            return False
        return True

    def _defer(self) -> None:
        self.deferred.append(self.s)
        self.n_pairs -= self.a
        self.outcomes.cut(self.outcomes.first - self.pairs[self.n_pairs :][: self.a, 2].sum())
        self.s, self.a, self.is_open, self.draws = self.s + 1, 0, False, 0
        self.n_held, self.forks.length, self.forks.cut, self.sums[:] = 0, 0, 0.0, 0.0

    @threaded
    @unchecked
    def _run(self) -> int:
        known, forks = self.known, self.forks
        for _ in range(_BURST):
            if not self.n_held and self.is_cramped():
                break
            if not self.is_open:
                if self.s >= min(self.last, known.size):
                    return _DONE
                if not self.open():
                    return _FAILED
                continue
            forks.depth = forks.continuous = 0
            if call_at(self.step, self.rng) < 0 or forks.is_missing or self.draws > MAX_DRAWS:
                return _FAILED
            self.branches, self.draws = self.branches + 1, self.draws + forks.depth
            _copy(self.result, self.held[self.n_held])
            self.reach[self.n_held] = forks.reach[forks.length]
            for k in range(len(self.sums)):
                self.sums[k] += forks.reach[forks.length] * self.amounts[k]
            self.n_held += 1
            goes_on = forks.advance()
            if self.n_held == _HELD or not goes_on:
                self.record()
            if not goes_on:
                self.close_pair()
        return _PAUSED

    @rule
    def is_cramped(self) -> bool:
        new = self.known if self.is_alone else self.fresh
        if new.lacks(_HELD) or self.outcomes.lacks(_HELD) or self.actions.lacks(1):
            return True
        return self.n_pairs == len(self.pairs) or len(self.probability) < len(self.outcomes.rows)

    @rule
    @unchecked
    def record(self) -> None:
        """Several results are looked up together, since each would wait for the memory."""
        known, outcomes, held, key = self.known, self.outcomes, self.held, self.key
        for j in range(self.n_held):
            self.places[j] = known.place_of(held[j])
            lanes.prefetch(known.slots, self.places[j])
        for j in range(self.n_held):
            lanes.prefetch(known.rows, known.slots[self.places[j]])
        for j in range(self.n_held):
            if self.reach[j] > 0:
                after = known.number_at(self.places[j], held[j], self.is_alone)
                if after < 0:
                    after = known.size + self.fresh.number_of(held[j], True)
                key[0], key[1], size = after, held[j, len(self.state)], outcomes.size
                i = outcomes.number_of(key, True)
                self.probability[i] = self.reach[j] + (self.probability[i] if i < size else 0.0)
        self.n_held = 0

    @rule
    def open(self) -> bool:
        _copy(self.known.rows[self.s], self.state)
        if self.lister and not self.state[-1]:
            self.n_listed = call_at(self.lister, self.rng)
            if self.n_listed < 0:
                return False
        self.a = self.n_listed if self.state[-1] else 0
        self.open_pair()
        return True

    @rule
    def open_pair(self) -> None:
        self.is_open = self.a < self.n_listed
        if self.is_open:
            _copy(self.listed[self.a], self.action)
        else:
            self.s, self.a = self.s + 1, 0

    @rule
    def close_pair(self) -> None:
        first, end, pair = self.outcomes.first, self.outcomes.size, self.pairs[self.n_pairs]
        total = 1.0
        if self.forks.cut:
            total, self.most_cut = 0.0, max(self.most_cut, self.forks.cut)
            for i in range(first, end):
                total += self.probability[i]
            for i in range(first, end):
                self.probability[i] /= total
        for k in range(len(self.sums)):
            self.means[self.n_pairs, k], self.sums[k] = self.sums[k] / total, 0.0
        pair[0], pair[1], pair[2] = self.s, self.actions.number_of(self.action, True), end - first
        self.outcomes.first, self.forks.cut, self.draws = end, 0.0, 0
        self.n_pairs, self.a = self.n_pairs + 1, self.a + 1
        self.open_pair()


@rule
@unchecked
def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(target)):
        target[k] = source[k]
