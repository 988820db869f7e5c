"""The exact model of an environment that has no table, found by running its own `step`.

The search is that of `MDP.from_function`. Before each branch the environment is put back in the
state that is being explored, and its generators are replaced by ones that enumerate.
"""

import collections
import contextlib
import dataclasses
import itertools
import logging
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from rlsuite.envs import checking
from rlsuite.envs.deriving import building, forms
from rlsuite.envs.deriving.budget import Budget, OverBudget
from rlsuite.envs.deriving.clock import time_limit
from rlsuite.envs.deriving.opaque import Relevance, Restart
from rlsuite.envs.deriving.sandbox import Sandbox
from rlsuite.envs.deriving.search import EnvSearch
from rlsuite.envs.deriving.stepping import EnvSimulator, TooLarge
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


# Each with the classes, what was learned of them, and the fingerprint of the environment.
_latest: collections.deque[tuple[object, Relevance, object, Derivation]] = collections.deque(
    maxlen=8
)


def derive(env: gym.Env, ignored: frozenset[str], is_asked: bool) -> Derivation:
    """Unless it `is_asked` for, within a small budget. An environment that is the same as a
    recent one, as far as its code can tell, gets the same answer.
    """
    space = env.action_space
    if not is_listable(space) or Coordinates(space).count > MAX_ACTIONS:
        return Derivation(why_not=f"its actions, {space}, are too many to list")
    arguments: dict[str, Any] = {}
    while isinstance(env, gym.Wrapper) and _is_removable(env):
        env, arguments = env.env, {"passes_seed": True}
    deriver = _Deriver(env, arguments)
    kind = ignored, *map(type, wrappers_of(env)), type(env.unwrapped)
    for its_kind, relevance, fingerprint, found in list(_latest):
        is_enough = its_kind == kind and not (is_asked and found.is_over_budget)
        if is_enough and deriver.fingerprint(relevance) == fingerprint:
            return found
    found = deriver.derive(relevance := Relevance(ignored), Budget(is_limited=not is_asked))
    _latest.appendleft((kind, relevance, deriver.fingerprint(relevance), found))
    return found


class _Misnamed(RlsuiteError):
    pass


def _is_removable(wrapper: gym.Wrapper) -> bool:
    is_plain = type(wrapper) in (*BYSTANDERS, gym.wrappers.TimeLimit)
    return is_plain and not {"step", "reset"} & vars(wrapper).keys()


class _Deriver:
    def __init__(self, env: gym.Env, arguments: dict[str, Any]) -> None:
        self._env, self._arguments = env, arguments

    @contextlib.contextmanager
    def _simulator(self, relevance: Relevance, budget: Budget) -> Iterator[EnvSimulator]:
        branches, relevance.is_stale = LoopingBranches(_TAIL), False
        with Sandbox(self._env, relevance, branches) as sandbox:
            yield EnvSimulator(self._env, self._arguments, sandbox, branches, relevance, budget)

    def fingerprint(self, learned: Relevance) -> object:
        """Its constants, and where a reset leads, since a map may share an array with the state."""
        relevance, found = learned.copy(), []
        try:
            with self._simulator(relevance, Budget(is_limited=False)) as simulator:
                for field, watch in simulator.inventory.watches.items():
                    same, equal = watch.read()
                    found.append(
                        (field, equal, [simulator.reader.fingerprint(x, field) for x in same])
                    )
                simulator.seed = 0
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
            search = EnvSearch(simulator)
            try:
                search.rehearse()
                search.run()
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
            if isinstance(stop, OverBudget | TooLarge) and (widest := search.widest_field()):
                why += f", and {widest}" + " (if that affects nothing, see --ignore)" * (
                    not is_over
                )
            is_wanted = not budget.is_limited and len(search.states) <= _MOST_IN_PART
            if not (search.has_outcomes and (simulator.has_failed or is_wanted)):
                return Derivation(why_not=why, is_over_budget=is_over)
            search.other_starts.clear()
        mdp, failures = building.model_of(search, self._env)
        if failures:
            actions, s = shortest_actions(mdp, np.isin(np.arange(mdp.n_states), [*failures]))
            why = f"{way(mdp, actions)} step {failures[s]}"
        if stop or failures:
            return Derivation(mdp, why, limit, failures, not stop, is_over)
        self._verify(mdp, limit, relevance, budget)
        used = (f for f in sorted(relevance.used) if _matters(relevance.uncopyable[f]))
        return Derivation(mdp, None, limit, is_complete=True, uses=next(used, None))

    def _verify(self, mdp: MDP, limit: int | None, relevance: Relevance, budget: Budget) -> None:
        assert isinstance(mdp.observation, Observed)
        affordable = _CHECKED_LINES * budget.calls // max(budget.lines, 1)
        steps = max(_FEWEST_CHECKED, min(10 * len(mdp.reward), affordable, _MOST_CHECKED))
        verifier = Verifier(mdp, mdp.observation, limit)
        with Sandbox(self._env, relevance.copy(), None):
            try:
                verifier.run(self._env, self._arguments, steps)
            except (Exception, SystemExit, Restart) as error:
                raise Refusal(f"a real episode raised {checking.located(error)}") from error


def _matters(kind: type) -> bool:
    return forms.package_of(kind) not in forms.DRAWING


def _cause(error: Refusal) -> str:
    """Without the advice, which is for a function."""
    is_about_a_line = not isinstance(error, OverBudget | TooLarge) and not error.__cause__
    place = line_of(error) if is_about_a_line else None
    is_quoting = str(error).startswith(("reset ", "a real episode"))
    cause = str(error) if is_quoting else str(error).partition("; ")[0]
    return f"at {place}, {cause}" if place else cause
