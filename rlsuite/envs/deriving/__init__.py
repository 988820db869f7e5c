"""The exact model of an environment that has no table, found by running its own `step`.

The search is that of `MDP.from_function`. Before each branch the environment is put back in the
state that is being explored, and its generators are replaced by ones that enumerate.
"""

import collections
import contextlib
import dataclasses
import itertools
import logging
import weakref
from collections.abc import Iterator
from functools import cached_property

import gymnasium as gym
import numpy as np

from rlsuite.envs import checking
from rlsuite.envs.deriving import building, forms
from rlsuite.envs.deriving.budget import Budget, TooLarge
from rlsuite.envs.deriving.clock import time_limit
from rlsuite.envs.deriving.fingerprint import constants_of
from rlsuite.envs.deriving.opaque import Relevance, Restart
from rlsuite.envs.deriving.sandbox import Sandbox
from rlsuite.envs.deriving.search import OUTER_CLOCK, EnvSearch
from rlsuite.envs.deriving.stepping import EnvStepper
from rlsuite.envs.deriving.verifying import Verifier
from rlsuite.envs.description import BYSTANDERS, wrappers_of
from rlsuite.errors import RlsuiteError, one_line, unknown
from rlsuite.models.functions.branches import Refusal, line_of
from rlsuite.models.functions.redraws import LoopingBranches
from rlsuite.models.graphs import shortest_actions
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import Observed, observed_in, simplest
from rlsuite.spaces.coordinates import Coordinates
from rlsuite.spaces.numbering import MAX_ACTIONS, is_listable

_TAIL = 1e-12
_MOST_IN_PART = 20_000  # states of a search that was cut short, to be worth checking
_FEWEST_CHECKED, _MOST_CHECKED, _CHECKED_LINES = 200, 2000, 500_000


@dataclasses.dataclass(frozen=True)
class Derivation:
    """With a reason `why_not`, `mdp` is at most the part that was found, for `rlsuite check`."""

    mdp: MDP | None = None
    why_not: str | None = None
    time_limit: int | None = None  # that the class itself keeps
    failures: dict[int, str] = dataclasses.field(default_factory=dict)  # by the state that follows
    is_complete: bool = False  # whether every state was found
    is_over_budget: bool = False
    uses: str | None = None  # something outside it, such as a file, that its steps use

    @property
    def is_faulty(self) -> bool:
        """Whether the cause is a mistake in the environment, which training would meet too."""
        return bool(self.failures) or str(self.why_not).startswith(("reset raises", "reset fails"))

    @cached_property
    def model(self) -> MDP:
        assert self.mdp
        return simplest(self.mdp)

    @cached_property
    def why_outside(self) -> str | None:
        """Its model is right all the same, but no agent could take that observation."""
        seen = observed_in(self.mdp)
        if not (self.mdp and seen and (is_outside := seen.outside()).any()):
            return None
        actions, s = shortest_actions(self.mdp, is_outside)
        shown = " ".join(repr(seen(s)).split())
        return f"{way(self.mdp, actions)} it shows {shown:.80}, outside its space, {seen.space}"


def way(mdp: MDP, actions: list[int]) -> str:
    """How to get somewhere, if the draws allow."""
    runs = [(mdp.name_of_action(a), len([*run])) for a, run in itertools.groupby(actions)]
    words = [", ".join([name] * n) if n < 4 else f"{name} ({n} times)" for name, n in runs]
    return f"after the actions [{', '.join(words)}]" if actions else "after reset"


@dataclasses.dataclass
class _Recent:
    kind: object  # its classes, and what was asked
    relevance: Relevance
    fingerprint: object
    derivation: Derivation
    tested: weakref.WeakValueDictionary[int, gym.Env]  # those whose real episodes agreed with it


_latest: collections.deque[_Recent] = collections.deque(maxlen=8)


def derive(env: gym.Env, ignored: frozenset[str], is_asked: bool) -> Derivation:
    """Unless it `is_asked` for, within a small budget.

    Every tool asks, so an environment that nothing tells from a recent one gets the same answer.
    """
    space = env.action_space
    if not is_listable(space) or Coordinates(space).count > MAX_ACTIONS:
        return Derivation(why_not=f"its actions, {space}, are too many to list")
    deriver = _Deriver(env)
    kind = ignored, deriver.outer_limit, *map(type, (*wrappers_of(deriver.env), env.unwrapped))
    for recent in list(_latest):
        is_enough = recent.kind == kind and not (is_asked and recent.derivation.is_over_budget)
        if is_enough and deriver.is_like(recent):
            return recent.derivation
    found = deriver.derive(relevance := Relevance(ignored), Budget(is_limited=not is_asked))
    tested = weakref.WeakValueDictionary({id(deriver.env): deriver.env})
    _latest.appendleft(_Recent(kind, relevance, deriver.fingerprint(relevance), found, tested))
    return found


class _Misnamed(RlsuiteError):
    pass


def _is_removable(wrapper: gym.Env) -> bool:
    is_plain = type(wrapper) in (*BYSTANDERS, gym.wrappers.TimeLimit)
    return is_plain and not {"step", "reset"} & vars(wrapper).keys()


