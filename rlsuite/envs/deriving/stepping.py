"""An environment as a `step` function, whose states are numbers, for the search to call."""

import collections
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlsuite.envs import checking
from rlsuite.envs.deriving import forms
from rlsuite.envs.deriving.budget import Budget, OverBudget, TooLarge
from rlsuite.envs.deriving.clock import Tick
from rlsuite.envs.deriving.forms import Mark, Record
from rlsuite.envs.deriving.inventory import Inventory
from rlsuite.envs.deriving.opaque import Opaque, Relevance, Restart
from rlsuite.envs.deriving.records import StateRecorder
from rlsuite.envs.deriving.sandbox import Sandbox
from rlsuite.envs.deriving.states import Clocks, Key, StateReader, frozen
from rlsuite.errors import RlsuiteError
from rlsuite.models.functions.branches import CUT, ONLY_COMPARED, Branches, Refusal, is_same
from rlsuite.models.functions.metrics import NUMBERS, Amounts, averaged, differing
from rlsuite.snapshots import snapshot
from rlsuite.spaces.numbering import Numbering

MAX_SIZE = 125_000_000  # of all the states together, in words
_MOST_ENDS = 5000  # that are kept, to reset from
_MOST_REVISITS = 100
TERMINATED, TRUNCATED = Mark(), Mark()
Ending = tuple[int, float, bool]  # of a branch: a state, the reward, and whether it is the last
Outcomes = dict[Ending, float]


class Shown(NamedTuple):
    """What the agent is shown."""

    obs: Any
    mask: Any


class State(NamedTuple):
    view: int
    end: Mark | str | None  # text says how a step failed
    key: Key = ()


