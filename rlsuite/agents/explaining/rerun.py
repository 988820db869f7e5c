"""Runs one step's rules again on a copy, as plain Python, to see the numbers inside them."""

import copy
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from types import FrameType, SimpleNamespace
from typing import Any

from rlsuite.jit import Struct

Change = tuple[float, float]  # a value before and after


class Replay:
    """`before` is a copy of a tabular agent from before it chose `a`; `after` is the agent now."""

    def __init__(self, before: Any, after: Any, step: tuple[int, int, float, int, bool, bool]):
        self.before, self.after, self._step = before, after, step
        self.s, self.a, self.reward, self.s_next, self.terminated, truncated = step
        self.ends = self.terminated or truncated
        self.table = after._learned_table  # the one that `change` reads

    def calls(self, rule: str) -> list[SimpleNamespace]:
        """For each call of a rule, in order: its variables as it left them, and its `result`."""
        return self._calls[rule]

    def alphas(self) -> list[float]:
        """Each step size that was used, in order."""
        return [call.result for call in self.calls("rate") if call.schedule is call.self.alpha]

    def change(self, *entry: int, since: Any = None, until: Any = None) -> Change:
        """What an entry held and what it really got; by default this step's, over the step."""
        old, new = (
            getattr(since or self.before, self.table),
            getattr(until or self.after, self.table),
        )
        entry = (entry or (self.s, self.a))[: old.ndim]
        return old[entry], new[entry]

    def twin_at(self, rule: str, skipped: int = 0, **arguments: int) -> Any:
        """The agent on entering a rule with these arguments or, if it never does, as it is now."""
        twins: list[Any] = []

        def note(frame: FrameType, event: str, _: Any) -> None:
            is_next = event == "call" and frame.f_code.co_name == rule and len(twins) <= skipped
            if is_next and all(frame.f_locals[key] == arguments[key] for key in arguments):
                twins.append(copy.deepcopy(frame.f_locals["self"]))

        self._run(note)
        return twins[skipped] if len(twins) > skipped else self.after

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
        if not twin.scored_as_followed:
            twin.choose(self.s)  # so that `learn` meets the same random numbers

        def watch(frame: FrameType, event: str, result: Any) -> None:
            if isinstance(frame.f_locals.get("self"), Struct):  # a library has an `update` too
                note(frame, event, result)

        profiler = sys.getprofile()
        sys.setprofile(watch)
        try:
            twin.experience(*self._step)
        finally:
            sys.setprofile(profiler)