class _Deriver:
    """It leaves out the outer wrappers that change nothing but the time limit."""

    def __init__(self, env: gym.Env) -> None:
        self._whole, outer = env, [*itertools.takewhile(_is_removable, wrappers_of(env))]
        self.env, self._arguments = outer[-1].env if outer else env, {"passes_seed": bool(outer)}
        timed = (each for each in outer if type(each) is gym.wrappers.TimeLimit)
        self.outer_limit = min((each._max_episode_steps for each in timed), default=None)

    def _explored(self, relevance: Relevance) -> gym.Env:
        return self._whole if OUTER_CLOCK in relevance.needed else self.env

    @contextlib.contextmanager
    def _simulator(self, relevance: Relevance, budget: Budget) -> Iterator[EnvStepper]:
        env, branches = self._explored(relevance), LoopingBranches(_TAIL)
        relevance.is_stale = False
        with Sandbox(env, relevance, branches) as sandbox:
            yield EnvStepper(env, self._arguments, sandbox, branches, relevance, budget)

    def is_like(self, recent: _Recent) -> bool:
        """Another object must also pass real episodes, in case it reads a file, say."""
        if self.fingerprint(recent.relevance) != recent.fingerprint:
            return False
        if id(self.env) not in recent.tested and not (found := recent.derivation).why_not:
            try:
                self._verify(found, recent.relevance, _FEWEST_CHECKED, _FEWEST_CHECKED)
            except Refusal:
                return False
        recent.tested[id(self.env)] = self.env
        return True

    def fingerprint(self, learned: Relevance) -> object:
        """Its constants, and where a reset leads, since a map may share an array with the state."""
        found = None
        try:
            with self._simulator(learned.copy(), Budget(is_limited=False)) as simulator:
                found, simulator.seed = constants_of(simulator.inventory, simulator.reader), 0
                return found, [simulator.states[s].key for s in simulator.starts()]
        except Refusal as error:
            return found, str(error)
        except (Restart, Exception):
            return object()

    def derive(self, relevance: Relevance, budget: Budget) -> Derivation:
        while True:
            try:
                return self._attempt(relevance, budget)
            except Restart:
                pass
            except Refusal as error:
                return Derivation(why_not=_cause(error), is_over_budget=budget.stopped(error))
            except KeyboardInterrupt as error:
                place = checking.own_frames(error) or "the search for its model"
                logging.getLogger("rlsuite").warning("Interrupted at %s.", place)
                raise
            except _Misnamed:
                raise
            except Exception as error:  # any code at all may be in an environment
                return Derivation(why_not=f"its state cannot be followed ({one_line(error)})")

    def _attempt(self, relevance: Relevance, budget: Budget) -> Derivation:
        stop, limit, why, is_over = None, None, None, False
        with self._simulator(relevance, budget) as simulator:
            search = EnvSearch(
                simulator, None if OUTER_CLOCK in relevance.needed else self.outer_limit
            )
            try:
                search.rehearse()
                search.derive()
                limit = time_limit(simulator.first_clocks, simulator.ticks, relevance)
            except Refusal as error:
                stop = error
                simulator.check_constants()  # a change that went unseen may be the cause
            if relevance.is_stale:
                raise Restart
        known = {field.rpartition(".")[2] for field in simulator.recorder.fields}
        for name in sorted(relevance.ignored - known) if not stop else ():
            raise _Misnamed(unknown("attribute to ignore", name, sorted(known)))
        if stop:
            why, is_over = _cause(stop), budget.stopped(stop)
            if isinstance(stop, TooLarge) and (widest := search.widest_field()):
                why += f", and {widest}"
            is_wanted = not budget.is_limited and len(search.states) <= _MOST_IN_PART
            if not (search.found and (simulator.has_failed or is_wanted)):
                return Derivation(why_not=why, is_over_budget=is_over)
            search.other_starts.clear()
        mdp, failures = building.model_of(search, self.env)
        if failures:
            actions, s = shortest_actions(mdp, np.isin(np.arange(mdp.n_states), [*failures]))
            why = f"{way(mdp, actions)} step {failures[s]}"
        if stop or failures:
            return Derivation(mdp, why, limit, failures, not stop, is_over)
        used = (f for f in sorted(relevance.used) if _matters(relevance.uncopyable[f]))
        found = Derivation(mdp, None, limit, is_complete=True, uses=next(used, None))
        affordable = _CHECKED_LINES * budget.calls // max(budget.lines, 1)
        most = max(_FEWEST_CHECKED, min(affordable, _MOST_CHECKED))
        fewest = max(_FEWEST_CHECKED, 10 * len(mdp.reward), 3 * (limit or 0))
        self._verify(found, relevance, min(fewest, most), most)
        return found

    def _verify(self, found: Derivation, relevance: Relevance, *steps: int) -> None:
        assert found.mdp and isinstance(found.mdp.observation, Observed)
        verifier = Verifier(found.mdp, found.mdp.observation, found.time_limit)
        with Sandbox(env := self._explored(relevance), relevance.copy(), None):
            try:
                verifier.run(env, self._arguments, *steps)
            except (Exception, SystemExit, Restart) as error:
                raise Refusal(f"a real episode raised {checking.located(error)}") from error


def _matters(kind: type) -> bool:
    return forms.package_of(kind) not in forms.DRAWING


def _cause(error: Refusal) -> str:
    """Without the advice, which is for a function."""
    is_about_a_line = not isinstance(error, TooLarge) and not error.__cause__
    place = line_of(error) if is_about_a_line else None
    is_quoting = str(error).startswith(("reset ", "a real episode"))
    cause = str(error) if is_quoting else str(error).partition("; ")[0]
    return f"at {place}, {cause}" if place else cause
