"""Runs one step's rules again on a copy, as plain Python, to see the numbers inside them."""

import copy
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from types import FrameType, SimpleNamespace
from typing import Any


class Replay:
    """`before` is a copy of a tabular agent from before it chose `a`; `after` is the agent now."""

    def __init__(self, before: Any, after: Any, step: tuple[int, int, float, int, bool, bool]):
        self.before, self.after, self._step = before, after, step
        self.s, self.a, self.reward, self.s_next, self.terminated, truncated = step
        self.ends = self.terminated or truncated

    def calls(self, rule: str) -> list[SimpleNamespace]:
        """For each call of a rule, in order: its variables as it left them, and its `result`."""
        return self._calls[rule]

    def alphas(self) -> list[float]:
        """Each step size that was used, in order."""
        return [call.result for call in self.calls("rate") if call.schedule is call.self.alpha]

    def twin_at(self, rule: str, **arguments: int) -> Any:
        """The agent as it was when it first entered a rule with these arguments."""
        twins: list[Any] = []

        def note(frame: FrameType, event: str, _: Any) -> None:
            is_next = event == "call" and frame.f_code.co_name == rule and not twins
            if is_next and all(frame.f_locals[key] == arguments[key] for key in arguments):
                twins.append(copy.deepcopy(frame.f_locals["self"]))

        self._run(note)
        return twins[0]

    @cached_property
    def _calls(self) -> dict[str, list[SimpleNamespace]]:
        calls = defaultdict(list)

        def note(frame: FrameType, event: str, result: Any) -> None:
            if event == "return" and not (name := frame.f_code.co_name).startswith("_"):
                calls[name].append(SimpleNamespace(**dict(frame.f_locals, result=result)))

        self._run(note)
        return calls

    def _run(self, note: Callable[[FrameType, str, Any], None]) -> None:
        twin = copy.deepcopy(self.before)
        twin.legal = self.after.legal.copy()
        if hasattr(twin, "exploration"):
            twin.choose(self.s)  # so that `learn` meets the same random numbers
        profiler = sys.getprofile()
        sys.setprofile(note)
        try:
            twin.experience(*self._step)
        finally:
            sys.setprofile(profiler)
