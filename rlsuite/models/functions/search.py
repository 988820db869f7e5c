"""Finds the states that a start leads to, and makes a model of their outcomes."""

import abc
import collections
import contextlib
import logging
import math
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import psutil

from rlsuite.arrays import MAX_TABLE_ENTRIES, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models import labels, packed
from rlsuite.models.functions.branches import ESTIMATE, UNREPEATABLE, Refusal, is_same
from rlsuite.models.functions.outcomes import Outcomes
from rlsuite.models.functions.simulator import OtherGenerators, refusing_entropy
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import check_start

MAX_OUTCOMES = 2 * 10**9  # which 32 bits can number
# A state's size is the length of its repr, which sees into text, numbers and containers alike.
MAX_GROWTH = 20_000_000  # characters by which all the states together may exceed their allowance
_ALLOWANCE = 1000  # for each state, beyond the size of the first
_NOTE_SECONDS = 3.0
_MOST_TURNS = 20


class Search(abc.ABC):
    """What the plain search and the compiled one share: their limits, and the model they make."""

    state_bytes, pair_bytes, outcome_bytes = 300, 60, 35  # to build a model and then solve it
    starts: dict[Hashable, float]  # the first states to be met

    def __init__(self, simulator: Any, max_states: int | None) -> None:
        self.simulator, self.max_states, self.found = simulator, max_states, Outcomes()
        self.actions = {action: a for a, action in enumerate(simulator.fixed_actions or ())}
        self.sampled_actions: int | None = None  # how many were known once it was seen to be large
        self._memory = psutil.virtual_memory().available // (1 if max_states else 2)
        self._due = time.monotonic() + _NOTE_SECONDS

    @abc.abstractmethod
    def _counts(self) -> tuple[int, int, int]:
        """The states that are explored, those met in which an episode goes on, and all."""

    @abc.abstractmethod
    def _latest_state(self) -> object: ...

    @abc.abstractmethod
    def _numbered(self) -> tuple[Sequence[Any], Ints]:
        """The model's states, and the place among them of each that was met."""

    @property
    def is_large(self) -> bool:
        return self.sampled_actions is not None

    def _excess(self) -> tuple[str, str] | None:
        """A limit that is passed, and its cure. Waiting states count as half an explored one."""
        done, live, n = self._counts()
        outcomes = len(self.found) * (1 + (live - done) / done / 2 if done >= 1000 else 1)
        pairs = n * len(self.actions)
        needed = n * self.state_bytes + pairs * self.pair_bytes + outcomes * self.outcome_bytes
        if self.max_states and n > self.max_states:
            return f"{self.max_states:,} states", f"raise max_states, {ESTIMATE}"
        if pairs > MAX_TABLE_ENTRIES:
            return f"{MAX_TABLE_ENTRIES:,} pairs of a state and an action", ESTIMATE
        if outcomes > MAX_OUTCOMES:
            return f"{MAX_OUTCOMES:,} distinct outcomes", ESTIMATE
        if needed > self._memory:
            share = "the" if self.max_states else "half the"
            size = f"{self._memory / 1e9:.2g} GB of states and outcomes ({share} free memory)"
            return size, "set max_states to use all of it, " * (not self.max_states) + ESTIMATE
        return None

    def _check_size(self) -> None:
        if excess := self._excess():
            raise self._too_large(*excess)

    def _too_large(self, limit: str, cure: str) -> Refusal:
        self.simulator.calling = ("step",)
        return Refusal(
            f"it has over {limit}, which is the limit, and may have no end: the latest state is "
            f"{labels.name_of(self._latest_state()):.80}; bound or round the state, {cure}"
        )

    def _note_progress(self) -> None:
        if time.monotonic() > self._due:
            self._due = time.monotonic() + _NOTE_SECONDS
            logging.getLogger("rlsuite").info("Building the model: %s", self._progress())

    def _progress(self) -> str:
        (done, live, _), branches = self._counts(), self.simulator.branches.count
        return f"{done:,} of the {live:,} states met so far, in {branches:,} branches."

    def model(self, gamma: float) -> MDP:
        """It uses up the outcomes."""
        if not self.found:
            raise RlsuiteError("actions gives no action for the start; give it at least one")
        states, new_s = self._numbered()
        met = [*map(labels.plain, self.actions)]
        order = [*range(len(met))]
        if not self.simulator.fixed_actions:
            # The order in which later ones are met depends on the search.
            first = self.sampled_actions or len(met)
            order[first:] = sorted(order[first:], key=lambda a: labels.name_of(met[a]))
            order = [order[i] for i in labels.order_of([met[a] for a in order])]
        actions = tuple(met[a] for a in order)
        start = np.bincount(new_s[: len(self.starts)], [*self.starts.values()], len(states))
        return MDP(
            len(states),
            len(actions),
            **self.found.arranged(new_s.astype(np.int32), np.argsort(order).astype(np.int32)),
            start=check_start(start, len(states)),
            gamma=gamma,
            state_names=labels.names_of(states),
            action_names=labels.names_of(actions),
            own_values=(states, actions),
            cut_mass=self.simulator.branches.most_cut,
        )


def numbered(form: packed.Form, rows: Floats) -> tuple[Sequence[Any], Ints]:
    states, places = packed.Packed.distinct(form, rows)
    return states if len(states) > packed.MOST_UNPACKED else tuple(states), places


