"""A limit on work that does not depend on the machine, so that the outcome is repeatable."""

import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

from rlsuite.models.functions.branches import Refusal

UNASKED_LINES, ASKED_LINES = 8_000_000, 400_000_000
# The processor's time counts too, but only where lines are so slow that the work is not Python's.
_UNASKED_SECONDS, _SLOWEST_LINE = 2.5, 1.5e-6
_WIDEST_GAP = 128
Result = TypeVar("Result")


class Budget:
    """Counts lines of Python. Counting is slow, so a call stands for those since the last count."""

    def __init__(self, is_limited: bool) -> None:
        self.is_limited, self.lines, self.calls = is_limited, 0, 0
        self._gap, self._due = 1, 2  # a first call may import things
        self._started = time.thread_time()

    def call(self, function: Callable[..., Result], *given: object) -> Result:
        self.calls += 1
        if self.calls < self._due:
            return function(*given)
        lines, earlier = 0, sys.gettrace()

        def count(*event: object) -> Any:
            nonlocal lines
            lines += 1
            return count

        sys.settrace(count)
        try:
            result = function(*given)
        finally:
            sys.settrace(earlier)
        lines, self._gap = lines * self._gap, min(1 + self.calls // 16, _WIDEST_GAP) | 1
        self._due = self.calls + self._gap
        self.spend(lines)
        return result

    @property
    def has_been_thorough(self) -> bool:
        """Whether to stop at a step that fails. `rlsuite check` wants to see more of them."""
        return self.is_limited or self.lines > UNASKED_LINES

    def stopped(self, refusal: Refusal) -> bool:
        """Whether a larger budget would go further."""
        return self.is_limited and isinstance(refusal, OverBudget)

    def spend(self, lines: int) -> None:
        self.lines += lines
        if self.lines > (most := UNASKED_LINES if self.is_limited else ASKED_LINES):
            raise OverBudget(f"exploring it takes over {most:,} lines of Python")
        seconds = time.thread_time() - self._started if self.is_limited else 0
        if seconds > max(_UNASKED_SECONDS, _SLOWEST_LINE * self.lines):
            raise OverBudget(f"exploring it takes over {_UNASKED_SECONDS} seconds")


class TooLarge(Refusal):
    pass


class OverBudget(TooLarge):
    """More work might do."""
