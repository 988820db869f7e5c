"""The exact model of a `step` function, found by running it along every branch of its draws."""

import collections
import contextlib
import dataclasses
import inspect
import logging
import time
from array import array
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from rlsuite.errors import RlsuiteError
from rlsuite.models import labels
from rlsuite.models.functions.branches import ESTIMATE, UNREPEATABLE, Refusal, is_same
from rlsuite.models.functions.simulator import (
    FunctionSimulator,
    OtherGenerators,
    Step,
    refusing_entropy,
)
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import check_gamma

MAX_OUTCOMES = 10_000_000
# A state's size is the length of its repr, which sees into text, numbers and containers alike.
MAX_GROWTH = 20_000_000  # characters by which all the states together may exceed their allowance
_ALLOWANCE = 1000  # for each state, beyond the size of the first
_NOTE_SECONDS = 3.0
_MOST_TURNS = 20


def model_of_function(
    step: Step, start: Hashable, actions: object, gamma: float, tail: float, max_states: int
) -> MDP:
    check_gamma(gamma)
    if not callable(step):
        raise RlsuiteError("step must be a function step(state, action, rng)")
    if not (isinstance(tail, float) and 1e-100 <= tail <= 0.01):
        raise RlsuiteError(f"tail is {tail!r:.40}; it must be a number from 1e-100 to 0.01")
    if not (isinstance(max_states, int) and max_states > 0):
        raise RlsuiteError(f"max_states is {max_states!r:.40}; it must be a whole number above 0")
    simulator = FunctionSimulator(step, start, actions, tail)
    search, module = StateSearch(simulator, max_states), inspect.getmodule(step)
    try:
        with simulator.blaming():
            search.run(is_trusted=bool(module and module.__name__.startswith("rlsuite.")))
        mdp = search.model(gamma)
    except RecursionError:  # from comparing or naming a state
        with simulator.blaming():
            raise search.overgrown("it is nested too deeply") from None
    # A state of one number is called what `step` calls it.
    parameters = inspect.signature(step).parameters if inspect.isfunction(step) else ()
    return dataclasses.replace(mdp, state_parts=tuple(parameters)[:1])


