"""Whether a run has worked and, if it has not, why."""

import contextlib
import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlsuite.agents.registry import make_agent, name_of, setting_names
from rlsuite.agents.tabular.tabular_agent import ModelLearner, TabularAgent
from rlsuite.arrays import Bools, Floats, Ints
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.measures import exact_score, learned_values, rows_by_state
from rlsuite.evaluation.scoring import Score, acts_by_state, random_value
from rlsuite.models.graphs import can_reach, reached_from
from rlsuite.models.mdp import MDP
from rlsuite.models.observed import hidden_in
from rlsuite.models.pomdp import pomdp_of
from rlsuite.planning.occupancy import ReachedChain
from rlsuite.planning.solving import optimum
from rlsuite.policies.forms import policy_of
from rlsuite.protocols import Predictor, as_followed, controller_of, offers
from rlsuite.runs.config import RunConfig
from rlsuite.runs.run import Run
from rlsuite.spaces.growing import EXACT
from rlsuite.terminal import counted, rounded

_GOOD_ENOUGH, _CURED = 0.9, 0.95  # of the gap
_MOST_STEPS_TO_TRY, _MOST_OUTCOMES_TO_TRY = 3_000_000, 100_000  # a fraction of a second
_DIVERGED = 1e9  # times the largest return
_FEW_TRIES = 5
_VALUES = re.compile(r"(^|_)([quvw]|theta|values?|weights?|q?table)(\d*$|_)", re.IGNORECASE)
DIVERGED, TIME_LIMIT, _HIDDEN = "diverged", "time-limit", "hidden-state"


class Finding(NamedTuple):
    kind: str
    message: str