class EnvStepper:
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
        self.recorder = StateRecorder(self.reader, sandbox.copy)
        self.action_numbers = Numbering(env.action_space, "action")
        self.fixed_actions = tuple(range(self.action_numbers.n))
        self._elements = [*map(self.action_numbers.element, self.fixed_actions)]
        self.views: list[Shown] = []
        self.states: list[State] = []
        self.records: dict[int, Record] = {}
        self.ends: dict[Key, Record] = {}
        self._view_numbers: dict[Hashable, int] = {}
        self._numbers: dict[tuple, int] = {}
        self.first_clocks: set[Clocks] = set()
        self.ticks: set[Tick] = set()
        self.seed: int | None = None
        self.means: dict[str, float] = {}  # of the numbers in `info`, over the latest `outcomes`
        self.rejected = {"action_mask"}  # the keys of `info` that do not follow from the step alone
        self.revisits: list[tuple[int, Record]] = []  # where ignored attributes may differ
        self.has_failed = False  # whether a step has, that no mask ruled out
        self._failure: str | None = None
        self._cuts: list[tuple[Ending, Tick]] = []  # the truncations that followed a test
        self._tested: list[set[str]] = []  # the fields in each place of a step's tests
        self._until_check = self._size = 0
        self.new = self.recorder.record()

    def starts(self, before: Record | None = None) -> dict[int, float]:
        """After resetting from the state that is recorded `before`, or else from the first."""
        return {s: p for (s, _, _), p in self._settled(self._reset, before or self.new).items()}

    def actions(self, s: Hashable) -> Sequence[Hashable]:
        return self.fixed_actions

    def outcomes(self, s: Any, a: Any, record: Record | None = None) -> Outcomes:
        """An action that fails has none, if the mask rules it out."""
        self._failure = None
        found = self._settled(self._step, record or self.records[s], a)
        if self._failure:
            mask = self.views[self.states[s].view].mask
            if mask is not None and not self.action_numbers.flags(mask)[a]:
                return {}
            self.has_failed = True
        elif self.has_failed and self.seed is None and self._budget.has_been_thorough:
            raise OverBudget("a step fails")
        return found

    careful_outcomes = outcomes

    def reject_unsteady(self, s: Any, a: Any, record: Record | None = None) -> None:
        """Take a step twice, perhaps from another `record` of its state, to compare metrics."""
        self.outcomes(s, a, record)
        means = self.means
        self.outcomes(s, a)
        self.rejected.update(differing(means, self.means))

    def check_constants(self) -> None:
        self._until_check = 8 + self.inventory.size // (1 if self.seed is None else 16)
        if changed := self.inventory.changed():
            self._relevance.learn(self._relevance.varying, changed)
            raise Refusal(f"it keeps {changed[0]} somewhere that cannot be put back")

    def _settled(self, run: Callable[..., Ending], *given: object) -> Outcomes:
        """Each test of an opaque value is answered both ways, which must make no difference."""
        first = self._assuming((), run, given)
        if not self._tested:
            return first
        runs, means = [first], self.means
        waiting: list[tuple[tuple[bool, ...], Outcomes, list]] = [((), first, self._tested)]
        while waiting:
            assumed, found, tested = waiting.pop()
            for place in range(len(assumed), len(tested)):
                flipped = (*assumed, *[False] * (place - len(assumed)), True)
                runs.append(self._assuming(flipped, run, given))
                self.rejected.update(differing(means, self.means))
                waiting.append((flipped, runs[-1], self._tested))
                self._compare(found, runs[-1], tested[place])
        longest = max(runs, key=lambda found: sum(_going_on(found).values()))
        # A truncation that no answer prevents follows from the state, and not from a clock.
        self.ticks.update(tick for outcome, tick in self._cuts if outcome not in longest)
        self._cuts.clear()
        return longest

    def _assuming(self, assumed: tuple[bool, ...], run: Callable, given: tuple) -> Outcomes:
        self._relevance.assumed, self._tested = assumed, []
        if self.seed is None:
            found = self.branches.outcomes(self._budget.call, run, *given)
        else:
            result = self.branches.sample(self.seed, self._budget.call, run, *given)
            found = {} if result is CUT else {result: 1.0}
        found, self.means = averaged(found)
        return found

    def _compare(self, one: Outcomes, other: Outcomes, fields: set[str]) -> None:
        fewer, more = sorted(map(_going_on, (one, other)), key=lambda x: sum(x.values()))
        is_part = is_same(fewer, {outcome: more.get(outcome, 0.0) for outcome in fewer})
        if not (is_part and is_same(self._visible(one), self._visible(other))):
            self.check_constants()  # one that has changed unseen may be the cause
            self._relevance.need(fields)
        if len(fewer) < len(more):
            self._relevance.learn(self._relevance.clocks, fields)

    def _visible(self, found: Outcomes) -> dict[object, float]:
        totals: dict[object, float] = collections.defaultdict(float)
        for (s, reward, _), prob in found.items():
            view, end, _ = self.states[s]
            totals[view, reward, None if end is TRUNCATED else end] += prob
        return totals

    def _reset(self, before: Record) -> Ending:
        forms.restore(before)
        self._relevance.tested = []
        try:
            obs, info = checking.reset(self._env, **self._arguments)
        except (Exception, SystemExit) as error:
            raise Refusal(f"reset {self._described(error)}") from error
        s = self._arrive(obs, info, None)
        self.first_clocks.add(tuple(self.reader.clocks))
        return s, 0.0, False

    def _step(self, before: Record, a: int) -> tuple:
        """An `Ending`, and the amounts of any metrics."""
        forms.restore(before)
        action, self._relevance.tested = self._elements[a], []
        try:
            result = self._env.step(action if type(action) is int else snapshot(action))
            obs, reward, terminated, truncated, info = checking.unpacked(self._env, result)
        except (Exception, SystemExit) as error:
            self._failure = self._described(error)
            return self._arrive(None, {}, self._failure), 0.0, True
        ending = self._ending(obs, reward, terminated, truncated, info)
        return (*ending, self._amounts(info)) if type(info) is dict and info else ending

    def _amounts(self, info: dict[Any, Any]) -> Amounts:
        """An opaque number, such as a running total, is left out, and so stays out of the state."""
        for name, amount in info.items():
            is_number = issubclass(type(amount), NUMBERS) and math.isfinite(amount)
            if not (is_number and type(name) is str):
                self.rejected.add(name)
        return Amounts((name, float(x)) for name, x in info.items() if name not in self.rejected)

    def _ending(
        self, obs: Any, reward: float, terminated: bool, truncated: Any, info: Any
    ) -> Ending:
        relevance, tested = self._relevance, self._relevance.tested
        if terminated:
            return self._arrive(obs, info, TERMINATED), reward, True
        if issubclass(type(truncated), Opaque) and not (tested and truncated._term in dict(tested)):
            if not (truncated := truncated._term).fields <= relevance.clocks:
                relevance.learn(relevance.clocks, truncated.fields)
        elif truncated := bool(truncated):
            outcome = self._arrive(obs, info, TRUNCATED), reward, True
            self._cuts += [(outcome, (tuple(tested), True, ()))] * bool(tested)
            return outcome
        s = self._arrive(obs, info, None)
        self.ticks.add((tuple(tested), truncated, tuple(self.reader.clocks)))
        return s, reward, False

    def _described(self, error: BaseException) -> str:
        """Unless one of the stand-ins is to blame."""
        self._relevance.need_any_in(text := str(error))
        self.check_constants()
        if "ContinuousDraw" in text:
            raise Refusal(ONLY_COMPARED) from error
        if any(name in text for name in ("StandIn", "Reseedable", "_Random", "BranchingGen")):
            raise Refusal(f"one of its draws cannot be followed ({text})") from error
        if isinstance(error, RlsuiteError):
            return f"fails: {text.partition(': ')[2] or text}"
        return f"raises {checking.located(error)}"

    def _arrive(self, obs: Any, info: Any, end: Mark | str | None) -> int:
        if (relevance := self._relevance).is_stale:
            raise Restart
        self._until_check -= 1
        if self._until_check < 0 or self.inventory.nearest.has_changed():
            self.check_constants()
        has_mask = end is not TERMINATED and issubclass(type(info), dict)
        mask = info.get("action_mask") if has_mask else None
        seen = frozen(obs), None if mask is None else frozen(mask)
        key = self.reader.key()
        found = seen, end, () if end else key
        if (s := self._numbers.setdefault(found, len(self.states))) == len(self.states):
            if (view := self._view_numbers.setdefault(seen, len(self.views))) == len(self.views):
                leaves = _leaves(obs)
                relevance.need_any_in("".join(x for x in leaves if type(x) is str))
                self.views.append(Shown(snapshot(obs), snapshot(mask)))
                self._spend(sum(x.nbytes for x in leaves if type(x) is np.ndarray) // 4)
            self.states.append(State(view, *found[1:]))
            if not end:
                self.records[s] = self._recorded()
        elif relevance.ignored and not end and len(self.revisits) < _MOST_REVISITS:
            self.revisits.append((s, self._recorded()))
        if type(end) is Mark and len(self.ends) < _MOST_ENDS and key not in self.ends:
            self.ends[key] = self._recorded()
        for place, (term, _) in enumerate(relevance.tested):
            if place == len(self._tested):
                self._tested.append(set())
            self._tested[place] |= term.fields
        return s

    def _recorded(self) -> Record:
        before, record = self.recorder.size, self.recorder.record()
        self._spend(self.recorder.size - before)
        return record

    def _spend(self, words: int) -> None:
        self._budget.spend(words // 4)
        self._size += words
        if self._size > MAX_SIZE:
            raise TooLarge(f"its states take over {MAX_SIZE * 8 / 1e9:g} GB, which is the limit")


def _going_on(found: Outcomes) -> Outcomes:
    return {outcome: prob for outcome, prob in found.items() if not outcome[2]}


def _leaves(obs: object) -> list[Any]:
    parts = obs.values() if isinstance(obs, dict) else obs if isinstance(obs, tuple) else None
    return [leaf for part in parts for leaf in _leaves(part)] if parts else [obs]
