"""An environment as a `step` function, whose states are numbers, for the search to call."""

import collections
import enum
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym

from rlsuite.envs import checking
from rlsuite.envs.deriving import forms
from rlsuite.envs.deriving.budget import Budget
from rlsuite.envs.deriving.clock import Tick
from rlsuite.envs.deriving.forms import Saved
from rlsuite.envs.deriving.inventory import Inventory
from rlsuite.envs.deriving.opaque import Relevance, Restart, is_opaque, term_of
from rlsuite.envs.deriving.sandbox import Sandbox
from rlsuite.envs.deriving.states import Clocks, Key, StateReader, frozen
from rlsuite.errors import RlsuiteError
from rlsuite.models.functions.branches import CUT, ONLY_COMPARED, Branches, Refusal, is_same
from rlsuite.models.functions.simulator import Outcome
from rlsuite.snapshots import snapshot
from rlsuite.spaces.numbering import Numbering

MAX_SIZE = 200_000_000  # of all the states together, in words
_MOST_ENDS = 5000  # that are kept, to reset from
End = enum.Enum("End", "TERMINATED TRUNCATED")


class View(NamedTuple):
    """What the agent is shown."""

    obs: Any
    mask: Any


class State(NamedTuple):
    view: int
    end: End | str | None  # text says how a step failed
    key: Key = ()