class Diagnosis:
    """Of a finished run, from its exact `score` or else its policy's mean return in `trials`.

    `asked` is its config without the defaults that the run records.
    """

    def __init__(
        self, run: Run, asked: RunConfig, score: Score | None = None, trials: float | None = None
    ) -> None:
        self.run, self.asked, self._score, self._trials = run, asked, score, trials
        self._agent: Any = run.agent
        self.mdp: MDP | None = vars(score)["model"] if score else None
        self._returns = run.history.returns

    @cached_property
    def random_value(self) -> float:
        with contextlib.suppress(RlsuiteError):  # a random walk may be too long to compute
            return random_value(self.mdp, self._masks) if self.mdp else math.nan
        return math.nan

    @cached_property
    def gap_closed(self) -> float:
        return self._share_of(self._score) if self._score else math.nan

    def _share_of(self, score: Score) -> float:
        """Of the gap: 0 for a policy that is as good as a random one, and 1 for the optimum."""
        gap = score.optimal_value - self.random_value
        if score.policy_loss == 0:
            return 1.0
        return 1 - score.policy_loss / gap if 0 < gap < math.inf else math.nan

    @cached_property
    def coverage(self) -> tuple[int, int] | None:
        """The states that it has acted in, and all that it could have."""
        if (mdp := self.mdp) is None or self._visits is None:
            return None
        moves = mdp.transitions
        reachable = reached_from(moves.indptr[:: mdp.n_actions], moves.indices, mdp.start > 0)
        visited = self._visits.any(axis=1)
        return int(visited.sum()), int((visited | (reachable & mdp.is_live)).sum())

    @cached_property
    def findings(self) -> list[Finding]:
        """Empty when all is well."""
        if size := self._diverged_to():
            return [Finding(DIVERGED, f"Its values diverged, to {size:.3g}.")]
        if self._has_worked:
            return []
        found = [*self._from_returns(), *self._from_model(), *self._from_progress()]
        if found or self._has_worked is None:
            return found
        if self._score is None:
            message = f"Its policy earns {self._trials:.4g}, where {self._threshold:g} is solved."
        else:
            message = "Its policy is far from optimal, and its returns show no clear rise."
        return [Finding("stalled", message)]

    @cached_property
    def steps_that_work(self) -> int | None:
        """Where steps are cheapest, the same run is simply tried for longer."""
        run, mdp, agent = self.run, self.mdp, self._agent
        is_cheap = run.engine.name == "compiled" and not isinstance(agent, ModelLearner)
        if not (mdp and is_cheap and agent.steps_wanted()) or pomdp_of(mdp) or hidden_in(mdp):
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

    @cached_property
    def _has_worked(self) -> bool | None:
        """None if there is no optimum to judge by, and no reward threshold."""
        if is_passive(self._agent):
            return True
        if (score := self._score) and not math.isnan(score.policy_loss):
            if math.isnan(self.gap_closed):
                return score.policy_loss <= (1 - _GOOD_ENOUGH) * abs(score.optimal_value)
            return self.gap_closed >= _GOOD_ENOUGH
        if self._threshold is None or self._trials is None:
            return None
        first = self._returns[:10].mean() if len(self._returns) else 0.0
        return self._trials >= self._threshold - (1 - _GOOD_ENOUGH) * abs(self._threshold - first)

    @property
    def _threshold(self) -> float | None:
        """The return at which Gymnasium counts it as solved, unless it has been changed."""
        config, spec = self.run.config, self.run.env.spec
        return None if config.wrappers or not spec else spec.reward_threshold

    def _diverged_to(self) -> float | None:
        """A built-in agent stops by itself. A plug-in's values are found by their usual names."""
        if name_of(self._agent):
            return None
        if self.mdp and (learned := learned_values(self._agent, self.mdp)):
            numbers = learned[0][learned[1]]
        else:
            own = getattr(self._agent, "__dict__", {})
            tables = [value for name, value in own.items() if _VALUES.search(name)]
            numbers = np.concatenate([[0.0], *_floats_in(tables)])
            # ∞ may mark an untried action, and a huge negative number an illegal one.
            numbers = numbers[(numbers > 0 if self._has_worked else True) & ~np.isinf(numbers)]
        size = float(np.abs(numbers).max(initial=0))
        return None if size <= _DIVERGED * np.abs(self._returns).max(initial=1) else size

    def _from_returns(self) -> Iterator[Finding]:
        returns, run = self._returns, self.run
        is_cut = run.history.lengths >= run.engine.cap
        if not getattr(self._agent, "largest_reward", returns.any() or not len(returns)):
            yield Finding("no-reward", "It never saw a reward, so it had nothing to learn from.")
        elif len(returns) > 1 and is_cut.all() and np.ptp(returns) == 0 and returns[0] < 0:
            message = f"Every episode returned {returns[0]:g}, so it never saw a reward or a goal."
            yield Finding("no-reward", message)
        if len(returns) and is_cut.mean() > 0.9 and self._optimum_ends:
            message = f"Nearly every episode was cut off, after {counted(run.engine.cap, 'step')}."
            yield Finding(TIME_LIMIT, message)

    def _from_progress(self) -> Iterator[Finding]:
        if steps := self.steps_that_work:
            yield Finding("still-improving", f"It was still improving, and needs {steps:,} steps.")
        elif len(returns := self._returns) >= 20:
            first, _, before, last = np.array_split(returns, 4)
            error = math.sqrt((before.var() + last.var()) / len(last))
            if last.mean() - before.mean() > max(3 * error, abs(last.mean() - first.mean()) / 10):
                rise = f"from {before.mean():.4g} to {last.mean():.4g} in the last quarter"
                yield Finding("still-improving", f"It was still improving: returns rose {rise}.")

    def _from_model(self) -> Iterator[Finding]:
        agent, mdp = self._agent, self.mdp
        if self._has_worked is not None and getattr(agent, "discretize", None) not in (None, EXACT):
            yield Finding(_HIDDEN, "The states in a cell look alike, but need other actions.")
        if mdp is None or not self._score or self._has_worked is None:
            return
        if pomdp_of(mdp) or hidden_in(mdp):
            memory = "it remembers too little" if controller_of(agent) else "it has no memory"
            yield Finding(_HIDDEN, f"The state is hidden, and {memory} to work it out.")
            return
        if self._visits is not None and (untried := self._untried(mdp, self._visits)) > 0.05:
            where = f"where the optimal policy spends {untried:.0%} of its time"
            message = f"It has hardly tried the optimal path: the best action is unknown {where}."
            yield Finding("untried-path", message)
        if not acts_by_state(agent, mdp):
            return
        if (learned := learned_values(agent, mdp)) and mdp.criterion != "average":
            guess, best = float(mdp.start @ learned[0]), self._score.optimal_value
            if guess - best > max(abs(best), abs(guess)) / 4:
                message = f"It values the start at {guess:.4g}, far above the true {best:.4g}."
                yield Finding("overestimated", message)
        if self._optimum_ends and _may_not_end(mdp, policy_of(agent).table(mdp)):
            yield Finding("never-ends", "Its greedy policy may never end an episode.")

    @cached_property
    def _optimum_ends(self) -> bool:
        return bool(self.mdp and not _may_not_end(self.mdp, optimum(self.mdp).policy))

    def _untried(self, mdp: MDP, visits: Ints) -> float:
        """The share of the optimal policy's steps for which no best action has had a few tries."""
        best = optimum(mdp)
        q = best.q_values
        is_best = np.isclose(q, q.max(axis=1, keepdims=True), rtol=1e-7, atol=1e-9)
        steps = np.nan_to_num(ReachedChain(mdp, best.policy).steps(), posinf=0) * mdp.is_live
        return float(steps @ ((visits * is_best).max(axis=1) < _FEW_TRIES) / (steps.sum() or 1))

    @property
    def _masks(self) -> Bools | None:
        is_known = self.mdp and offers(self._agent, Predictor)
        return policy_of(self._agent).masks(self.mdp) if self.mdp and is_known else None

    @cached_property
    def _visits(self) -> Ints | None:
        """(S, A), of the true states."""
        agent, mdp = self._agent, self.mdp
        if mdp is None or pomdp_of(mdp) or hidden_in(mdp):
            return None
        if isinstance(agent, TabularAgent) and acts_by_state(agent, mdp):
            return agent.visits[rows_by_state(agent, mdp)]
        return None if self.run.evaluator else self.run.engine.visits


def is_passive(agent: object) -> bool:
    """Whether it learns the values of a given policy, and is not to blame for that policy."""
    return as_followed(agent) and "policy" in setting_names(type(agent))


def _may_not_end(mdp: MDP, policy: np.ndarray) -> bool:
    chain = ReachedChain(mdp, policy)
    return not can_reach(chain.moves, chain.ending > 0).all()


def _floats_in(value: object, depth: int = 4) -> Iterator[Floats]:
    if isinstance(value, float | np.floating | np.ndarray) and np.result_type(value).kind == "f":
        yield np.ravel(value)
    elif depth and isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _floats_in(part, depth - 1)
