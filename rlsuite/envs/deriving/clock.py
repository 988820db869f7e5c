"""Whether some counters only say when to truncate, and do so after the same number of steps."""

from typing import Any

from rlsuite.envs.deriving.opaque import Relevance, Term
from rlsuite.envs.deriving.states import Clocks

_LONGEST = 100_000  # steps; a later limit counts as none
# What a step that does not terminate did with the counters: its tests with their answers, whether
# it truncated, and their new values.
Tick = tuple[tuple[tuple[Term, bool], ...], Term | bool, Clocks]


def time_limit(
    starts: set[Clocks], ticks: set[Tick], relevance: Relevance, longest: int = _LONGEST
) -> int | None:
    """Counters that depend on what happens are needed in the state."""
    if not relevance.clocks:
        return None
    known = dict(first := next(iter(starts)))
    is_regular = len(starts) == 1 and len(known) == len(first)
    if not is_regular or any(type(value) is Term for value in known.values()):
        need_clocks(relevance)
    for t in range(1, longest):
        found = {_after(tick, known) for tick in ticks if _can_happen(tick, known)}
        if len(found) > 1 or None in found:
            need_clocks(relevance)
        if not found or (after := found.pop()) is True:
            return t if after is True else None
        known = dict(after)  # type: ignore[arg-type]
    return None


def need_clocks(relevance: Relevance) -> None:
    clocks, relevance.clocks = relevance.clocks, set()
    relevance.need(clocks)


def _can_happen(tick: Tick, known: dict[str, Any]) -> bool:
    values = ((term.value(known), answer) for term, answer in tick[0])
    return all(value is None or bool(value) == answer for value, answer in values)


def _after(tick: Tick, known: dict[str, Any]) -> Clocks | bool | None:
    """The counters, True if it truncates, or None if that does not follow from them."""
    _, flag, clocks = tick
    truncated, *values = (
        each.value(known) if type(each) is Term else each
        for each in (flag, *(value for _, value in clocks))
    )
    if truncated or truncated is None or None in values:
        return True if truncated else None
    return tuple(zip(dict(clocks), values, strict=False))