class EnvSimulator:
    """`reset` is given `arguments`. With a `seed`, each call follows one branch, and not all."""

    def __init__(
        self,
        env: gym.Env,
        arguments: dict[str, Any],
        sandbox: Sandbox,
        branches: Branches,
        relevance: Relevance,
        budget: Budget,
    ) -> None:
        self._env, self._arguments, self.branches = env, arguments, branches
        self._relevance, self._budget = relevance, budget
        self.inventory = Inventory(env, sandbox.forms, relevance.varying)
        self.inventory.start_watching()
        budget.spend(20 * self.inventory.size)
        self.reader = StateReader(self.inventory, sandbox.forms, relevance)
        self.action_numbers = Numbering(env.action_space, "action")
        self.fixed_actions = tuple(range(self.action_numbers.n))
        self._elements = [*map(self.action_numbers.element, self.fixed_actions)]
        self.views: list[View] = []
        self.states: list[State] = []
        self.records: dict[int, list[Saved]] = {}
        self.ends: dict[Key, list[Saved]] = {}
        self._view_numbers: dict[Hashable, int] = {}
        self._numbers: dict[tuple, int] = {}
        self.first_clocks: set[Clocks] = set()
        self.ticks: set[Tick] = set()
        self.seed: int | None = None
        self.failure: tuple[int, int, str] | None = None  # the first: a state, an action, and how
        self._tested: list[set[str]] = []  # the fields in each place of a step's tests
        self._until_check, self._size = 0, 0
        self.new = self.reader.record()

    def starts(self, before: list[Saved] | None = None) -> dict[int, float]:
        """After resetting from the state that is recorded `before`, or else from the first."""
        found: dict[int, float] = collections.defaultdict(float)
        for (s, _, clocks), prob in self._settled(self._reset, before or self.new).items():
            found[s] += prob
            self.first_clocks.add(clocks)
        return dict(found)

    def actions(self, s: Hashable) -> Sequence[Hashable]:
        return self.fixed_actions

    def outcomes(self, s: Any, a: Any) -> dict[Outcome, float]:
        """An action that fails has none, if the mask rules it out."""
        found: dict[Outcome, float] = {}
        for (s_next, reward, tick), prob in self._settled(self._step, self.records[s], a).items():
            end = self.states[s_next].end
            if end is None:
                self.ticks.add(tick)
            elif type(end) is str:
                mask = self.views[self.states[s].view].mask
                if mask is not None and not self.action_numbers.flags(mask)[a]:
                    return {}
                self.failure = self.failure or (s, a, end)
            outcome = s_next, reward, end is not None
            found[outcome] = found.get(outcome, 0.0) + prob
        return found

    careful_outcomes = outcomes

    def check_constants(self) -> None:
        self._until_check = 8 + (0 if self.seed is not None else self.inventory.size // 4)
        if changed := self.inventory.changed():
            self._relevance.learn(self._relevance.varying, changed)
            raise Refusal(f"it keeps {changed[0]} somewhere that cannot be put back")

    def _settled(self, run: Callable[..., tuple], *given: object) -> dict[tuple, float]:
        """Each test of an opaque value is answered both ways, which must make no difference."""
        first, tested = self._assuming((), run, given)
        if not tested:
            return first
        runs = [first]
        waiting: list[tuple[tuple[bool, ...], dict, list[set[str]]]] = [((), first, tested)]
        while waiting:
            assumed, found, tested = waiting.pop()
            for place in range(len(assumed), len(tested)):
                flipped = (*assumed, *[False] * (place - len(assumed)), True)
                waiting.append((flipped, *self._assuming(flipped, run, given)))
                runs.append(waiting[-1][1])
                self._compare(found, runs[-1], tested[place])
        longest = max(runs, key=lambda found: sum(self._going_on(found).values()))
        # A truncation that no answer prevents follows from the state, and not from a clock.
        certain = {s for s, _, _ in longest if self.states[s].end}
        for s, _, last in (outcome for found in runs for outcome in found):
            if s not in certain and self.states[s].end in (None, End.TRUNCATED):
                (self.ticks if type(last) is Tick else self.first_clocks).add(last)
        return longest

    def _assuming(
        self, assumed: tuple[bool, ...], run: Callable[..., tuple], given: tuple
    ) -> tuple[dict[tuple, float], list[set[str]]]:
        self._relevance.assumed, self._tested = assumed, []
        if self.seed is None:
            return self.branches.outcomes(self._budget.call, run, *given), self._tested
        result = self.branches.sample(self.seed, self._budget.call, run, *given)
        return {} if result is CUT else {result: 1.0}, self._tested

    def _compare(self, one: dict, other: dict, fields: set[str]) -> None:
        if not is_same(self._visible(one), self._visible(other)):
            self._relevance.need(fields)
        fewer, more = sorted(map(self._going_on, (one, other)), key=lambda x: sum(x.values()))
        if not is_same(fewer, {outcome: more.get(outcome, 0.0) for outcome in fewer}):
            self._relevance.need(fields)
        if len(fewer) < len(more):
            self._relevance.learn(self._relevance.clocks, fields)

    def _visible(self, found: dict[tuple, float]) -> dict[object, float]:
        totals: dict[object, float] = collections.defaultdict(float)
        for (s, reward, _), prob in found.items():
            view, end, _ = self.states[s]
            totals[view, reward, None if end is End.TRUNCATED else end] += prob
        return totals

    def _going_on(self, found: dict[tuple, float]) -> dict[object, float]:
        totals: dict[object, float] = collections.defaultdict(float)
        for (s, reward, _), prob in found.items():
            if not self.states[s].end:
                totals[s, reward] += prob
        return totals

    def _reset(self, before: list[Saved]) -> tuple[int, float, Clocks]:
        forms.restore(before)
        self._relevance.tested = []
        try:
            obs, info = checking.reset(self._env, **self._arguments)
        except (Exception, SystemExit) as error:
            raise Refusal(f"reset {self._described(error)}") from error
        return self._arrive(obs, info, None), 0.0, tuple(self.reader.clocks)

    def _step(self, before: list[Saved], a: int) -> tuple[int, float, Tick | None]:
        forms.restore(before)
        relevance, action = self._relevance, self._elements[a]
        tested = relevance.tested = []
        try:
            result = self._env.step(action if type(action) is int else snapshot(action))
            obs, reward, terminated, truncated, info = checking.unpacked(self._env, result)
        except (Exception, SystemExit) as error:
            return self._arrive(None, {}, self._described(error)), 0.0, None
        if terminated:
            return self._arrive(obs, info, End.TERMINATED), reward, None
        if is_opaque(truncated) and all(term is not term_of(truncated) for term, _ in tested):
            relevance.learn(relevance.clocks, (truncated := term_of(truncated)).fields)
        else:
            truncated = bool(truncated)
        s = self._arrive(obs, info, End.TRUNCATED if truncated is True else None)
        return s, reward, Tick(tuple(tested), truncated, tuple(self.reader.clocks))

    def _described(self, error: BaseException) -> str:
        """Unless one of the stand-ins is to blame."""
        self._relevance.need_any_in(text := str(error))
        self.check_constants()
        if "UniformDraw" in text:
            raise Refusal(ONLY_COMPARED) from error
        if any(name in text for name in ("StandIn", "Reseedable", "_Random", "BranchingGen")):
            raise Refusal(f"one of its draws cannot be followed ({text})") from error
        if isinstance(error, RlsuiteError):
            return f"fails: {text.partition(': ')[2] or text}"
        return f"raises {checking.located(error)}"

    def _arrive(self, obs: Any, info: Any, end: End | str | None) -> int:
        if self._relevance.is_stale:
            raise Restart
        self._until_check -= 1
        if self._until_check < 0 or self.inventory.nearest.has_changed():
            self.check_constants()
        mask = info.get("action_mask") if end is None and issubclass(type(info), dict) else None
        seen = frozen(obs), None if mask is None else frozen(mask)
        if (view := self._view_numbers.setdefault(seen, len(self.views))) == len(self.views):
            self._relevance.need_any_in(repr(seen) if "Opaque" in _texts(obs) else "")
            self.views.append(View(snapshot(obs), snapshot(mask)))
        key = self.reader.key()
        found = (view, end, ()) if end else (view, end, key)
        if (s := self._numbers.setdefault(found, len(self.states))) == len(self.states):
            self.states.append(State(*found))
            if not end:
                self.records[s] = self._recorded()
        if type(end) is End and len(self.ends) < _MOST_ENDS and key not in self.ends:
            self.ends[key] = self._recorded()
        for place, (term, _) in enumerate(self._relevance.tested):
            if place == len(self._tested):
                self._tested.append(set())
            self._tested[place] |= term.fields
        return s

    def _recorded(self) -> list[Saved]:
        before, record = self.reader.size, self.reader.record()
        self._budget.spend((size := self.reader.size - before) // 4)
        self._size += size
        if self._size > MAX_SIZE:
            raise TooLarge(f"its states take over {MAX_SIZE * 8 / 1e9:g} GB, which is the limit")
        return record


class TooLarge(Refusal):
    pass


def _texts(obs: object) -> str:
    parts = obs.values() if isinstance(obs, dict) else obs if isinstance(obs, tuple) else None
    return "".join(map(_texts, parts)) if parts else obs if isinstance(obs, str) else ""