class StateSearch:
    """Numbers the states as it meets them, and lists the outcomes of each of their actions."""

    audited_branches, watched_branches = 10_000, 1000  # watching makes them several times slower

    def __init__(self, simulator: Any, max_states: int) -> None:
        self.simulator, self._max_states = simulator, max_states
        self.states: list[Hashable] = []
        self._numbers: dict[Hashable, int] = {}
        self._allowance, self._growth, self._latest = 0, 0, ""
        self.actions = {action: a for a, action in enumerate(simulator.fixed_actions or ())}
        self._met: dict[Hashable, int] = {}  # those in which an episode can go on
        self._waiting: collections.deque[int] = collections.deque()
        self._pairs = array("i")  # each call's state and action, and where its outcomes end
        self._next_state, self._terminated = array("i"), array("b")
        self._probability, self._reward = array("d"), array("d")

    def run(self, is_trusted: bool) -> None:
        others = None if is_trusted else OtherGenerators()
        self._starts = self.simulator.starts()
        for state in self._starts:
            self._meet(state, False)
        self._explore()
        if others:  # first, since stray randomness is a likely cause of too many states
            self._audit(others)
        self._check_size()

    @property
    def has_outcomes(self) -> bool:
        return bool(self._reward)

    def _check_size(self) -> None:
        if len(self.states) > self._max_states:
            raise self._too_large(f"{self._max_states:,} states", f"raise max_states, {ESTIMATE}")
        if len(self._reward) > MAX_OUTCOMES:
            raise self._too_large(f"{MAX_OUTCOMES:,} distinct outcomes", ESTIMATE)

    def _progress(self) -> str:
        done, branches = len(self._met) - len(self._waiting) - 1, self.simulator.branches.count
        return f"{done:,} of the {len(self._met):,} states met so far, in {branches:,} branches."

    def _meet(self, state: Hashable, is_last: bool) -> int:
        """The number of a state in which no episode has yet gone on."""
        if (s := self._numbers.setdefault(state, len(self.states))) == len(self.states):
            self.states.append(state)
            self._measure(state)
        if not is_last:
            self._met[state] = s
            self._waiting.append(s)
        return s

    def _measure(self, state: Hashable) -> None:
        """States that grow would fill the memory long before there were `max_states` of them."""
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

    def _too_large(self, limit: str, cure: str) -> Refusal:
        self.simulator.calling = ("step",)
        return Refusal(
            f"it has over {limit}, which is the limit, and may have no end: the latest state is "
            f"{labels.name_of(self.states[-1]):.80}; bound or round the state, {cure}"
        )

    def _next(self) -> int:
        """The newest state comes first, so that a space with no end soon shows itself."""
        return self._waiting.pop()

    def _explore(self) -> None:
        simulator, states, actions, met = self.simulator, self.states, self.actions, self._met
        next_state, reward, terminated = self._next_state, self._reward, self._terminated
        due = time.monotonic() + _NOTE_SECONDS
        while self._waiting:
            state = states[s := self._next()]
            for action in simulator.actions(state):
                outcomes = simulator.outcomes(state, action)
                for after, paid, ends in outcomes:
                    s_next = met.get(after)
                    next_state.append(self._meet(after, ends) if s_next is None else s_next)
                    reward.append(paid)
                    terminated.append(1 if ends else 0)
                self._probability.fromlist([*outcomes.values()])
                self._pairs.fromlist([s, actions.setdefault(action, len(actions)), len(reward)])
                if len(states) > self._max_states or len(reward) > MAX_OUTCOMES:
                    return
                if time.monotonic() > due:
                    due = time.monotonic() + _NOTE_SECONDS
                    logging.getLogger("rlsuite").info("Building the model: %s", self._progress())

    def _audit(self, others: OtherGenerators) -> None:
        """Make a spread of the calls again, or all of them if another generator has drawn."""
        simulator, branches, actions = self.simulator, self.simulator.branches, list(self.actions)
        is_suspect, first = others.keep_used(), branches.count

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
            again(simulator.starts, self._starts)
            for i in map(int, np.random.default_rng(turn).permutation(len(self._pairs) // 3)):
                if branches.count > first + self.audited_branches and (turn or not is_suspect):
                    return
                s, a, end = self._pairs[3 * i : 3 * i + 3]
                state, outcomes = self.states[s], {}
                for j in range(self._pairs[3 * i - 1] if i else 0, end):
                    after, ends = self.states[self._next_state[j]], bool(self._terminated[j])
                    outcomes[after, self._reward[j], ends] = self._probability[j]
                if not simulator.fixed_actions:
                    again(simulator.actions, simulator.actions(state), state)
                again(simulator.careful_outcomes, outcomes, state, actions[a])

    def model(self, gamma: float) -> MDP:
        if not self._reward:
            raise RlsuiteError("actions gives no action for the start; give it at least one")
        states, actions = ([*map(labels.plain, each)] for each in (self.states, self.actions))
        state_order = labels.order_of(states)
        is_fixed = bool(self.simulator.fixed_actions)
        action_order = range(len(actions)) if is_fixed else labels.order_of(actions)
        states, actions = [states[s] for s in state_order], [actions[a] for a in action_order]
        new_s, new_a = (np.argsort(order).astype(np.int32) for order in (state_order, action_order))
        s, a, ends = np.reshape(self._pairs, (-1, 3)).T
        n = np.diff(ends, prepend=0)
        start = np.zeros(len(states))
        start[new_s[: len(self._starts)]] = list(self._starts.values())  # they were met first
        mdp = MDP.from_outcomes(
            len(states),
            len(actions),
            state=np.repeat(new_s[s], n),
            action=np.repeat(new_a[a], n),
            next_state=new_s[self._next_state],
            probability=self._probability,
            reward=self._reward,
            terminated=self._terminated,
            start=start,
            gamma=gamma,
            state_names=labels.names_of(states),
            action_names=labels.names_of(actions),
        )
        cut = self.simulator.branches.most_cut
        return dataclasses.replace(mdp, own_values=(tuple(states), tuple(actions)), cut_mass=cut)
