"""The search of a large model, with the user's functions compiled and on every core.

Python remains the authority. It explores any state on which the compiled code fails, and a sample
of the others is checked against it.
"""

import collections
import itertools
import logging
import math
import time
from collections.abc import Hashable, Sequence
from typing import Any

import numba
import numpy as np

from rlsuite.arrays import Ints
from rlsuite.errors import NotCompiled
from rlsuite.jit.lowering import place_of_failure
from rlsuite.jit.plain import defined_at
from rlsuite.models import labels
from rlsuite.models.functions.compiled.entries import addresses
from rlsuite.models.functions.compiled.explorer import Explorer
from rlsuite.models.functions.compiled.generator import Generator
from rlsuite.models.functions.compiled.table import Table
from rlsuite.models.functions.outcomes import Outcomes
from rlsuite.models.functions.search import Search, StateSearch, numbered
from rlsuite.models.packed import Form
from rlsuite.threads import cores, in_parallel

_ROUND = 2**17  # the branches that a thread runs before its results are gathered
_MOST_COMPILES, _SLOW_SECONDS = 3, 10


class _Misfit(Exception):
    """Its `args` are "state" or "action", and one that the form of those so far cannot hold."""


def compiled_search(sample: StateSearch) -> Search:
    """Starts again, from the states that Python has met. Raises `NotCompiled`."""
    seen = {"state": [*sample.states], "action": [*sample.actions]}
    place = defined_at(sample.simulator.functions["step"])
    if numba.config.DISABLE_JIT:
        raise NotCompiled("NUMBA_DISABLE_JIT is set")
    for _ in range(_MOST_COMPILES):
        forms: Any = {kind: Form.of([*map(labels.plain, each)]) for kind, each in seen.items()}
        kind = "action" if forms["state"] else "state"
        if not forms[kind]:
            break
        try:
            return CompiledSearch(sample, forms["state"], forms["action"]).run()
        except _Misfit as misfit:
            kind, value = misfit.args
            seen[kind].append(value)
    shown = " and ".join(f"{labels.name_of(seen[kind][i]):.60}" for i in (0, -1))
    raise NotCompiled(
        f"{place}: its {kind}s, such as {shown}, cannot be compiled; "
        "make them all numbers, or all tuples of one length"
    )


