"""Why a run has not worked."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlsuite.agents.registry import is_passive, make_agent, name_of
from rlsuite.agents.tabular.tabular_agent import ModelLearner
from rlsuite.arrays import Floats, Ints
from rlsuite.evaluation.measures import LONGEST_HORIZON, exact_score, learned_values
from rlsuite.evaluation.scoring import acts_by_state
from rlsuite.models.graphs import can_reach
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import hides_state
from rlsuite.planning.occupancy import ReachedChain
from rlsuite.planning.solving import optimum
from rlsuite.policies.forms import policy_of
from rlsuite.protocols import (
    controller_of,
    own_criterion,
    own_gamma,
)
from rlsuite.runs.run import Run
from rlsuite.runs.verdict import Verdict
from rlsuite.spaces.growing import EXACT
from rlsuite.terminal import counted, rounded

_CURED, _BEYOND_DOUBT = 0.95, 0.99  # of the gap
_MOST_STEPS_TO_TRY, _MOST_OUTCOMES_TO_TRY = 3_000_000, 100_000  # a fraction of a second
_DIVERGED = 1e9  # times the largest return
_FAR_OUT = 100  # times the largest value that the rewards allow
_FEW_TRIES = 5
_VALUES = re.compile(r"(^|_)([quvw]|theta|values?|weights?|q?table)(\d*$|_)", re.IGNORECASE)
DIVERGED, TIME_LIMIT, _HIDDEN = "diverged", "time-limit", "hidden-state"


class Finding(NamedTuple):
    kind: str
    message: str


class Diagnosis(Verdict):
    """The causes of a verdict."""

    @cached_property
    def findings(self) -> list[Finding]:
        """Empty when all is well, or when nothing shows that it is not."""
        if size := self.diverged_to():
            return [Finding(DIVERGED, f"Its values diverged, to {size:.3g}.")]
        if self.has_worked:
            # Where a random policy is ruinous, even one that does nothing closes most of the gap.
            is_doubtful = self.gap_closed <= _BEYOND_DOUBT and not is_passive(self._agent)
            return [*self._from_policy()] if is_doubtful and not controller_of(self._agent) else []
        if self.has_worked is None:
            return [*self._from_returns(), *self._from_progress()]
        found = [*self._from_returns(), *self._from_learning(), *self._from_policy()]
        if self._has_cells and not any(each.kind == "no-reward" for each in found):
            found.append(Finding(_HIDDEN, "The states in a cell look alike, which may matter."))
        if self._score is None:
            message = f"Its policy earns {self._trials:.4g}, where {self._threshold:g} is solved."
        else:
            message = "Its policy is far from optimal, and its returns show no clear rise."
        return [*found, *self._from_progress()] or [Finding("stalled", message)]

    @cached_property
    def steps_that_work(self) -> int | None:
        """Where steps are cheapest, the same run is simply tried for longer."""
        run, mdp, agent = self.run, self.mdp, self._agent
        is_cheap = run.engine.name == "compiled" and not isinstance(agent, ModelLearner)
        if not (mdp and is_cheap and agent.steps_wanted()) or hides_state(mdp):
            return None
        if len(mdp.next_state) > _MOST_OUTCOMES_TO_TRY or run.world.changes:
            return None
        config = self.asked.model_copy(update={"eval_every": None})
        for steps in rounded(10 * run.history.steps), rounded(100 * run.history.steps):
            if steps > _MOST_STEPS_TO_TRY:
                break
            again = make_agent(type(agent), run.env, seed=config.seed, **config.settings)
            Run(again, run.env, config.updated("train", steps=steps)).go()
            if self._share_of(exact_score(again, mdp)) >= _CURED:
                return steps
        return None

    @property
    def _has_cells(self) -> bool:
        return getattr(self._agent, "discretize", None) not in (None, EXACT)

    def diverged_to(self) -> float | None:
        """A plug-in's values are found by their usual names. A built-in agent stops by itself, but
        a passive one's policy would not show that its values are on their way.
        """
        is_predicting = is_passive(self._agent) and self.mdp
        if name_of(self._agent) and not is_predicting:
            return None
        if self.mdp and (learned := learned_values(self._agent, self.mdp)):
            numbers = learned[0][learned[1]]
        else:
            own = getattr(self._agent, "__dict__", {})
            tables = [value for name, value in own.items() if _VALUES.search(name)]
            numbers = np.concatenate([[0.0], *_floats_in(tables)])
            # ∞ may mark an untried action, and a huge negative number an illegal one.
            numbers = numbers[(numbers > 0 if self.has_worked else True) & ~np.isinf(numbers)]
        size = float(np.abs(numbers).max(initial=0))
        limit = _DIVERGED * np.abs(self._returns).max(initial=1)
        if self.mdp and is_predicting and self.mdp.gamma < 1:
            limit = _FAR_OUT * np.abs(self.mdp.reward).max(initial=1) / (1 - self.mdp.gamma)
        return None if size <= limit else size

    def _from_returns(self) -> Iterator[Finding]:
        returns, run = self._returns, self.run
        is_cut = run.history.lengths >= run.engine.cap
        if not getattr(self._agent, "largest_reward", returns.any() or not len(returns)):
            yield Finding("no-reward", "It never saw a reward, so it had nothing to learn from.")
        elif len(returns) > 1 and is_cut.all() and np.ptp(returns) == 0 and returns[0] < 0:
            message = f"Every episode returned {returns[0]:g}, so it never saw a reward or a goal."
            yield Finding("no-reward", message)
        if self._is_limit_too_short():
            steps = counted(run.engine.cap, "step")
            message = f"Episodes are cut off after {steps}, too few even for the optimal policy."
            yield Finding(TIME_LIMIT, message)

    def _is_limit_too_short(self) -> bool:
        if not self._optimum_ends or self.run.engine.cap > LONGEST_HORIZON:
            return False
        chain = self._optimal_chain
        going = chain.start
        for _ in range(self.run.engine.cap):
            going = going @ chain.moves
        return bool(going.sum() > 0.5)

    def _from_progress(self) -> Iterator[Finding]:
        if steps := self.steps_that_work:
            yield Finding("still-improving", f"It was still improving, and needs {steps:,} steps.")
        elif len(returns := self._returns) >= 20:
            first, _, before, last = np.array_split(returns, 4)
            error = math.sqrt((before.var() + last.var()) / len(last))
            if last.mean() - before.mean() > max(3 * error, abs(last.mean() - first.mean()) / 10):
                rise = f"from {before.mean():.4g} to {last.mean():.4g} in the last quarter"
                yield Finding("still-improving", f"It was still improving: returns rose {rise}.")

    def _from_learning(self) -> Iterator[Finding]:
        agent, mdp = self._agent, self.mdp
        if mdp is None or not self._score:
            return
        if self._visits is not None and (untried := self._untried(mdp, self._visits)) > 0.05:
            where = f"where the optimal policy spends {untried:.0%} of its time"
            message = f"It has hardly tried the optimal path: the best action is unknown {where}."
            yield Finding("untried-path", message)
        if mdp.criterion == "average":
            if not own_criterion(agent) and (gamma := own_gamma(agent) or 0) < 0.99:
                message = f"It is scored by the long run, but discounts by {gamma:g} a step."
                yield Finding("short-sighted", message)
        elif not hides_state(mdp) and (learned := learned_values(agent, mdp)):
            guess, best = float(mdp.start @ learned[0]), self._score.optimal_value
            if guess - best > max(abs(best), abs(guess)) / 4:
                message = f"It values the start at {guess:.4g}, far above the true {best:.4g}."
                yield Finding("overestimated", message)

    def _from_policy(self) -> Iterator[Finding]:
        agent, mdp = self._agent, self.mdp
        if mdp is None:
            return
        if hides_state(mdp):
            memory = "it may remember too little" if controller_of(agent) else "it has no memory"
            yield Finding(_HIDDEN, f"The state is hidden, and {memory} to work it out.")
            return
        could_end = acts_by_state(agent, mdp) and self._optimum_ends
        if could_end and _may_not_end(ReachedChain(mdp, policy_of(agent).table(mdp))):
            yield Finding("never-ends", "Its greedy policy may never end an episode.")

    @cached_property
    def _optimal_chain(self) -> ReachedChain:
        assert self.mdp
        return ReachedChain(self.mdp, optimum(self.mdp).policy)

    @cached_property
    def _optimum_ends(self) -> bool:
        return bool(self.mdp and not _may_not_end(self._optimal_chain))

    def _untried(self, mdp: MDP, visits: Ints) -> float:
        """The share of the optimal policy's steps for which no best action has had a few tries."""
        q = optimum(mdp).q_values
        is_best = np.isclose(q, q.max(axis=1, keepdims=True), rtol=1e-7, atol=1e-9)
        steps = np.nan_to_num(self._optimal_chain.steps(), posinf=0) * mdp.is_live
        return float(steps @ ((visits * is_best).max(axis=1) < _FEW_TRIES) / (steps.sum() or 1))


def _may_not_end(chain: ReachedChain) -> bool:
    return not can_reach(chain.moves, chain.ending > 0).all()


def _floats_in(value: object, depth: int = 4) -> Iterator[Floats]:
    if isinstance(value, float | np.floating | np.ndarray) and np.result_type(value).kind == "f":
        yield np.ravel(value)
    elif depth and isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _floats_in(part, depth - 1)