class StateSearch(Search):
    """Numbers the states as it meets them, and lists the outcomes of each of their actions."""

    state_bytes = Search.state_bytes + 400
    audited_branches, watched_branches = 10_000, 1000  # watching makes them several times slower

    def __init__(self, simulator: Any, max_states: int | None) -> None:
        super().__init__(simulator, max_states)
        self.states: list[Hashable] = []
        self._numbers: dict[Hashable, int] = {}
        self._allowance, self._growth, self._latest = 0, 0, ""
        self.met: dict[Hashable, int] = {}  # those in which an episode can go on
        self._waiting: collections.deque[int] = collections.deque()

    def run(self, is_trusted: bool, large: float = math.inf) -> None:
        """It stops early, and `is_large`, once it foresees more than `large` branches."""
        self._others = None if is_trusted else OtherGenerators()
        self.starts = self.simulator.starts()
        for state in self.starts:
            self._meet(state, False)
        self.go_on(large)

    def go_on(self, large: float = math.inf) -> None:
        self._explore(large)
        if self._others:  # first, since stray randomness is a likely cause of too many states
            self._audit(self._others)
        self._check_size()

    def _counts(self) -> tuple[int, int, int]:
        return len(self.met) - len(self._waiting), len(self.met), len(self.states)

    def _latest_state(self) -> object:
        return self.states[-1]

    def _meet(self, state: Hashable, is_last: bool) -> int:
        """The number of a state in which no episode has yet gone on."""
        if (s := self._numbers.setdefault(state, len(self.states))) == len(self.states):
            self.states.append(state)
            self._measure(state)
        if not is_last:
            self.met[state] = s
            self._waiting.append(s)
        return s

    def _measure(self, state: Hashable) -> None:
        """States that grow would fill the memory long before their number showed it."""
        try:
            text = self._latest = repr(state)
        except RecursionError:
            raise self.overgrown("it is nested too deeply") from None
        except ValueError:
            raise self.overgrown("it holds a number with thousands of digits") from None
        self._allowance = self._allowance or len(text) + _ALLOWANCE
        if len(text) > self._allowance:
            self._growth += len(text) - self._allowance
            if self._growth > MAX_GROWTH:
                raise self.overgrown(f"written out, it takes {len(text):,} characters")

    def overgrown(self, how: str) -> Refusal:
        self.simulator.calling = ("step",)
        return Refusal(
            f"its state keeps growing: after {len(self.states):,} states {how}, as in "
            f"{self._latest:.60}...; bound the state, or keep only the latest part of a history"
        )

    def _next(self) -> int:
        """The newest state comes first, so that a space with no end soon shows itself."""
        return self._waiting.pop()

    def _explore(self, large: float = math.inf) -> None:
        simulator, states, actions, met = self.simulator, self.states, self.actions, self.met
        found, branches, checked = self.found, self.simulator.branches, 0
        next_state, reward, terminated = found.next_state, found.reward, found.terminated
        first, most = branches.count, self.max_states or math.inf
        while self._waiting:
            state = states[s := self._next()]
            for action in simulator.actions(state):
                outcomes = simulator.outcomes(state, action)
                for after, paid, ends in outcomes:
                    s_next = met.get(after)
                    next_state.append(self._meet(after, ends) if s_next is None else s_next)
                    reward.append(paid)
                    terminated.append(1 if ends else 0)
                found.probability.fromlist([*outcomes.values()])
                found.pairs.fromlist([s, actions.setdefault(action, len(actions)), len(outcomes)])
                if simulator.means:
                    found.measure(simulator.means)
                if len(states) > most or len(reward) > checked:
                    checked = len(reward) + 100
                    if self._excess():
                        return
                self._note_progress()
            done = len(met) - len(self._waiting)
            if self._waiting and (branches.count - first) * len(met) / done > large:
                self.sampled_actions = len(actions)
                return

    def _audit(self, others: OtherGenerators) -> None:
        """Make a spread of the calls again, or all of them if another generator has drawn."""
        simulator, branches, actions = self.simulator, self.simulator.branches, list(self.actions)
        is_suspect, first = others.keep_used(), branches.count
        s, a, firsts = self.found.spans()

        def again(function: Callable[..., object], expected: object, *given: object) -> None:
            is_early = branches.count < first + self.watched_branches
            is_watched = self.watched_branches and (is_suspect or is_early)
            with refusing_entropy() if is_watched else contextlib.nullcontext():
                found = function(*given)
            if is_suspect:
                others.refuse_if_used()
            if not is_same(found, expected):
                raise Refusal(UNREPEATABLE)

        for turn in range(_MOST_TURNS):
            again(simulator.starts, self.starts)
            for i in map(int, np.random.default_rng(turn).permutation(len(s))):
                if branches.count > first + self.audited_branches and (turn or not is_suspect):
                    return
                state, listed = self.states[s[i]], self.found.between(firsts[i], firsts[i + 1])
                outcomes = {(self.states[after], r, ends): p for after, r, ends, p in listed}
                if not simulator.fixed_actions:
                    again(simulator.actions, simulator.actions(state), state)
                again(simulator.careful_outcomes, outcomes, state, actions[a[i]])
                if unsteady := self.found.differing(i, simulator.means):
                    self._reject(unsteady)

    def _reject(self, metrics: list[str]) -> None:
        raise Refusal(
            f"its metric {metrics[0]!r} differs for the same draws; make it the amount in this "
            "step alone, and not a running total"
        )

    def _numbered(self) -> tuple[Sequence[Any], Ints]:
        states = [*map(labels.plain, self.states)]
        is_many = self.is_large or len(states) > packed.MOST_UNPACKED
        if is_many and (form := packed.Form.of(states)):
            return numbered(form, np.array([*map(form.row, states)]))
        order = labels.order_of(states)
        return tuple(states[s] for s in order), np.argsort(order)