class CompiledSearch(Search):
    def __init__(self, sample: StateSearch, states: Form, actions: Form) -> None:
        super().__init__(simulator := sample.simulator, sample.max_states)
        self.starts, self.actions, self.found = sample.starts, dict(sample.actions), Outcomes("f")
        self.sampled_actions, self._sample = sample.sampled_actions, sample.states
        self._forms = {"state": states, "action": actions}
        self._table = Table(len(states.leaves) + 1)
        self._meet([(state, state not in sample.met) for state in sample.states])
        self._done, self._live, self._counted, self._in_python = 0, 0, 0, 0.0
        self._explored, self._first_branch = 0, simulator.branches.count
        self._metrics = metrics = [*sample.found.metrics]
        sizes = self._table, len(actions.leaves), simulator.branches.tail, len(metrics)
        self._explorers = [Explorer(*sizes) for _ in range(cores())]
        self._generators = [*map(Generator, self._explorers)]
        self._actions_of: list[list[int]] = [[] for _ in self._explorers]
        fixed = [self._row("action", action) for action in simulator.fixed_actions or ()]
        rng = self._generators[0]
        found = addresses(simulator.functions, states, actions, metrics, rng, not fixed)
        for explorer, rng in zip(self._explorers, self._generators, strict=True):
            (explorer.step, explorer.lister), explorer.rng = found, rng._address
            explorer.n_listed = len(fixed)
            explorer.listed[: len(fixed)] = fixed or 0

    def run(self) -> Search:
        batch, is_checked = 1, False
        while self._explored < self._table.size and not self._excess():
            self._round(batch)
            branches = self.simulator.branches.count - self._first_branch
            batch = min(2 * batch, 1 + _ROUND * self._explored // max(branches, 1))
            if not is_checked and branches > _ROUND:  # which may spare a long search
                is_checked = True
                self._audit(1000)
            self._note_progress()
        self._audit(StateSearch.audited_branches)
        self._check_size()
        return self

    def _round(self, batch: int) -> None:
        """While few states wait, one explorer goes on into those that it finds."""
        first, waiting = self._explored, self._table.size - self._explored
        n = max(min(len(self._explorers), 8 * waiting // max(batch, 8)), 1)
        batch = batch if n == 1 else min(batch, waiting // n)
        base, explorers = self._table.size, self._explorers[:n]

        def explore(i: int) -> None:
            explorers[i].is_alone = n == 1
            try:
                explorers[i].explore(first + i * batch, first + (i + 1) * batch)
            except BaseException:
                for explorer in explorers:
                    explorer.is_stopped = True
                raise

        self.simulator.calling = ("step",)
        in_parallel(explore, range(n))
        for explorer, numbers in zip(explorers, self._actions_of, strict=False):
            self._gather(explorer, numbers, base)
        began = time.monotonic()
        for s in (s for explorer in explorers for s in explorer.deferred):
            self._explore_in_python(s)
        self._in_python += time.monotonic() - began
        if self._in_python > _SLOW_SECONDS:
            place = place_of_failure()[0] or defined_at(self.simulator.functions["step"])
            logging.getLogger("rlsuite").warning("%s: this needs Python, which is slow.", place)
            self._in_python = -math.inf
        self._explored, ends = explorers[-1].s, self._table.rows[: self._table.size, -1]
        self._done += int((ends[first : self._explored] == 0).sum())
        self._live += int((ends[self._counted :] == 0).sum())
        self._counted = len(ends)

    def _gather(self, explorer: Explorer, numbers: list[int], base: int) -> None:
        """`numbers` are ours for its actions, and its fresh states are numbered from `base`."""
        table, branches, fresh = self._table, self.simulator.branches, explorer.fresh
        new = explorer.actions.rows[len(numbers) : explorer.actions.size]
        numbers += map(self._number_of_action, self._forms["action"].values(iter(new.T)))
        pairs, size = explorer.pairs[: explorer.n_pairs], explorer.outcomes.size
        pairs[:, 1] = np.take(numbers, pairs[:, 1]) if len(pairs) else 0
        after = explorer.outcomes.rows[:size, 0].astype(np.int32)
        if fresh.size:
            is_fresh = after >= base
            after[is_fresh] = table.numbers_of(fresh.rows[: fresh.size])[after[is_fresh] - base]
        reward, probability = explorer.outcomes.rows[:size, 1], explorer.probability[:size]
        self.found.extend(pairs=pairs, next_state=after, reward=reward, probability=probability)
        self.found.measure(dict(zip(self._metrics, explorer.means[: len(pairs)].T, strict=True)))
        branches.count += explorer.branches
        branches.most_cut = max(branches.most_cut, explorer.most_cut)

    def _explore_in_python(self, s: int) -> None:
        for action in self.simulator.actions(state := self._state(s)):
            self._row("action", action)
            outcomes = self.simulator.outcomes(state, action)
            self.found.extend(
                pairs=[s, self._number_of_action(action), len(outcomes)],
                next_state=self._meet([(after, ends) for after, _, ends in outcomes]),
                reward=[float(reward) for _, reward, _ in outcomes],
                probability=[*outcomes.values()],
            )
            self.found.measure(self.simulator.means)

    def _audit(self, count: int) -> None:
        """Run `count` branches in Python where numbers are extreme, and as many at random."""
        branches, rows = self.simulator.branches, self._table.rows[: self._explored]
        (s, a, firsts), reward = self.found.spans(), np.asarray(self.found.reward)
        places = firsts.searchsorted([reward.argmin(), reward.argmax()], "right") - 1
        extremes = [
            *s[places],
            *rows.argmin(axis=0),
            *rows.argmax(axis=0),
            *range(len(self._sample)),
        ]
        first_pair, n_pairs = np.zeros(len(rows), int), np.bincount(s, minlength=len(rows))
        first_pair[s[::-1]], actions = np.arange(len(s))[::-1], [*self.actions]
        for states in extremes, np.random.default_rng(0).permutation(len(rows)):
            last = branches.count + count
            for i in (i for i in states if i < len(rows) and not rows[i, -1]):
                pairs = {actions[a[j]]: j for j in range(first_pair[i], first_pair[i] + n_pairs[i])}
                if pairs.keys() != {*self.simulator.actions(state := self._state(i))}:
                    raise self._differs()
                for action in itertools.islice(pairs, i % 3, None, 1 + len(pairs) // 12):
                    self._compare(state, action, *firsts[pairs[action] :][:2])
                    if self.found.differing(pairs[action], self.simulator.means):
                        raise self._differs()
                if branches.count > last:
                    break

    def _compare(self, state: Hashable, action: Hashable, first: int, end: int) -> None:
        """Rewards may differ in their last digit, and so be merged differently."""
        gaps: dict[tuple, Any] = collections.defaultdict(float)
        outcomes = self.simulator.outcomes(state, action)
        unit = max(abs(float(reward)) for _, reward, _ in outcomes) or 1.0
        for (after, reward, ends), p in outcomes.items():
            gaps[*self._row("state", after), ends] += complex(p, p * reward / unit)
        for j in range(first, end):
            p, row = self.found.probability[j], self._table.rows[self.found.next_state[j]]
            key = tuple(row.tolist())
            gaps[key] = gaps.get(key, math.inf) - complex(p, p * self.found.reward[j] / unit)
        if max(map(abs, gaps.values())) > 1e-10:
            raise self._differs()

    def _differs(self) -> NotCompiled:
        return NotCompiled(f"{self.simulator.place()}: compiled, it gives another result")

    def _row(self, kind: str, value: Hashable) -> list[float]:
        try:
            return self._forms[kind].row(value)
        except ValueError:
            raise _Misfit(kind, value) from None

    def _meet(self, found: list[tuple[Hashable, bool]]) -> Ints:
        rows = [[*self._row("state", state), ends] for state, ends in found]
        return self._table.numbers_of(np.array(rows, np.float64))

    def _number_of_action(self, action: Hashable) -> int:
        return self.actions.setdefault(action, len(self.actions))

    def _state(self, s: int) -> Hashable:
        """Python's own if it met it, since NumPy's numbers do not behave just as Python's do."""
        if s < len(self._sample):
            return self._sample[s]
        return next(iter(self._forms["state"].values(iter(self._table.rows[s, :, None]))))

    def _latest_state(self) -> object:
        return self._state(self._table.size - 1)

    def _counts(self) -> tuple[int, int, int]:
        ended = self._counted - self._live  # of which some may also be met as going on
        return self._done, self._live, max(self._live, ended)

    def _numbered(self) -> tuple[Sequence[Any], Ints]:
        rows, after = self._table.rows[: self._table.size], np.asarray(self.found.next_state)
        ends = rows[:, -1] > 0
        if ends.any():
            self.found.extend(terminated=ends[after])
        else:
            self.found.terminated.frombytes(bytes(len(after)))
        return numbered(self._forms["state"], rows[:, :-1])
