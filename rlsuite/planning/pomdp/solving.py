"""Solves a POMDP as far as the time allows, with bounds that hold wherever it stops."""

import dataclasses
import math
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rlsuite import playing
from rlsuite.arrays import Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.models.beliefs import Dynamics
from rlsuite.models.pomdp import POMDP, checked_belief
from rlsuite.planning.pomdp import first_bounds
from rlsuite.planning.pomdp.controller_value import worth_of
from rlsuite.planning.pomdp.lower_bound import Plans
from rlsuite.planning.pomdp.search import Search

SECONDS = 30.0
MOST_GIGABYTES = 2
_BURST = 20_000_000  # of the search's operations


@dataclasses.dataclass(frozen=True, eq=False)
class BeliefSolution:
    """A policy that earns at least `start_value`, where none earns more than `upper_bound`.

    At a belief, it takes the action of the alpha vector that is worth most there. With a
    `horizon`, a vector's entry t·S + s is for state s at step t.
    """

    start_value: float
    upper_bound: float
    alpha_vectors: Floats = dataclasses.field(repr=False)  # (n, S)
    actions: Ints = dataclasses.field(repr=False)  # (n,)
    iterations: int  # the search's trials
    stopped_by: str  # "tol", "seconds", "memory", "interrupt", or "method" if it can do no more
    # A twin of the model, since a solution is remembered for only as long as its model.
    _model: POMDP = dataclasses.field(repr=False)
    horizon: int | None = None

    @property
    def error_bound(self) -> float:
        """The gap between the two bounds."""
        return self.upper_bound - self.start_value

    def value(self, belief: ArrayLike, step: int = 0) -> float:
        return float(self._values(belief, step).max())

    def action(self, belief: ArrayLike, step: int = 0) -> int:
        values = self._values(belief, step)
        return int(self.actions[(values >= values.max() - 1e-14 * abs(values.max())).argmax()])

    def _values(self, belief: ArrayLike, step: int) -> Floats:
        """Each plan's value. With no horizon, all steps are alike."""
        steps, step = self.horizon or 1, 0 if self.horizon is None else step
        if step not in range(steps):
            raise RlsuiteError(f"step is {step}; it must be from 0 to {steps - 1}")
        vectors = np.hsplit(self.alpha_vectors, steps)[step]
        return vectors @ checked_belief(belief, vectors.shape[1])

    def agent(self) -> Any:
        """An agent that keeps track of the belief, and follows this policy."""
        return playing.solved_agents().agent_for(self._model, self.alpha_vectors, self.actions)

    def _repr_png_(self) -> bytes | None:
        """How a notebook displays it."""
        from rlsuite.plotting.beliefs import picture_of

        return picture_of(self)


def point_based(
    pomdp: POMDP,
    tol: float,
    *,
    seconds: float = math.inf,
    work: float = math.inf,
    roots: Floats | None = None,
    callback: Callable[[float, float], object] | None = None,
) -> BeliefSolution:
    """A limit on `work`, unlike one on `seconds`, gives the same answer on every run.

    `roots` has a row for each belief that an episode may begin with, times its chance.
    """
    started, roots = time.perf_counter(), pomdp.start[None] if roots is None else roots
    plans = Plans(Dynamics(pomdp), *first_bounds.blind_policies(pomdp))
    search = Search(plans, first_bounds.fast_informed(pomdp, seconds / 4), roots, tol)
    paused = time.perf_counter()
    search._advance(0)  # compiles it, which is not counted
    deadline, stopped_by = started + seconds + time.perf_counter() - paused, ""
    try:
        while not stopped_by:
            if search._advance(int(min(work, search.work() + _BURST))):
                stopped_by = "tol" if search.start_upper - search.start_lower <= tol else "method"
            elif time.perf_counter() >= deadline or search.work() >= work:
                stopped_by = "seconds"
            elif search.is_full():
                search.grow()
                stopped_by = "memory" * (search.size() > MOST_GIGABYTES * 1e9)
            if callback:
                callback(search.start_lower, search.start_upper)
    except KeyboardInterrupt:
        stopped_by = "interrupt"
        warnings.warn("the search was interrupted, so this is its best policy so far", stacklevel=3)
    wanted: Ints = np.append(search.root_plan, search.nodes.plan[: search.nodes.count])
    vectors, actions = plans.closure(wanted[wanted >= 0])
    lower = float((roots @ vectors.T).max(axis=1).sum())
    bounds = lower, max(lower, search.start_upper)  # they can cross by a rounding error
    twin = POMDP(dataclasses.replace(pomdp.mdp))
    return BeliefSolution(*bounds, vectors, actions, search.trials, stopped_by, twin)


def qmdp(pomdp: POMDP) -> BeliefSolution:
    """Act as if the state will be seen from the next step on (Littman, Cassandra & Kaelbling 1995).

    Its vectors promise too much, so the start value comes from scoring the policy.
    """
    vectors, actions = first_bounds.qmdp(pomdp).T.copy(), np.arange(pomdp.n_actions)
    upper = float((vectors @ pomdp.start).max())
    found = BeliefSolution(
        upper, upper, vectors, actions, 1, "method", POMDP(dataclasses.replace(pomdp.mdp))
    )
    worth = worth_of(found.agent()._controller(), pomdp.mdp)
    return dataclasses.replace(found, start_value=min(worth.low, upper))
