"""One attempt to find every state of an environment, with what is known so far of what matters."""

import collections
from collections.abc import Hashable, Iterable

from rlsuite.envs.deriving.budget import TooLarge
from rlsuite.envs.deriving.clock import need_clocks, time_limit
from rlsuite.envs.deriving.stepping import EnvStepper
from rlsuite.models.functions.branches import Refusal
from rlsuite.models.functions.search import StateSearch

MAX_STATES = 200_000
_REHEARSED_STEPS, _REHEARSED_LENGTH, _REPEATED_STEPS = 60, 30, 3
OUTER_CLOCK = "TimeLimit._elapsed_steps"
_DEEP, _MOST_LEFT_OVER = 16, 8
_MOST_RESETS, _MOST_OTHER_STARTS = 1000, 64


class EnvSearch(StateSearch):
    """Breadth first, so that a failure is met by a shortest way."""

    simulator: EnvStepper
    audited_branches, watched_branches = 200, 0

    def __init__(self, simulator: EnvStepper, outer_limit: int | None) -> None:
        """`outer_limit` is that of a TimeLimit wrapper that is not being run."""
        super().__init__(simulator, MAX_STATES)
        self._outer_limit, self._depth, self._left_at_depth = outer_limit, 0, 0
        # Where resets from other states lead, which must turn out to be no different.
        self.other_starts: list[dict[int, float]] = []
        self._carried: dict[str, set[object]] = {}  # the attributes in which they differ

    def rehearse(self) -> None:
        """A few single branches show most of what matters, while a restart still costs little."""
        simulator = self.simulator
        s: Hashable = None
        for t in range(_REHEARSED_STEPS):
            simulator.seed = t
            if s is None or t % _REHEARSED_LENGTH == 0:
                s = next(iter(simulator.starts()), None)
            if s is not None:
                found = simulator.outcomes(
                    s, a := (t * 7919 + t // 3) % len(simulator.fixed_actions)
                )
                if simulator.means and t < _REPEATED_STEPS:  # one of them may be a time
                    simulator.reject_unsteady(s, a)
                s = next((after for after, _, ends in found if not ends), None)
        simulator.check_constants()
        self._check_resets(_REHEARSED_STEPS, explores=False)
        simulator.has_failed = False

    def derive(self) -> None:
        self.run(is_trusted=False)
        while self._check_resets(min(50 + self.simulator.branches.count // 20, _MOST_RESETS)):
            self._explore()
            self._check_size()
        for i, (s, record) in enumerate(self.simulator.revisits if self.found.metrics else ()):
            self.simulator.reject_unsteady(s, i % len(self.actions), record)
        self.simulator.check_constants()

    def _reject(self, metrics: list[str]) -> None:
        self.simulator.rejected.update(metrics)

    def _next(self) -> int:
        if not self._left_at_depth:
            self._depth, self._left_at_depth = self._depth + 1, len(self._waiting)
            if self._depth >= _DEEP and self._depth.bit_count() == 1:
                self._check_bounded()
        self._left_at_depth -= 1
        return self._waiting.popleft()

    def _check_bounded(self) -> None:
        """States that go on far past the time limit may be bounded by nothing else."""
        simulator, relevance = self.simulator, self.simulator.reader.relevance
        if time_limit(simulator.first_clocks, simulator.ticks, relevance, self._depth * 2 // 3):
            need_clocks(relevance)
        if self._outer_limit and self._outer_limit < self._depth * 2 // 3:
            relevance.learn(relevance.needed, [OUTER_CLOCK])

    def _check_resets(self, most: int, explores: bool = True) -> bool:
        """An episode must not depend on the one before. Returns whether that found more.

        It resets after every ending, and after a spread of the states that a time limit may cut.
        """
        simulator, firsts = self.simulator, dict[int, dict[int, float]]()
        live = [*simulator.records.values()]
        try:
            for i, record in enumerate([*simulator.ends.values(), *live[:: 1 + len(live) // most]]):
                simulator.seed = seed = i % 4
                first = firsts[seed] = firsts.get(seed) or simulator.starts()
                if (other := simulator.starts(record)) == first:
                    continue
                self._refuse_carried(first, other)
                simulator.seed = None
                if explores and not any(other.keys() <= s.keys() for s in self.other_starts):
                    self._start_too(simulator.starts(record))
                    return True
        finally:
            simulator.seed = None
        return False

    def _start_too(self, starts: dict[int, float]) -> None:
        self.other_starts.append(starts)
        if len(self.other_starts) > _MOST_OTHER_STARTS:
            raise self.carried_over()
        for s in starts.keys() - self.met.keys():
            self._meet(s, False)

    def _refuse_carried(self, first: dict, other: dict) -> None:
        """A few values that are left over, such as a flag or a memo, may turn out harmless."""
        simulator = self.simulator
        for one, another in zip(first, other, strict=False):
            keys = simulator.states[one].key, simulator.states[another].key
            for slot, *parts in zip(simulator.reader.slots, *keys, strict=True):
                if parts[0] != parts[1]:
                    self._carried.setdefault(slot.field, set()).add(parts[1])
                    if len(self._carried[slot.field]) > _MOST_LEFT_OVER:
                        raise self.carried_over([slot.field])

    def carried_over(self, fields: Iterable[str] = ()) -> Refusal:
        needed = sorted(self._carried.keys() & self.simulator.reader.relevance.needed)
        listed = " or ".join(fields or needed or self._carried) or "everything"
        return Refusal(f"reset does not restore {listed}, so an episode depends on the one before")

    def _progress(self) -> str:
        return f"{super()._progress()} {self.widest_field()}".strip()

    def _too_large(self, limit: str, cure: str) -> Refusal:
        return TooLarge(f"it has over {limit}, which is the limit")

    def widest_field(self) -> str:
        """The attribute that has taken the most values, and how many."""
        keys = [state.key for state in self.simulator.states if not state.end]
        counts = collections.Counter[str]()
        for slot, values in zip(self.simulator.reader.slots, zip(*keys, strict=True), strict=False):
            counts[slot.field] = len(set(values))
        widest = (each for each in counts.most_common(1) if each[1] > _MOST_LEFT_OVER)
        return "".join(
            f"{field} has taken {n:,} values (if that affects nothing, add --ignore {field})"
            for field, n in widest
        )
